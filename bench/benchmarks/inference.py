"""Posteriors by each route."""

import fastbayes as fb
from bench.workloads import inference as models

MODELS = {
    "eggbox": models.eggbox,
    "eight schools, 2 parameters": lambda: models.eight_schools("marginal"),
    "eight schools, 10 parameters": lambda: models.eight_schools("standardised"),
    "pima": models.pima,
    "shells": lambda: models.shells(10),
}


class Evidence:
    params, param_names = [list(MODELS)], ["model"]

    def setup(self, name):
        self.log_likelihood, self.prior, _ = MODELS[name]()

    def time_posterior(self, name):
        fb.posterior(self.log_likelihood, prior=self.prior, random_state=0)

    def track_error(self, name):
        post = fb.posterior(self.log_likelihood, prior=self.prior, random_state=0)
        return post.log_evidence().error


class Conjugate:
    params = (["Bernoulli", "Poisson", "exponential", "Gaussian"], [100, 10_000_000])
    param_names = ("family", "n")

    def setup(self, name, n):
        self.family, self.data, self.prior = models.long_columns(n)[name]

    def time_posterior(self, name, n):
        fb.posterior(self.family, self.data, prior=self.prior)


class TTest:
    def time_one_sample(self):
        fb.ttest(models.SCHOOL_EFFECTS)
