import fastbayes as fb
from bench.workloads.latent import four_patterns, noisy_sums


class LatentFeatures:
    params = (1000, 10_000)
    param_names = ("rows",)

    def setup(self, n_rows):
        self.X = noisy_sums(four_patterns(), n_rows)[0]
        self.model = fb.LatentFeatureModel(random_state=0).fit(self.X[:1000])

    def time_fit(self, n_rows):
        fb.LatentFeatureModel(n_jobs=1, random_state=0).fit(self.X)

    def time_transform(self, n_rows):
        self.model.transform(self.X)
