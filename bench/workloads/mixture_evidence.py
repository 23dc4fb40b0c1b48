"""Fitted mixtures whose evidence is known, and larger ones where it is not."""

import csv

import numpy as np
from scipy import stats

import fastbayes as fb

from ..measure import shared_file
from .mixtures import labelled, mix

# The galaxies' values are those of Neal's correction of Chib.
KNOWN = {"nine_points": -13.196914, "galaxies_tied": -239.764, "galaxies_three": -226.791}


def velocities():
    with shared_file("galaxies.csv").open() as file:
        return np.array([[float(row["velocity"]) / 1000] for row in csv.DictReader(file)])


def nine_points():
    y = np.array([[-1.48, -1.40, -1.16, -1.08, -1.02, 0.14, 0.51, 0.53, 0.78]]).T
    return fb.DirichletProcessMixture(fb.families.Gaussian(sd=0.1), stats.norm(0, 1), 1.0), y


def galaxies(n_components, covariance):
    prior = {"mean": stats.norm(20, 10), "variance": stats.invgamma(3, scale=20)}
    return fb.FiniteMixture(n_components, fb.families.Gaussian(covariance), prior), velocities()


PROBLEMS = {
    "nine_points": nine_points,
    "galaxies_tied": lambda: galaxies(2, "tied"),
    "galaxies_three": lambda: galaxies(3, "full"),
    "iris": lambda: (fb.DirichletProcessMixture(), labelled("iris")[0]),
    "mix_2000_2_5": lambda: (fb.DirichletProcessMixture(), mix(2000, 2, 5).X),
    "mix_2000_8_20": lambda: (fb.DirichletProcessMixture(), mix(2000, 8, 20).X),
    "mix_10000_2_5": lambda: (fb.DirichletProcessMixture(), mix(10_000, 2, 5).X),
}


def fitted(name):
    model, X = PROBLEMS[name]()
    return model.set_params(random_state=0).fit(X)
