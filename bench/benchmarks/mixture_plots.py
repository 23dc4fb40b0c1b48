import matplotlib.pyplot as plt

import fastbayes as fb
from bench.workloads.mixtures import mix


class MillionRows:
    """Drawing and rendering, without the fit."""

    params = ("clusters", "density", "n_clusters", "coclustering")
    param_names = ("plot",)
    timeout = 300

    def setup(self, plot):
        plt.switch_backend("agg")
        self.model = fb.DirichletProcessMixture(random_state=0).fit(mix(1e6, 8, 20).X)

    def teardown(self, plot):
        plt.close("all")

    def time_plot(self, plot):
        arguments = {"column": 0} if plot == "density" else {}
        getattr(fb.plot, plot)(self.model, **arguments).figure.canvas.draw()
