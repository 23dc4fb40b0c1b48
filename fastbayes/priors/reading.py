"""What a SciPy distribution is: its name in ``scipy.stats`` and its parameters by name."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The attributes in which the frozen multivariate distributions keep their parameters.
_MULTIVARIATE = {
    "dirichlet": ("alpha",),
    "invwishart": ("df", "scale"),
    "multivariate_normal": ("mean", "cov"),
    "multivariate_t": ("loc", "shape", "df"),
    "wishart": ("df", "scale"),
}
_POSITIVE_SHAPES = {"beta", "expon", "gamma", "invgamma", "norm", "uniform"}


@dataclass(frozen=True)
class Reading:
    """A distribution's name and its parameters, as float64 arrays (0-d for a number).

    A univariate one always has ``loc`` and ``scale``, beside its shapes under SciPy's names.
    ``reading["a"]`` is short for ``reading.parameters["a"]``.
    """

    name: str
    parameters: dict[str, NDArray[np.float64]]

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self.parameters[name]


def read_distribution(prior: Any, label: str = "prior") -> Reading | None:
    """Return what a SciPy distribution is, or None for any other object.

    Frozen distributions and the newer classes give the same reading. So does ``stats.norm``
    itself, as the standard normal. A distribution with no name in ``scipy.stats`` (truncated,
    transformed, a mixture, a user's own) is read as ``"other"``, without parameters. Invalid
    parameters raise a ValueError that begins with ``label``.

    Examples
    --------
    >>> from scipy import stats
    >>> reading = read_distribution(stats.gamma(2, scale=3))
    >>> reading.name, {name: float(value) for name, value in reading.parameters.items()}
    ('gamma', {'a': 2.0, 'loc': 0.0, 'scale': 3.0})
    """
    from scipy import stats

    classic = (stats.rv_continuous, stats.rv_discrete)
    if isinstance(prior, classic):
        if prior.numargs:
            raise ValueError(f"{label} needs its parameters: write {prior.name}({prior.shapes}).")
        prior = prior()
    kind = type(prior).__name__
    if kind.endswith("_frozen") and type(prior).__module__ == "scipy.stats._multivariate":
        name = kind.removesuffix("_frozen")
        parameters = {key: getattr(prior, key) for key in _MULTIVARIATE.get(name, ())}
    else:
        if isinstance(getattr(prior, "dist", None), classic):
            name, parameters = _read_frozen(prior)
        elif hasattr(prior, "icdf") and hasattr(prior, "support"):
            name, parameters = _read_newer(prior)
        else:
            return None
        if not _is_valid(prior, name, parameters):
            raise ValueError(f"{label} has invalid parameters: {name} with {parameters}.")
    return Reading(name, {key: np.asarray(value, np.float64) for key, value in parameters.items()})


def _is_valid(prior: Any, name: str, parameters: dict[str, Any]) -> bool:
    """SciPy's own check takes as long as a small posterior, so the plainest priors skip it."""
    if name in _POSITIVE_SHAPES and all(isinstance(v, int | float) for v in parameters.values()):
        return all((-math.inf if k == "loc" else 0) < v < math.inf for k, v in parameters.items())
    with np.errstate(invalid="ignore"):
        has_support = not np.isnan(prior.support()).any()
    return has_support and all(
        np.isfinite(parameters.get(key, 1)).all() for key in ("loc", "scale")
    )


def _scipy_name(generator: Any) -> str | None:
    """A user's own distribution may carry any name, so its class decides."""
    from scipy import stats

    name = getattr(generator, "name", "")
    return name if type(getattr(stats, name, None)) is type(generator) else None


def _read_frozen(prior: Any) -> tuple[str, dict[str, Any]]:
    name = _scipy_name(prior.dist)
    if name is None:
        return "other", {}
    shapes = (prior.dist.shapes or "").replace(",", " ").split()
    given = dict(zip([*shapes, "loc", "scale"], prior.args, strict=False)) | prior.kwds
    return name, {key: given[key] for key in shapes} | {"loc": 0.0, "scale": 1.0} | given


def _read_newer(prior: Any) -> tuple[str, dict[str, Any]]:
    """SciPy has no public way to look inside these; what is not recognised is "other"."""
    standard = {"loc": 0.0, "scale": 1.0}
    match type(prior).__name__:
        case "Normal" | "StandardNormal":
            return "norm", {"loc": prior.mu, "scale": prior.sigma}
        case "Uniform":
            return "uniform", {"loc": prior.a, "scale": prior.b - prior.a}
        case "Logistic":
            return "logistic", standard
        case "Binomial":
            return "binom", {"n": prior.n, "p": prior.p} | standard
        case "ShiftedScaledDistribution" if np.all(prior.scale > 0):
            name, inner = _read_newer(prior._dist)
            if inner:
                loc = prior.loc + prior.scale * inner["loc"]
                return name, inner | {"loc": loc, "scale": prior.scale * inner["scale"]}
        case "CustomDistribution":
            formula = getattr(prior, "_pdf_formula", None)
            if made_from := _scipy_name(getattr(formula, "__self__", None)):
                return made_from, prior._original_parameters | standard
    return "other", {}
