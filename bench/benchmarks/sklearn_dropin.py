from bench.workloads.mixtures import mix
from fastbayes.dropin.sklearn import BayesianGaussianMixture


class Fit:
    params = ((1000, 100_000), ("full", "tied", "diag", "spherical"))
    param_names = ("n", "covariance_type")
    timeout = 300

    def setup(self, n, kind):
        self.X = mix(n, 8, 20).X

    def time_fit_predict(self, n, kind):
        model = BayesianGaussianMixture(n_components=30, covariance_type=kind, random_state=0)
        model.fit_predict(self.X)
