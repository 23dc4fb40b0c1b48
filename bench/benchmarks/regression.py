"""The regressors."""

import fastbayes as fb
from bench.workloads.regression import linear


class Linear:
    params, param_names = [[(100, 5), (1_000_000, 20), (200, 2000)]], ["shape"]

    def setup(self, shape):
        self.X, self.y = linear(*shape)
        self.model = fb.BayesianLinearRegression().fit(self.X, self.y)

    def time_fit(self, shape):
        self.model.fit(self.X, self.y)

    def peakmem_fit(self, shape):
        self.model.fit(self.X, self.y)

    def time_predict_interval(self, shape):
        self.model.predict_interval(self.X)


class Averaging:
    params, param_names = [[(500, 20), (500, 100), (100, 1000)]], ["shape"]

    def setup(self, shape):
        self.X, self.y = linear(*shape)

    def time_fit(self, shape):
        fb.ModelAveragingRegressor(random_state=0).fit(self.X, self.y)
