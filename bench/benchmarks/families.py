"""Every family under the mixture and naive Bayes, imputation, and the mixture regressor."""

import warnings

import fastbayes as fb
from bench.workloads import tables


def _fit(X, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        return fb.DirichletProcessMixture(
            n_chains=1, n_warmup=10, n_draws=40, n_jobs=1, random_state=0, **options
        ).fit(X)


class Mixtures:
    """The small size is collapsed where the family allows it, and the large one blocked."""

    params = (tables.FAMILIES, [2000, 25_000])
    param_names = ("family", "n_rows")

    def setup(self, name, n_rows):
        self.family, self.X, _ = tables.family_table(name, n_rows)
        self.model = _fit(self.X[:2000], family=self.family)

    def time_fit(self, name, n_rows):
        _fit(self.X, family=self.family)

    def time_score_samples(self, name, n_rows):
        self.model.score_samples(self.X)

    def peakmem_fit(self, name, n_rows):
        _fit(self.X, family=self.family)


class NaiveBayes:
    params = ("diag", "bernoulli", "categorical", "multinomial", "poisson", "exponential", "mixed")
    param_names = ("family",)

    def setup(self, name):
        family, self.X, self.y = tables.family_table(name, 200_000)
        self.model = fb.NaiveBayes(family).fit(self.X, self.y)

    def time_fit(self, name):
        self.model.fit(self.X, self.y)

    def time_predict_proba(self, name):
        self.model.predict_proba(self.X)


class Imputation:
    def setup(self):
        _, self.X = tables.gappy_mix(5000, 8, 10)
        self.model = _fit(self.X)

    def time_means(self):
        self.model.impute(self.X)

    def time_draws(self):
        self.model.impute(self.X, n_draws=10)


class MixtureRegressor:
    def setup(self):
        self.X, self.y, _ = tables.noisy_curve(2000)
        self.model = fb.MixtureRegressor(n_jobs=1, random_state=0).fit(self.X, self.y)

    def time_fit(self):
        self.model.fit(self.X, self.y)

    def time_predict_interval(self):
        self.model.predict_interval(self.X)
