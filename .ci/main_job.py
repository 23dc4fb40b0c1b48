"""Loads every compiled module of an installed fastbayes, and clusters the iris data with it."""

import platform
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numpy
import scipy
import sklearn.datasets

import fastbayes as fb
from fastbayes.core._target import ACTIVE

package, suffix = Path(fb.__file__).parent, EXTENSION_SUFFIXES[0]
for module in package.rglob(f"*{suffix}"):
    import_module(".".join(module.relative_to(package.parent).parts).removesuffix(suffix))
model = fb.DirichletProcessMixture(random_state=0).fit(sklearn.datasets.load_iris().data)
print(model.summary())
print(package, platform.machine(), ACTIVE, "Python", platform.python_version(), end=" ")
print(*(f"{each.__name__} {each.__version__}" for each in (numpy, scipy, sklearn)))
assert model.n_clusters_ == 3
assert (package / "sampling" / "_density.pxd").exists()
