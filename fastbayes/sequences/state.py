"""A chain's state in a form that the warm-up can edit, and start a sampler from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..families._kernel import Kernel
from ..rows.table import Floats
from ._markov import Sequences
from ._sampler import Sampler
from ._transitions import Transitions


@dataclass(frozen=True)
class State:
    """The occupied states. ``counts`` has a line for each of them, and then one for the start.

    ``path`` and ``fits`` (of each tile to its best states) tell an edit where to look.
    """

    stats: Floats
    counts: Floats
    shared: Floats
    path: NDArray[np.uint8]
    fits: NDArray[np.float32]

    @classmethod
    def of(cls, sampler: Sampler) -> "State":
        stats, path = np.asarray(sampler.stats), np.asarray(sampler.path)
        counts, occupied = np.asarray(sampler.transitions.counts), stats[:, 0] > 0
        if not occupied.all():
            path = (np.cumsum(occupied) - 1).astype(np.uint8)[path]
            stats, counts = stats[occupied], counts[np.append(occupied, True)][:, occupied]
        return cls(stats, counts, sampler.kernel.shared.copy(), path, np.asarray(sampler.fits))

    @property
    def size(self) -> int:
        return len(self.stats)

    def start(self, kernel: Kernel, data: Sequences, transitions: Transitions, key: int) -> Sampler:
        """Return a sampler that holds these states first, and empty ones after them."""
        kernel.load_shared(self.shared)
        sampler, size = Sampler(kernel, data, transitions, key), self.size
        np.asarray(sampler.stats)[:size] = self.stats
        counts = np.asarray(transitions.counts)
        counts[:size, :size], counts[-1, :size] = self.counts[:-1], self.counts[-1]
        sampler.propose()
        return sampler
