"""A family's prior, as stated for each of its parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy

from ...priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from ...priors.reading import read_distribution
from ..space.blocks import Block, Independent, Level, labels, new_axes
from ..space.parameters import block_of
from ..weights import Floats


def is_jeffreys(prior: Any) -> bool:
    """Whether it asks for the family's own Jeffreys prior, over the whole range."""
    return isinstance(prior, Jeffreys) and not (prior.fisher or prior.model or prior.bounds)


def is_flat(prior: Any, low: float = -np.inf, high: float = np.inf) -> bool:
    """Whether it is flat over at least this range."""
    return isinstance(prior, Flat) and bool(np.all((prior.low <= low) & (prior.high >= high)))


def only(name: str, prior: Any) -> Any:
    """A family with one parameter takes its prior bare, or in a dict under that name."""
    if isinstance(prior, Mapping) and set(prior) != {name}:
        raise ValueError(f"This family has one parameter, {name!r}; prior names {list(prior)}.")
    return prior[name] if isinstance(prior, Mapping) else prior


def stated_width(prior: Any) -> int:
    """Return the number of columns that a prior implies, for a posterior without data."""
    if isinstance(prior, Mapping):
        return max(map(stated_width, prior.values()), default=1)
    if isinstance(prior, NormalInverseGamma | NormalInverseWishart | Flat):
        values = list(vars(prior).values())
    else:
        reading = read_distribution(prior)
        values = list(reading.parameters.values()) if reading else []
    return max((len(value) for value in values if np.ndim(value)), default=1)


def power_factors(name: str, shape: tuple[int, ...], power: float) -> tuple[str, ...]:
    """Name the improper prior value^power of each positive entry."""
    form = {0.0: "flat({} > 0)", -1.0: "1/{}"}.get(power, f"{{}}^{power:g}")
    return tuple(form.format(label) for label in labels({name: shape}))


class Power(Block):
    """value^power for a positive parameter."""

    def __init__(self, name: str, shape: tuple[int, ...], power: float) -> None:
        self.shapes, self.power = {name: shape}, power
        self.axes = new_axes(np.zeros(shape), np.inf, above_power=power)
        self.improper = power_factors(name, shape, power)

    def log_density(self, theta: Floats) -> Floats:
        return np.where(theta >= 0, xlogy(self.power, np.abs(theta)), -np.inf).sum(axis=1)


def block_for(
    name: str, prior: Any, shape: tuple[int, ...], low: float = -np.inf, high: float = np.inf
) -> Block:
    """Repeat a scalar prior for every column, and cut a flat one to the parameter's range."""
    if (
        isinstance(prior, Flat)
        and not prior.proper
        and np.shape(prior.high - prior.low) in ((), shape)
    ):
        ends = np.maximum(prior.low, low), np.minimum(prior.high, high)
        prior = Flat(*(np.full(shape, end) for end in ends))
    block = block_of(name, prior)
    if block.shapes == {name: ()} and isinstance(block, Level):
        block = Level(name, Flat(np.full(shape, prior.low), prior.high))
    elif block.shapes[next(iter(block.shapes))] in ((), (1,)) and isinstance(block, Independent):
        block = Independent(name, block.prior, block.reading, shape)
    if block.shapes != {name: shape}:
        raise ValueError(f"The prior for {name!r} must have shape {shape}; got {block.shapes}.")
    return block


def bounded_jeffreys(prior: Any, fisher: Any, low: float, high: float) -> Any:
    """Give a Jeffreys prior that has only bounds the family's information."""
    if not isinstance(prior, Jeffreys) or prior.fisher or prior.model:
        return prior
    lows, highs = prior.limits()
    return Jeffreys(np.column_stack([lows.clip(low), highs.clip(None, high)]).tolist(), fisher)
