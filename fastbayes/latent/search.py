"""The warm-up's search for the best mode.

Gibbs sweeps cannot leave a state in which features are merged, split or mixed, because every row
would have to change at once. The search makes one drastic edit, lets the rows settle, and keeps the
result only if it scores higher.
"""

import itertools
from collections.abc import Callable

import numpy as np

from ..chains.searching import Effort
from ..rows.table import Floats
from ._allocation import Allocation
from ._sampler import Sampler
from .unmixing import unmixed

SETTLING_SWEEPS = 5
UNMIXING_INTERVAL = 16
CLEAR_GAIN = 25.0  # above the noise of a score


def search(sampler: Sampler, spare: Allocation, effort: Effort, rng: np.random.Generator) -> float:
    """Edit until that stops paying or the effort is spent, and return the score."""
    control, failures = effort.control, 0
    score = sampler.settle(SETTLING_SWEEPS, control)
    for edit in itertools.cycle(_EDITS):
        if failures > 20 + 5 * sampler.allocation.size or effort.is_spent:
            break
        failures += 1
        sampler.allocation.copy(into=spare)
        kept = sampler.alpha, sampler.loadings.ratio
        if not (_unmix if failures % UNMIXING_INTERVAL == 3 else edit)(sampler, rng):
            continue
        effort.left -= (SETTLING_SWEEPS + 2) * sampler.sweep_cost()
        found = sampler.settle(SETTLING_SWEEPS, control, score - CLEAR_GAIN)
        if found > score + CLEAR_GAIN:
            failures, effort.left = 0, effort.left + effort.reward
        if found > score:
            score = sampler.settle(SETTLING_SWEEPS, control)
        else:
            sampler.restore(spare, *kept)
    return score


def _add(sampler: Sampler, rng: np.random.Generator) -> bool:
    return sampler.split(0)


def _split(sampler: Sampler, rng: np.random.Generator) -> bool:
    size = sampler.allocation.size
    return size > 1 and sampler.split(int(rng.integers(1, size)))


def _drop(sampler: Sampler, rng: np.random.Generator) -> bool:
    pair = _dependent_pair(sampler.allocation, rng)
    if pair is not None:
        sampler.allocation.drop(pair[0])
    return pair is not None


def _recode(sampler: Sampler, rng: np.random.Generator) -> bool:
    pair = _dependent_pair(sampler.allocation, rng)
    return pair is not None and sampler.allocation.recode(*pair)


def _merge(sampler: Sampler, rng: np.random.Generator) -> bool:
    pair = _dependent_pair(sampler.allocation, rng)
    if pair is None or not sampler.allocation.recode(*pair):
        return False
    sampler.allocation.drop(pair[1])
    return True


def _unmix(sampler: Sampler, rng: np.random.Generator) -> bool:
    if sampler.allocation.size < 3:
        return False
    loadings, noise_sd = sampler.estimate()
    covariance = _covariance(sampler.allocation)
    features = unmixed(np.asarray(sampler.table), loadings[1:], noise_sd, covariance, rng)
    sampler.allocation.assign(features)
    return True


def _covariance(allocation: Allocation) -> Floats:
    shared = allocation.shared_rows() / allocation.n_rows
    return shared[1:, 1:] - np.outer(shared[0, 1:], shared[0, 1:])


def _dependent_pair(allocation: Allocation, rng: np.random.Generator) -> tuple[int, int] | None:
    """Features are independent under the prior, so dependence marks a pair that is coded badly."""
    if allocation.size < 3:
        return None
    covariance = _covariance(allocation)
    spread = np.sqrt(np.diag(covariance) + 1 / allocation.n_rows)
    correlation = covariance / np.outer(spread, spread)
    odds = (correlation**2 + 1 / allocation.n_rows) ** 1.5
    np.fill_diagonal(odds, 0.0)
    running = odds.cumsum()
    first, second = divmod(int(running.searchsorted(rng.random() * running[-1])), len(odds))
    return first + 1, second + 1


_EDITS: tuple[Callable[[Sampler, np.random.Generator], bool], ...] = (
    _add,
    _drop,
    _recode,
    _split,
    _merge,
)
