"""The Polya urn of Blackwell and MacQueen.

Each ball repeats an earlier one or has a fresh colour from the base distribution, with the
probabilities of the Chinese restaurant. With a discrete base this is the classic urn.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains.settings import check_positive
from ..core.seeding import RandomState, stream_keys
from . import _loops
from .arguments import check_pitman_yor, real_array, sample_shape
from .base import checked_base, draw_atoms


@dataclass(frozen=True)
class PolyaUrn:
    """An exchangeable sequence of values, with the random measure behind it integrated out.

    Parameters
    ----------
    alpha : float, default=1.0
        The concentration, above ``-discount``.
    base : scipy.stats distribution, optional
        Where fresh values come from: univariate or multivariate. The default is N(0, 1).
    discount : float, default=0.0
        The Pitman-Yor discount, in [0, 1).

    Examples
    --------
    >>> from fastbayes.processes import PolyaUrn
    >>> values = PolyaUrn(alpha=2.0).sample(1000, random_state=0)
    >>> len(set(values)) < 30
    True
    >>> PolyaUrn.from_counts([2, 3]).sample(10, size=4, random_state=0).shape
    (4, 10)
    """

    alpha: float = 1.0
    base: Any = None
    discount: float = 0.0

    def __post_init__(self) -> None:
        check_pitman_yor(self)
        object.__setattr__(self, "base", checked_base(self.base))

    @classmethod
    def from_counts(cls, counts: ArrayLike, reinforcement: float = 1.0) -> "PolyaUrn":
        """Return the classic urn, which starts with ``counts[c]`` balls of colour ``c``.

        Parameters
        ----------
        counts : array of shape (n_colours,)
        reinforcement : float, default=1.0
            A drawn ball goes back with this many more of its colour.

        Returns
        -------
        PolyaUrn
        """
        from scipy import stats

        check_positive("reinforcement", reinforcement, optional=False)
        balls = real_array("counts", counts).astype(float)
        if not (balls.ndim == 1 and balls.any() and np.all((balls >= 0) & (balls < 1e300))):
            raise ValueError(
                f"counts must list finite, non-negative numbers, not all 0; got {counts!r}."
            )
        total = float(balls.sum())
        colours = stats.rv_discrete(values=(np.arange(balls.size), balls / total))
        return cls(total / reinforcement, colours)

    def sample(
        self, n: int, size: int | None = None, *, random_state: RandomState = None
    ) -> NDArray[Any]:
        """Draw ``n`` values from a fresh urn, or from each of ``size`` fresh urns.

        Parameters
        ----------
        n : int
        size : int, optional
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray
            Of shape (n,) or (size, n), followed by the shape of one value.
        """
        keys, tables = stream_keys(random_state, 2), np.empty(sample_shape("n", n, size), np.int32)
        _loops.seat(tables, self.alpha, self.discount, keys[0])
        tables = tables[0] if size is None else tables
        n_tables = tables.max(axis=-1, initial=-1) + 1
        if size is not None:
            tables += (np.cumsum(n_tables) - n_tables)[:, None]
        return draw_atoms(self.base, int(n_tables.sum()), np.random.default_rng(keys[1]))[tables]
