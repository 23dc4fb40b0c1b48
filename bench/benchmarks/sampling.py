import time
from functools import partial

import numpy as np

import fastbayes as fb
from bench.workloads import sampling as workloads
from fastbayes.dropin import emcee

PROBLEMS = {
    "pima": workloads.pima,
    "gaussian10": partial(workloads.gaussian, 10),
    "gaussian50": partial(workloads.gaussian, 50),
    "banana": workloads.banana,
    "schools": workloads.eight_schools,
}


def sampler_of(problem, **options):
    run = partial(
        fb.sample, problem.log_density, problem.start, args=problem.args, n_jobs=1, random_state=0
    )
    run()
    return partial(run, **options)


class Sample:
    params = (list(PROBLEMS), ["numpy", "numba"])
    param_names = ("problem", "density")

    def setup(self, name, density):
        problem = PROBLEMS[name]()
        self.run = sampler_of(problem.compiled() if density == "numba" else problem)

    def time_until_converged(self, name, density):
        self.run()

    def track_smallest_ess_per_second(self, name, density):
        before = time.perf_counter()
        draws = self.run(n_draws=20_000)
        seconds = time.perf_counter() - before
        return draws.ess().min() / seconds

    track_smallest_ess_per_second.unit = "ESS/s"


class Methods:
    params = ("metropolis", "gibbs", "ensemble", "tempering")
    param_names = ("method",)

    def setup(self, method):
        self.run = sampler_of(workloads.eight_schools().compiled(), method=method)

    def time_until_converged(self, method):
        self.run()


class DropIn:
    params = ("numpy", "numba")
    param_names = ("density",)

    def setup(self, density):
        problem = workloads.gaussian(10)
        self.problem = problem.compiled() if density == "numba" else problem
        self.time_stretch_steps(density)

    def time_stretch_steps(self, density):
        sampler = emcee.EnsembleSampler(32, 10, self.problem.log_density, args=self.problem.args)
        sampler.run_mcmc(self.problem.ball(32), 2000)


class Gibbs:
    def time_two_blocks(self):
        conditionals = {
            "x": lambda state, rng: rng.normal(0.6 * state["y"], 0.8),
            "y": fb.Metropolis(lambda y, state: -((y - 0.6 * state["x"]) ** 2) / 1.28),
        }
        fb.gibbs(conditionals, {"x": 0.0, "y": 0.0}, n_draws=5000, random_state=0)


class Diagnostics:
    def setup(self):
        self.draws = fb.Draws(np.random.default_rng(0).normal(size=(4, 20_000, 10)))

    def time_summary(self):
        self.draws.summary()
