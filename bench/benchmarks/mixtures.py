import time
import warnings

from sklearn.datasets import load_iris

import fastbayes as fb
from bench.workloads.mixtures import mix
from fastbayes.chains.diagnostics import ess_bulk


def fit(X, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        return fb.DirichletProcessMixture(random_state=0, **options).fit(X)


class Sweeps:
    """One chain on one thread, warm-up included."""

    params = (["collapsed", "blocked", "screened"], [2, 8, 32])
    param_names = ("sampler", "d")

    def setup(self, sampler, d):
        self.X = mix(5000 if sampler == "collapsed" else 100_000, d, 20).X
        choice = (
            {"screen": True} if sampler == "screened" else {"sampler": sampler, "screen": False}
        )
        self.options = {"n_chains": 1, "n_jobs": 1, "n_warmup": 10, "n_draws": 200 // (d // 16 + 1)}
        self.options |= choice

    def time_fit(self, sampler, d):
        fit(self.X, **self.options)

    def track_ess_per_second(self, sampler, d):
        before = time.perf_counter()
        trace = fit(self.X, **self.options).draws_["log_density"]
        return float(ess_bulk(trace)) / (time.perf_counter() - before)

    track_ess_per_second.unit = "ESS/s"


class DefaultFit:
    params = (150, 10_000, 1_000_000)
    param_names = ("rows",)

    def setup(self, rows):
        self.X = load_iris().data if rows == 150 else mix(rows, 8, 20).X
        fit(self.X[:20], n_draws=4)

    def time_fit(self, rows):
        fit(self.X)

    def peakmem_fit(self, rows):
        fit(self.X)


class Fitted:
    params = (100, 1_000_000)
    param_names = ("rows",)

    def setup(self, rows):
        self.model, self.X = fit(mix(20_000, 8, 20).X), mix(rows, 8, 20).X

    def time_predict(self, rows):
        self.model.predict(self.X)

    def peakmem_predict(self, rows):
        self.model.predict(self.X)

    def time_score_samples(self, rows):
        self.model.score_samples(self.X)

    def time_sample(self, rows):
        self.model.sample(rows)
