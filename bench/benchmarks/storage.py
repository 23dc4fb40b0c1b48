import tempfile
from pathlib import Path

import numpy as np

import fastbayes as fb
from bench.workloads.mixtures import mix


class Files:
    params = ("regression", "mixture", "draws")
    param_names = ("content",)

    def setup(self, content):
        X = mix(1000, 4, 5).X
        if content == "regression":
            self.model = fb.BayesianLinearRegression().fit(X[:, 1:], X[:, 0])
        elif content == "mixture":
            self.model = fb.DirichletProcessMixture(random_state=0).fit(X)
        else:
            self.model = fb.Draws(np.random.default_rng(0).normal(size=(4, 100_000, 32)))
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "model.fb")
        fb.save(self.model, self.path)

    def teardown(self, content):
        self.folder.cleanup()

    def time_save(self, content):
        fb.save(self.model, self.path)

    def time_load(self, content):
        fb.load(self.path)

    def track_bytes(self, content):
        return self.path.stat().st_size

    track_bytes.unit = "bytes"
