"""One prior, as independent axes from which its parameters are put together."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...chains.draws import Draws
from ...priors import Flat
from ...priors.reading import Reading
from ..weights import Floats
from ._free import FreeDensity

# The fields of the compiled Axis, in its order.
_FIELDS = """low high least most log_width integer constant above_power below_power power rate
inverse_rate loc scale dof logged laplace"""
AXIS = np.dtype([(field, np.float64) for field in _FIELDS.split()])
LARGEST = 1e100  # the likelihood can still square such a value, or its reciprocal


def new_axes(low: Any, high: Any, **fields: Any) -> NDArray[Any]:
    low, high = (np.ravel(end).astype(float) for end in np.broadcast_arrays(low, high))
    axes = np.zeros(len(low), AXIS)
    axes["low"], axes["high"] = low, high
    axes["least"] = np.maximum(np.nextafter(low, np.inf), np.maximum(low + 1 / LARGEST, -LARGEST))
    axes["most"] = np.minimum(np.nextafter(high, -np.inf), np.minimum(high - 1 / LARGEST, LARGEST))
    axes["log_width"] = np.log(high - low)
    for field, values in fields.items():
        axes[field] = np.ravel(values)
    return axes


class Block(ABC):
    """``shapes`` names the parameters. Unless ``compiled``, the axes lack the prior's density.

    Where ``joint`` is False, the axes' values are the parameters themselves.
    """

    axes: NDArray[Any]
    shapes: dict[str, tuple[int, ...]]
    compiled = True
    joint = False
    error = 0.0  # of the log density
    improper: tuple[str, ...] = ()

    @abstractmethod
    def log_density(self, theta: Floats) -> Floats:
        """Return the log prior of each row of parameters."""

    def quantiles(self, shares: Floats) -> Floats | None:
        """Return the axes' values at these prior probabilities, if the prior can say."""
        return None

    def assemble(self, values: Floats) -> Floats:
        """Return the parameters for each row of the axes' values."""
        return values

    def marginal(self, entry: int, values: Floats) -> Floats | None:
        """Return one parameter's prior density, if there is a formula for it."""
        return None


class Independent(Block):
    """A univariate SciPy distribution. Array parameters make it a vector of independent ones."""

    def __init__(self, name: str, prior: Any, reading: Reading, shape: Any = None) -> None:
        self.prior, self.reading = prior, reading
        low, high = np.broadcast_arrays(*prior.support(), *reading.parameters.values())[:2]
        if shape is not None:
            low, high = np.resize(low, shape), np.resize(high, shape)
        self.shape, self.support = low.shape, (low.ravel(), high.ravel())
        self.shapes = {name: self.shape}
        if is_discrete(prior):
            self.axes, self.compiled = (
                new_axes(np.full(low.shape, -np.inf), np.inf, integer=1),
                False,
            )
            return
        terms = _terms(reading)
        self.compiled = terms is not None
        fields = {key: self._spread(value) for key, value in (terms or {}).items()}
        self.axes = new_axes(low, high, **fields)
        if self.compiled:
            self._match_constants(self._spread(reading["scale"]))

    def log_density(self, theta: Floats) -> Floats:
        return self._each(theta).sum(axis=1)

    def quantiles(self, shares: Floats) -> Floats:
        inverse = self.prior.ppf if hasattr(self.prior, "ppf") else self.prior.icdf
        return np.reshape(inverse(shares.reshape(-1, *self.shape)), shares.shape)

    def marginal(self, entry: int, values: Floats) -> Floats:
        return np.exp(self._each(np.repeat(values[:, None], len(self.axes), axis=1))[:, entry])

    def _spread(self, value: Any) -> Floats:
        return np.ravel(value + np.zeros(self.shape))

    def _each(self, theta: Floats) -> Floats:
        function = self.prior.logpmf if self.axes["integer"][0] else self.prior.logpdf
        return np.reshape(function(theta.reshape(-1, *self.shape)), theta.shape)

    def _match_constants(self, scale: Floats) -> None:
        """SciPy's density at one point fixes each axis's normalising constant."""
        one_sided = np.isfinite(self.axes["low"]) != np.isfinite(self.axes["high"])
        unbounded = np.isinf(self.axes["low"]) & np.isinf(self.axes["high"])
        free = np.select([one_sided, unbounded], [np.log(scale), self.axes["loc"]], 0.0)
        each = [FreeDensity(self.axes[at : at + 1]).bounded(u) for at, u in enumerate(free)]
        point, ours = (np.concatenate(parts, axis=None) for parts in zip(*each, strict=True))
        with np.errstate(all="ignore"):
            self.axes["constant"] = self._each(point[None])[0] - ours
        if not np.isfinite(self.axes["constant"]).all():
            raise ValueError(
                f"The prior {self.reading} has parameters too extreme to compute with."
            )


class Level(Block):
    """A `Flat` prior."""

    def __init__(self, name: str, prior: Flat) -> None:
        self.shapes = {name: np.broadcast(prior.low, prior.high).shape}
        self.axes = new_axes(prior.low, prior.high)
        bounded = np.isfinite(self.axes["log_width"])
        self.axes["constant"] = np.where(bounded, -self.axes["log_width"], 0.0)
        self.improper = tuple(
            f"flat({label}{_side(low, high)})"
            for label, low, high in zip(labels(self.shapes), *self._ends(), strict=True)
            if np.isinf(high - low)
        )

    def log_density(self, theta: Floats) -> Floats:
        low, high = self._ends()
        inside = ((low <= theta) & (theta <= high)).all(axis=1)
        return np.where(inside, self.axes["constant"].sum(), -np.inf)

    def quantiles(self, shares: Floats) -> Floats | None:
        low, high = self._ends()
        return None if self.improper else low + shares * (high - low)

    def marginal(self, entry: int, values: Floats) -> Floats | None:
        axis = self.axes[entry]
        inside = (axis["low"] <= values) & (values <= axis["high"])
        return inside * np.exp(axis["constant"]) if np.isfinite(axis["log_width"]) else None

    def _ends(self) -> tuple[Floats, Floats]:
        return self.axes["low"], self.axes["high"]


def labels(shapes: dict[str, tuple[int, ...]]) -> list[str]:
    """Return a label for each scalar, such as "beta[2]"."""
    return Draws(np.empty((0, 0, sum(map(math.prod, shapes.values())))), shapes).labels


def _side(low: float, high: float) -> str:
    return f" > {low:g}" if np.isfinite(low) else f" < {high:g}" if np.isfinite(high) else ""


def is_discrete(prior: Any) -> bool:
    """The newer continuous classes have a pmf too, which is 0."""
    if not hasattr(prior, "logpdf") or not hasattr(getattr(prior, "dist", prior), "logpdf"):
        return True
    return any(kind.__name__ == "DiscreteDistribution" for kind in type(prior).__mro__)


def _terms(reading: Reading) -> dict[str, Any] | None:
    """The fields of an Axis that give this density up to a constant, if any do."""
    if reading.name == "other":
        return None
    loc, scale = reading["loc"], reading["scale"]
    bell = {"loc": loc, "scale": scale}
    match reading.name:
        case "uniform":
            return {}
        case "norm" | "halfnorm" | "truncnorm":
            return bell
        case "cauchy" | "halfcauchy":
            return bell | {"dof": 1.0}
        case "t":
            return bell | {"dof": np.nan_to_num(reading["df"], posinf=0.0)}
        case "laplace":
            return bell | {"laplace": 1.0}
        case "lognorm":
            return {"above_power": -1.0, "logged": 1.0, "loc": np.log(scale), "scale": reading["s"]}
        case "beta":
            return {"above_power": reading["a"] - 1, "below_power": reading["b"] - 1}
        case "expon":
            return {"rate": 1 / scale}
        case "gamma":
            return {"above_power": reading["a"] - 1, "rate": 1 / scale}
        case "chi2":
            return {"above_power": reading["df"] / 2 - 1, "rate": 0.5 / scale}
        case "invgamma":
            return {"above_power": -reading["a"] - 1, "inverse_rate": scale}
        case "loguniform" | "reciprocal" if not loc.any():
            return {"power": -1.0}
    return None
