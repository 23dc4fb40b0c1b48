"""Priors that are defined by a rule and need not integrate to 1."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .fields import ComparedByValue, numbers


@dataclass(frozen=True, eq=False)
class Flat(ComparedByValue):
    """A constant density between two bounds.

    With both bounds finite it is the uniform distribution. Otherwise it is improper, with
    density 1, and an evidence can be compared only with others that share it.

    Parameters
    ----------
    low, high : float or array of shape (d,)
        Vectors give a vector parameter.

    Examples
    --------
    >>> import fastbayes as fb
    >>> fb.priors.Flat(0, 1).proper, fb.priors.Flat(low=0).proper
    (True, False)
    """

    low: Any = -np.inf
    high: Any = np.inf

    def __post_init__(self) -> None:
        low = numbers("low", self.low, 1, finite=False)
        high = numbers("high", self.high, 1, finite=False)
        if low.ndim and high.ndim and len(low) != len(high):
            raise ValueError(f"low has {len(low)} entries, but high has {len(high)}.")
        if (low >= high).any():
            raise ValueError(f"low must be below high; got {self.low!r} and {self.high!r}.")
        self._store(low=low, high=high)

    @property
    def proper(self) -> bool:
        """Whether the density integrates to 1."""
        return bool(np.isfinite(self.high - self.low).all())


@dataclass(frozen=True, eq=False)
class Jeffreys:
    """The prior proportional to sqrt(det I), where I is the Fisher information.

    It is the joint version: for a Gaussian's mean and variance it is variance^(-3/2). With a
    family as the likelihood, or as one entry's prior in a family, it needs no arguments. With a
    function, give ``fisher`` or ``model``.

    Parameters
    ----------
    bounds : (low, high), a list of such pairs, or a dict of them by name, optional
        One pair for each parameter; None in a pair means unbounded. The default is one unbounded
        parameter.
    fisher : callable, optional
        ``fisher(theta)`` returns the information: a matrix, or a number for one parameter.
    model : callable, optional
        ``model(theta)`` returns the univariate SciPy distribution of an observation. Give it array
        parameters where the rows differ, as in a regression.

    Examples
    --------
    >>> import fastbayes as fb
    >>> from scipy import stats
    >>> prior = fb.priors.Jeffreys(bounds=(0, None), model=lambda theta: stats.poisson(theta[0]))
    >>> prior.limits()
    (array([0.]), array([inf]))
    """

    bounds: Any = None
    fisher: Callable[..., Any] | None = None
    model: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        for name, value in (("fisher", self.fisher), ("model", self.model)):
            if value is not None and not callable(value):
                raise TypeError(f"{name} must be a function of the parameters; got {value!r}.")
        if self.fisher is not None and self.model is not None:
            raise ValueError("Give fisher or model, not both.")
        self.limits()

    def limits(self) -> tuple[Any, Any]:
        """Return the lower and the upper bounds, as vectors."""
        stated = (None, None) if self.bounds is None else self.bounds
        pairs = np.array(list(stated.values()) if isinstance(stated, Mapping) else stated, object)
        if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2:
            raise ValueError(f"bounds must be one (low, high) per parameter; got {self.bounds!r}.")
        pairs = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs).reshape(-1, 2)
        low, high = numbers("bounds", pairs, 2, finite=False).T
        if (low >= high).any():
            raise ValueError(f"bounds must have low below high; got {self.bounds!r}.")
        return low, high
