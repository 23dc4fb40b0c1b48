"""The Indian buffet process, in the three-parameter form of Teh and Gorur (2009).

With c the concentration and d the discount, the customer who follows i others takes each dish
that m of them took with probability (m - d) / (i + c), and then a Poisson number of new dishes,
with mean alpha (c + d)_i / (c + 1)_i in rising factorials.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaln, gammaln

from ..chains.settings import check_count, check_positive
from ..core.seeding import RandomState, stream_keys
from . import _loops
from .arguments import MOST_VALUES, check_pitman_yor, sample_shape

MOST_FEATURES = 10**7


@dataclass(frozen=True)
class IndianBuffet:
    """A distribution over binary matrices with one row per object and any number of features.

    Parameters
    ----------
    alpha : float, default=1.0
        The expected number of features of one row.
    concentration : float, default=1.0
        Above ``-discount``. Larger values make rows share less. 1 is the classic process.
    discount : float, default=0.0
        In [0, 1). The number of features grows as ``log(n)`` at 0, and as ``n**discount`` above.

    Examples
    --------
    >>> from fastbayes.processes import IndianBuffet
    >>> buffet = IndianBuffet(alpha=2.0)
    >>> len(buffet.sample(10, random_state=0))
    10
    >>> buffet.expected_features(2)
    3.0
    >>> round(buffet.log_prob([[1, 0], [1, 1]]), 6)
    -3.0
    """

    alpha: float = 1.0
    concentration: float = 1.0
    discount: float = 0.0

    def __post_init__(self) -> None:
        check_positive("alpha", self.alpha, optional=False)
        check_pitman_yor(self, "concentration")
        if self.alpha > MOST_FEATURES:
            raise ValueError(f"alpha is limited to {MOST_FEATURES:,}; got {self.alpha!r}.")

    def sample(self, n: int, *, random_state: RandomState = None) -> NDArray[np.bool_]:
        """Draw a boolean matrix of ``n`` rows, with its features in order of appearance.

        Parameters
        ----------
        n : int
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray of shape (n, n_features)
        """
        _, n = sample_shape("n", n, None)
        if n * self.expected_features(n) > MOST_VALUES:
            raise ValueError(
                f"n={n:,} gives about {self.expected_features(n):,.0f} features, and the matrix "
                f"may have at most {MOST_VALUES:,} cells. Lower n, alpha or the discount."
            )
        key = stream_keys(random_state, 1)[0]
        return _loops.serve(n, self.alpha, self.concentration, self.discount, key).T

    def log_prob(self, features: ArrayLike) -> float:
        """Return the log probability of a binary matrix, up to the order of its columns.

        This is the probability of its left-ordered form. Columns of zeros are ignored.
        """
        given = np.asarray(features)
        matrix = given.astype(bool, copy=False) if given.dtype.kind in "biuf" else None
        if given.ndim != 2 or matrix is None or not (matrix is given or np.all(matrix == given)):
            raise ValueError("features must be a two-dimensional matrix of zeros and ones.")
        columns = _packed_columns(matrix)
        takers = np.bitwise_count(columns).sum(axis=1, dtype=np.int64)
        columns, takers = columns[takers > 0], takers[takers > 0]
        n, c, d = len(matrix), self.concentration, self.discount
        repeats = Counter(map(bytes, columns))
        per_dish = np.log(self.alpha) + betaln(takers - d, n - takers + c + d)
        return float(
            np.sum(per_dish - betaln(1 - d, c + d))
            - gammaln(np.add(list(repeats.values()), 1)).sum()
            - self.expected_features(n)
        )

    def expected_features(self, n: int) -> float:
        """Return the expected number of features in ``n`` rows."""
        check_count("n", n, low=0, optional=False)
        # A customer's new dishes have alpha times the chance of a new table in the restaurant.
        return self.alpha * _loops.expected_tables(n, self.concentration, self.discount)


def _packed_columns(matrix: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Return the bits of each column, in the same order for all."""
    if matrix.flags.f_contiguous or len(matrix) < 1000:
        return np.packbits(matrix.T, axis=1)
    # Packing across strides is slow, and shifting whole blocks of rows is not.
    packed = np.zeros((-(-len(matrix) // 8), matrix.shape[1]), np.uint8)
    for first in range(0, len(matrix), len(packed)):
        block = matrix[first : first + len(packed)]
        packed += packed
        packed[: len(block)] |= block
    return np.ascontiguousarray(packed.T)
