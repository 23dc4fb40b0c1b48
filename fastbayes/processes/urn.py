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
from .arguments import check_pitman_yor
from .base import checked_base, draw_atoms
from .restaurant import ChineseRestaurant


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
        check_pitman_yor(self.alpha, self.discount)
        object.__setattr__(self, "base", checked_base(self.base))

    @classmethod
    def from_counts(cls, counts: ArrayLike, reinforcement: float = 1.0) -> "PolyaUrn":
        """Return the classic urn, which starts with ``counts[c]`` balls of colour ``c``.

        A drawn ball goes back with ``reinforcement`` more of its colour.
        """
        from scipy import stats

        check_positive("reinforcement", reinforcement, optional=False)
        balls = np.asarray(counts)
        is_vector = balls.ndim == 1 and balls.dtype.kind in "iuf"
        if not (is_vector and np.all(balls >= 0) and 0 < balls.sum() < np.inf):
            raise ValueError(
                f"counts must list finite, non-negative numbers, not all 0; got {counts!r}."
            )
        total = float(balls.sum(dtype=float))
        colours = stats.rv_discrete(values=(np.arange(balls.size), balls.astype(float) / total))
        return cls(total / reinforcement, colours)

    def sample(
        self, n: int, size: int | None = None, *, random_state: RandomState = None
    ) -> NDArray[Any]:
        """Draw ``n`` values from a fresh urn, or from each of ``size`` fresh urns.

        The shape is ``(n,)`` or ``(size, n)``, followed by the shape of one value.
        """
        rng = np.random.default_rng(stream_keys(random_state, 1))
        tables = ChineseRestaurant(self.alpha, self.discount).sample(n, size, random_state=rng)
        n_tables = tables.max(axis=-1, initial=-1, keepdims=True) + 1
        first = np.cumsum(n_tables).reshape(n_tables.shape) - n_tables
        return draw_atoms(self.base, int(n_tables.sum()), rng)[first + tables]
