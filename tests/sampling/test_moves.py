"""Each move alone must leave exact draws exact. Walkers that start independent stay so."""

import numpy as np
import pytest

from fastbayes.sampling import _ensemble, _metropolis
from fastbayes.sampling._slice import SliceSweep
from fastbayes.sampling._student import StudentMixture
from fastbayes.sampling._tempering import Ladder, Rungs
from fastbayes.sampling._walkers import Kernel, Walkers
from fastbayes.sampling._warp import TERM, Warp
from fastbayes.sampling.density import as_density
from tests.sampling.targets import Skewed

TARGET = Skewed()
N_POINTS = 6000
LEAST_P_VALUE = 1e-4

# Neither fits the target, so every Hastings term matters.
MIXTURE = StudentMixture(
    [0.3, 0.7], [[-1, -1, -2], [1, 0.5, 2]], [TARGET.mixing, np.diag([1.0, 0.7, 2.0])], [3, 9]
)
WARP = Warp(
    np.array([0.1, 0.2, 0.3]),
    np.array([1.2, 0.9, 1.1]),
    {
        2: (0.1, -0.1, np.array([(0, 0.2, 0.1, 0.2, -0.1, 0.2)], TERM)),
        1: (0.0, 0.1, np.array([(0, 0.3, 0, 0, 0, 0), (2, 0, 0.02, 0.05, 0, 0)], TERM)),
    },
    turn=np.array([[0.9, 0.2, 0.0], [-0.2, 1.0, 0.1], [0.1, 0.0, 1.1]]),
)


def drifting(hastings):
    def proposal(point, rng):
        step = rng.normal(0.3, 1.0, 3)
        return point + step, -0.6 * step.sum() * hastings

    return lambda w: _metropolis.UserProposal(w, proposal, [np.random.default_rng(0)] * w.n_walkers)


SINGLE = {
    "random walk": lambda w: _metropolis.RandomWalk(w, TARGET.mixing, jitter=1.0),
    "diagonal walk": lambda w: _metropolis.RandomWalk(w, np.ones(3)),
    "random coordinate": lambda w: _metropolis.CoordinateWalk(w, np.ones(3), 0.5),
    "coordinates in turn": lambda w: _metropolis.CoordinateWalk(w, np.ones(3), first=1),
    "independence": lambda w: _metropolis.Independence(w, MIXTURE),
    "warped independence": lambda w: _metropolis.Independence(w, MIXTURE, WARP),
    "Crank-Nicolson": lambda w: _metropolis.CrankNicolson(w, MIXTURE, None, -0.5, 1.0),
    "warped Crank-Nicolson": lambda w: _metropolis.CrankNicolson(w, MIXTURE, WARP, -0.5, 1.0),
    "wide slices": lambda w: SliceSweep(w, 20.0),
    "slices that run out of steps": lambda w: SliceSweep(w, 0.04),
    "stretched slices": lambda w: SliceSweep(w, 0.5, [1.0, -2.0, 0.0], [0.3, 1.0, 0.5]),
    "own proposal": drifting(hastings=1),
}
ENSEMBLE = {
    "stretch": _ensemble.Stretch,
    "stretch in three fixed groups": lambda w: _ensemble.Stretch(w, 3.0, 3, False),
    "walk": _ensemble.Walk,
    "walk with three helpers": lambda w: _ensemble.Walk(w, 3),
    "differential": lambda w: _ensemble.Differential(w, sigma=0.3),
    "snooker": _ensemble.Snooker,
    "kernel density": lambda w: _ensemble.KernelDensity(w, 0.8),
}


def walkers_at(points, keys, log_density=TARGET.log_density):
    return Walkers(as_density(log_density, 3, vectorize=True), points, log_density(points), keys)


def after(make_move, group_size=N_POINTS, n_steps=20, log_density=TARGET.log_density):
    starts = TARGET.draw(N_POINTS, np.random.default_rng(0))
    ends = []
    for key, points in enumerate(starts.reshape(-1, group_size, 3)):
        walkers = walkers_at(points, [key], log_density)
        make_move(walkers).apply(n_steps)
        np.testing.assert_allclose(walkers.log_densities, log_density(walkers.points))
        ends.append(walkers.points)
    ends = np.concatenate(ends)
    assert (ends != starts).any(axis=1).mean() > 0.8
    return ends


@pytest.mark.parametrize("name", SINGLE)
def test_single_moves_are_invariant(name):
    assert TARGET.least_p_value(after(SINGLE[name])) > LEAST_P_VALUE


@pytest.mark.parametrize("name", ENSEMBLE)
def test_ensemble_moves_are_invariant(name):
    assert TARGET.least_p_value(after(ENSEMBLE[name], group_size=15)) > LEAST_P_VALUE


def test_moves_in_a_cycle_are_invariant():
    """They keep scores of the current point, which the other moves must not leave stale."""
    walkers = walkers_at(TARGET.draw(N_POINTS, np.random.default_rng(1)), range(N_POINTS))
    names = ["warped independence", "Crank-Nicolson", "random walk", "wide slices"]
    kernel = Kernel([SINGLE[name](walkers) for name in names], [0, 1, 2, 1, 0, 3])
    points, log_densities = np.empty((2, N_POINTS, 3)), np.empty((2, N_POINTS))
    kernel.run(points, log_densities, 12)
    assert TARGET.least_p_value(points[-1]) > LEAST_P_VALUE
    np.testing.assert_allclose(log_densities, TARGET.log_density(points))


def test_the_ladder_alone_carries_walkers_to_the_target():
    walkers = walkers_at(np.full((3000, 3), 1.0), [0])
    reference = StudentMixture([1], [[1, 1, 1]], [2 * TARGET.mixing], 5)
    rungs = Rungs(walkers, reference, np.zeros(4))
    Ladder(walkers, rungs, [0.0, 0.15, 0.35, 0.65], TARGET.mixing).apply(150)
    assert TARGET.least_p_value(walkers.points) > LEAST_P_VALUE


def test_a_missing_hastings_term_is_caught():
    assert TARGET.least_p_value(after(drifting(hastings=0), n_steps=15)) < 1e-10


@pytest.mark.parametrize("name", ["stretch", "snooker"])
def test_a_slightly_wrong_target_is_caught(name):
    ends = after(ENSEMBLE[name], 100, log_density=lambda x: 0.85 * TARGET.log_density(x))
    assert TARGET.least_p_value(ends) < 1e-10


def test_too_few_helpers_are_refused():
    with pytest.raises(ValueError, match="Snooker move needs 3"):
        _ensemble.Snooker(walkers_at(np.eye(4, 3), [0]))
