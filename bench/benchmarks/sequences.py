import warnings

import fastbayes as fb
from bench.workloads.sequences import gaussian_sequence


class HiddenMarkov:
    params = ((4, 1), (16, 4)), (True, False)
    param_names = ("states and columns", "states given")

    def setup(self, shape, given):
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        self.X = gaussian_sequence(200_000, *shape)[0]
        self.options = {"n_states": shape[0] if given else None, "n_jobs": 1, "random_state": 0}
        self.model = fb.HiddenMarkovModel(n_draws=20, **self.options).fit(self.X[:5000])

    def time_default_fit(self, shape, given):
        fb.HiddenMarkovModel(**self.options).fit(self.X[:5000])

    def time_long_fit(self, shape, given):
        fb.HiddenMarkovModel(n_chains=1, n_draws=100, **self.options).fit(self.X)

    def time_predict(self, shape, given):
        self.model.predict(self.X)

    def time_predict_proba(self, shape, given):
        self.model.predict_proba(self.X, n_draws=4)

    def time_score(self, shape, given):
        self.model.score(self.X, n_draws=4)

    def peakmem_predict_proba(self, shape, given):
        self.model.predict_proba(self.X, n_draws=4)
