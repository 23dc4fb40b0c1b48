class Imports:
    """Each in a new process that has NumPy already."""

    params = ("__name__", "sample", "posterior", "load", "DirichletProcessMixture")
    param_names = ("name",)

    def timeraw_first_use(self, name):
        return f"import fastbayes; fastbayes.{name}", "import numpy"
