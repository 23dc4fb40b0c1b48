"""A likelihood and a prior, as the one density that every numerical route works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NoReturn

import numpy as np

from ...sampling._density import Density, Sum
from ...sampling.density import as_density
from ..weights import Floats
from ._free import Batched, FreeDensity
from .parameters import Space

BATCH_ROWS = 256  # Ctrl-C is heard between batches
LEAST_ESCAPED_SHARE = 1e-4


class ImproperPosterior(ValueError):
    """The product of likelihood and prior has no finite integral."""


@dataclass(frozen=True)
class Likelihood:
    """A user's function, summed over its batches of arguments. No batch means the constant 0."""

    function: Callable[..., Any] | None = None
    batches: tuple[tuple[Any, ...], ...] = ()
    vectorize: bool = False

    def extended(self, data: Any) -> "Likelihood":
        return replace(self, batches=(*self.batches, (data,)))

    def density(self, size: int) -> Density | None:
        terms = [as_density(self.function, size, args, self.vectorize) for args in self.batches]
        return reduce(Sum, terms) if terms else None


class Problem:
    """Calling it gives the unnormalized log posterior at rows of free coordinates.

    Failures count as -inf there, because a search goes to places where a likelihood overflows.
    ``strictly`` raises them instead, for points where the posterior has mass.
    """

    def __init__(self, space: Space, likelihood: Likelihood) -> None:
        self.space, self.likelihood, self.n_dims = space, likelihood, space.n_dims
        self.n_evaluations = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem, (self.space, self.likelihood)

    @cached_property
    def _likelihood(self) -> Density | None:
        return self.likelihood.density(self.space.size)

    @cached_property
    def density(self) -> FreeDensity:
        rest = self._likelihood if self.space.is_compiled else Batched(self._rest, self.n_dims)
        return FreeDensity(self.space.axes, rest)

    def __call__(self, free: Floats, strict: bool = False) -> Floats:
        rows = free.reshape(-1, self.n_dims)
        self.n_evaluations += len(rows)
        step = 16 * BATCH_ROWS if self.density.vectorized else BATCH_ROWS
        logs = np.empty(len(rows))
        with np.errstate(all="ignore"):
            for start in range(0, len(rows), step):
                logs[start : start + step] = self.density(rows[start : start + step], strict)
        return logs.reshape(free.shape[:-1])

    def strictly(self, free: Floats) -> Floats:
        return self(free, strict=True)

    def plus_likelihood(self, logs: Floats, theta: Floats, strict: bool) -> Floats:
        """Add the log likelihood of each row whose term so far is above -inf."""
        wanted, logs = logs > -np.inf, logs.copy()
        if self._likelihood is not None:
            with np.errstate(all="ignore"):
                logs[wanted] += self._likelihood(theta[wanted], strict)
        return logs

    def _rest(self, values: Floats, strict: bool) -> Floats:
        logs = np.zeros(len(values))
        for block, dims, _ in self.space.parts():
            if not block.compiled:
                logs += block.log_density(values[:, dims])
        failed = ~(logs < np.inf)
        if strict and failed.any():
            raise ValueError(f"The prior cannot be computed at {values[failed][0].tolist()}.")
        logs[failed] = -np.inf
        return self.plus_likelihood(logs, self.space.assemble(values), strict)

    def check_proper(self, free: Floats, weights: Floats) -> None:
        """Refuse a posterior whose mass has run off to the end of the floating-point numbers.

        A prior may put mass there too. It is the rest of the density that must have settled.
        """
        axes = self.space.axes
        values = self.space.values(free)
        for dim in np.flatnonzero(weights @ _at_limit(values, axes) > LEAST_ESCAPED_SHARE):
            block = next(block for block, dims, _ in self.space.parts() if dim < dims.stop)
            row = (weights * _at_limit(values, axes)[:, dim]).argmax()
            inward = np.repeat(self.space.free(values[row : row + 1]), 2, axis=0)
            inward[1, dim] -= np.sign(inward[1, dim]) * 7
            with np.errstate(all="ignore"):
                edge, inside = self._rest(self.space.values(inward), False)
            if (block.improper and abs(values[row, dim]) > 1e99) or edge > inside + 1:
                self.refuse(int(dim), f"its mass runs off to {values[row, dim]:.3g}")

    def refuse(self, dim: int, symptom: str) -> NoReturn:
        block, dims, entries = next(part for part in self.space.parts() if dim < part[1].stop)
        label = self.space.labels[entries.start + (0 if block.joint else dim - dims.start)]
        raise ImproperPosterior(
            f"The posterior is improper, so it cannot be normalized: along {label}, {symptom}. "
            "Give that parameter a proper prior, or bounds."
        )


def _at_limit(values: Floats, axes: Any) -> Any:
    return (values <= axes["least"]) | (values >= axes["most"])
