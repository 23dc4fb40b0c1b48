"""The posterior over subsets of columns: summed in full, or sampled."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..chains._control import Control
from ..chains.diagnostics import MOST_RHAT, rhat
from ..chains.draws import Draws
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings
from ..core.seeding import RandomState, stream_keys
from ..inference.bridge import bridge
from ..inference.weights import Floats
from ._enumeration import Enumeration
from ._gibbs import Subset
from ._scores import Scores
from .scores import SubsetPrior

N_REPRESENTATIVES = 256
MOST_STORED_GRAM = 4096
BATCH_SWEEPS = 100
MOST_INCLUSION_ERROR = 0.01
N_BRIDGE_POINTS = 2000


@dataclass(frozen=True)
class Average:
    """Averages over subsets, in the units where every column has length 1.

    ``log_total`` is the log Bayes factor over the empty subset. ``drawn`` has a row of flags for
    each of some subsets drawn from the posterior.
    """

    log_total: float
    error: float
    inclusion: Floats
    coefficients: Floats
    best: NDArray[np.bool]
    drawn: NDArray[np.bool]
    draws: Draws | None = None


def enumerate_subsets(root: Floats, floors: Floats, prior: SubsetPrior) -> Average:
    """``root`` is triangular with unit columns, y last; ``floors`` is their rounding."""
    size = root.shape[1]
    square = np.zeros((size, size))
    square[: len(root)] = root
    scores = Scores(prior, max(square[-1, -1], floors[-1], key=abs) ** 2)
    pivots = np.full(size, floors[:-1].sum() * 8)
    # The draws only stand for the posterior in intervals, so one fixed stream serves every fit.
    log_total, inclusion, coefficients, best, drawn = Enumeration(
        square, pivots, scores, N_REPRESENTATIVES, 0
    ).run()
    flags = (np.append(drawn, best)[:, None] >> np.arange(size - 1)) & 1 == 1
    return Average(log_total, 0.0, inclusion, coefficients, flags[-1], flags[:-1])


class _Chain:
    def __init__(self, state: Subset, n_warmup: int) -> None:
        self.state, self.n_warmup = state, n_warmup
        self.batches: list[tuple[NDArray[np.uint8], Floats, Floats, Floats]] = []

    def warm_up(self, control: Control) -> None:
        for done in range(0, self.n_warmup, 10):
            if not control.hurried:
                self.state.run(min(10, self.n_warmup - done), control)

    def draw(self, n_draws: int, control: Control) -> None:
        for done in range(0, n_draws, BATCH_SWEEPS):
            self.batches.append(self.state.run(min(BATCH_SWEEPS, n_draws - done), control))

    def subsets(self) -> NDArray[np.uint8]:
        return np.concatenate([batch[0] for batch in self.batches])


def sample_subsets(
    root: Floats, floors: Floats, prior: SubsetPrior, settings: RunSettings, seed: RandomState
) -> Average:
    """Run until the diagnostics pass and every inclusion probability is known to 0.01."""
    n_columns = root.shape[1] - 1
    gram = root.T @ root if n_columns <= MOST_STORED_GRAM else None
    residual = root[n_columns, n_columns] ** 2 if len(root) > n_columns else 0.0
    scores = Scores(prior, max(residual, floors[-1] ** 2, 1e-12))  # a Gram matrix resolves no less
    key, *keys = stream_keys(seed, 1 + (settings.n_chains or 4))
    rng = np.random.default_rng(key)
    n_warmup = 200 if settings.n_warmup is None else settings.n_warmup
    chains = [_Chain(Subset(root, gram, scores, key), n_warmup) for key in keys]
    for chain in chains:
        share = rng.uniform() * min(scores.largest / 2, 20) / n_columns
        chain.state.move_to((rng.random(n_columns) < share).view(np.uint8))

    def converged() -> bool:
        # Subsets with the same span differ only by rounding, and a constant trace gives NaN.
        apart = rhat(_log_weights(chains).round(3)) > MOST_RHAT
        enough = chains[0].subsets().shape[0] >= 2 * BATCH_SWEEPS
        return enough and not apart and _inclusion_error(chains) < MOST_INCLUSION_ERROR

    most = min(200_000, max(2000, 40_000_000 // n_columns))
    verdict = run_chains(chains, settings, Budget(1000, most), converged)
    packed, log_weights = np.stack([chain.subsets() for chain in chains]), _log_weights(chains)
    inclusion, coefficients = (
        np.sum([batch[part] for chain in chains for batch in chain.batches], 0) / log_weights.size
        for part in (2, 3)
    )

    def flags(subsets: NDArray[np.uint8]) -> NDArray[np.bool]:
        return np.unpackbits(subsets, axis=-1, count=n_columns, bitorder="little").view(bool)

    every = math.ceil(log_weights.size / N_BRIDGE_POINTS)
    drawn = flags(packed[:, ::every])
    sizes = np.bitwise_count(packed).sum(axis=2, dtype=int)
    return Average(
        *_log_total(chains[0].state, drawn, log_weights[:, ::every], inclusion, rng),
        inclusion,
        coefficients,
        flags(packed[np.unravel_index(log_weights.argmax(), log_weights.shape)]),
        rng.permutation(drawn.reshape(-1, n_columns))[:N_REPRESENTATIVES],
        Draws.from_dict({"n_columns": sizes, "log_weight": log_weights}, verdict),
    )


def _log_weights(chains: list[_Chain]) -> Floats:
    return np.stack([np.concatenate([batch[1] for batch in chain.batches]) for chain in chains])


def _inclusion_error(chains: list[_Chain]) -> float:
    """The largest standard error, by batch means within the chains and by whole chains."""
    errors = []
    for n_parts in (1, 5):
        parts = [
            np.sum([batch[2] for batch in part], 0) / sum(len(batch[1]) for batch in part)
            for chain in chains
            for step in [math.ceil(len(chain.batches) / n_parts)]
            for part in (chain.batches[at : at + step] for at in range(0, len(chain.batches), step))
        ]
        errors.append(np.std(parts, axis=0).max() / math.sqrt(max(1, len(parts) - 1)))
    return max(errors)


def _log_total(
    state: Subset,
    drawn: NDArray[np.bool],
    log_weights: Floats,
    inclusion: Floats,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Bridge to the distribution that includes each column independently."""
    least = 0.01 / len(inclusion)
    chance = np.clip(inclusion, least, 1 - least)
    log_odds, log_empty = np.log(chance / (1 - chance)), np.log1p(-chance).sum()
    at_proposals = np.empty(N_BRIDGE_POINTS)
    for place in range(N_BRIDGE_POINTS):
        subset = rng.random(len(chance)) < chance
        at_proposals[place] = state.move_to(subset.view(np.uint8)) - log_odds[subset].sum()
    at_draws = log_weights - np.einsum("cdj,j->cd", drawn, log_odds)
    return bridge(at_draws - log_empty, at_proposals - log_empty)
