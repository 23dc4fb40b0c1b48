"""All of a model's parameters: their names, their prior, and their free coordinates."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from ...priors import Flat, Jeffreys, NormalInverseGamma, NormalInverseWishart
from ...priors.reading import read_distribution
from ..weights import Floats
from ._free import FreeDensity
from .blocks import Block, Level, labels
from .fisher import Information
from .joint import ScaledNormal, normal_inverse_wishart, scipy_block

Shapes = dict[str, tuple[int, ...]]

MOST_PARAMETERS = 1000
UNNAMED = "theta"


def block_of(name: str, prior: Any) -> Block:
    """Return the block for one prior. One that is a block already stays as it is."""
    if isinstance(prior, Block):
        return prior
    if isinstance(prior, Flat):
        return Level(name, prior)
    if isinstance(prior, Jeffreys):
        return Information(name, prior)
    if isinstance(prior, NormalInverseGamma):
        return ScaledNormal(prior)
    if isinstance(prior, NormalInverseWishart):
        return normal_inverse_wishart(prior)
    label = "prior" if name == UNNAMED else f"prior[{name!r}]"
    reading = read_distribution(prior, label)
    if reading is None:
        raise TypeError(
            f"{label} must be a SciPy distribution, an instance from fb.priors, or a dict of those "
            f"by parameter name; got {prior!r}."
        )
    return scipy_block(name, prior, reading)


class Space:
    """The blocks, side by side. ``theta`` has ``size`` entries and ``n_dims`` free coordinates."""

    def __init__(self, prior: Any) -> None:
        listed = isinstance(prior, list | tuple)
        if listed:
            prior = {f"{UNNAMED}[{place}]": entry for place, entry in enumerate(prior)}
        named = prior if isinstance(prior, Mapping) else {UNNAMED: prior}
        if not named:
            raise ValueError("prior must name at least one parameter.")
        self.blocks = [block_of(str(name), entry) for name, entry in named.items()]
        self.shapes = {name: shape for b in self.blocks for name, shape in b.shapes.items()}
        if len(self.shapes) < sum(len(block.shapes) for block in self.blocks):
            raise ValueError(f"prior names a parameter twice, among {list(self.shapes)}.")
        self.axes = np.concatenate([block.axes for block in self.blocks])
        sizes = [sum(map(math.prod, block.shapes.values())) for block in self.blocks]
        self.n_dims, self.size = len(self.axes), sum(sizes)
        if not 0 < self.n_dims <= MOST_PARAMETERS:
            raise ValueError(
                f"prior has {self.n_dims} parameters; fb.posterior takes 1 to {MOST_PARAMETERS}. "
                "fb.sample takes more."
            )
        if listed:
            self.shapes = {UNNAMED: (self.size,)}
        self._entries = _slices(sizes)
        self._dims = _slices([len(block.axes) for block in self.blocks])
        self.integer = self.axes["integer"] > 0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prior"}

    @cached_property
    def _prior(self) -> FreeDensity:
        return FreeDensity(self.axes)

    @property
    def labels(self) -> list[str]:
        return labels(self.shapes)

    @property
    def improper(self) -> tuple[str, ...]:
        return tuple(factor for block in self.blocks for factor in block.improper)

    @property
    def is_compiled(self) -> bool:
        return all(block.compiled and not block.joint for block in self.blocks)

    def parts(self) -> Iterator[tuple[Block, slice, slice]]:
        """Yield each block with its free coordinates and its entries of theta."""
        return zip(self.blocks, self._dims, self._entries, strict=True)

    def locate(self, entry: int) -> tuple[Block, int, int | None]:
        """Return an entry's block, its place there, and its free coordinate if it has one."""
        block, dims, entries = next(part for part in self.parts() if entry < part[2].stop)
        place = entry - entries.start
        return block, place, None if block.joint else dims.start + place

    def values(self, free: Floats) -> Floats:
        """Return the axes' bounded values for rows of free coordinates."""
        return self._prior.bounded(free)[0]

    def free(self, values: Floats) -> Floats:
        inside = np.clip(values, self.axes["least"], self.axes["most"])
        return self._prior.bounds.unconstrain(inside)

    def assemble(self, values: Floats) -> Floats:
        return np.hstack([block.assemble(values[:, dims]) for block, dims, _ in self.parts()])

    def theta(self, free: Floats) -> Floats:
        return self.assemble(self.values(free))

    def log_prior(self, theta: Floats) -> Floats:
        """Return the log prior density in the user's own parameters."""
        with np.errstate(all="ignore"):
            logs = np.array([b.log_density(theta[:, entries]) for b, _, entries in self.parts()])
            return np.where((logs == -np.inf).any(axis=0), -np.inf, logs.sum(axis=0))

    def scatter(self, shares: Floats) -> Floats:
        """Turn uniform rows into free points that follow the prior.

        Where the prior cannot be drawn from, they span many orders of magnitude instead.
        """
        reach = 10 ** np.resize([0.5, 0.5, 0.5, 1, 1, 1.5, 2, -1, -3, 3, 5, 8], len(shares))
        unbounded = np.isinf(self.axes["low"]) & np.isinf(self.axes["high"])
        points = ndtri(shares) * np.where(unbounded, reach[:, None], np.minimum(reach, 8)[:, None])
        values, known = np.zeros_like(shares), np.zeros(self.n_dims, bool)
        for block, dims, _ in self.parts():
            quantiles = block.quantiles(shares[:, dims])
            if quantiles is not None:
                values[:, dims], known[dims] = quantiles, True
        within_cell = self.integer * (shares * 2**20 % 1 - 0.5)
        return np.where(known, self.free(values) + within_cell, points)


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
