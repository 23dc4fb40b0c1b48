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
        check_pitman_yor(self.concentration, self.discount, "concentration")

    def sample(self, n: int, *, random_state: RandomState = None) -> NDArray[np.bool_]:
        """Draw a boolean matrix of ``n`` rows, with its features in order of appearance."""
        _, n = sample_shape("n", n, None)
        if n * self.expected_features(n) > MOST_VALUES:
            raise ValueError(
                f"n={n:,} gives about {self.expected_features(n):,.0f} features, and the matrix "
                f"may have at most {MOST_VALUES:,} cells. Lower n, alpha or the discount."
            )
        rng = np.random.default_rng(stream_keys(random_state, 1))
        c, d, earlier = self.concentration, self.discount, np.arange(n)
        decay = (earlier + c + d) / (earlier + c + 1)
        firsts = np.repeat(earlier, rng.poisson(self.alpha * np.cumprod(decay) / decay))
        # Each dish is a Polya urn, so given its limiting share the later rows are independent.
        shares = rng.beta(1 - d, firsts + c + d)
        features = np.zeros((n, firsts.size), bool)
        features[firsts, np.arange(firsts.size)] = True
        for dish, n_takers in enumerate(rng.binomial(n - 1 - firsts, shares)):
            later = firsts[dish] + 1
            features[later + rng.choice(n - later, n_takers, False, shuffle=False), dish] = True
        return features

    def log_prob(self, features: ArrayLike) -> float:
        """Return the log probability of a binary matrix, up to the order of its columns.

        This is the probability of its left-ordered form. Columns of zeros are ignored.
        """
        matrix = np.asarray(features)
        if matrix.ndim != 2 or not np.isin(matrix, (0, 1)).all():
            raise ValueError("features must be a two-dimensional matrix of zeros and ones.")
        columns = matrix.astype(bool).T
        columns = columns[columns.any(axis=1)]
        n, c, d, takers = len(matrix), self.concentration, self.discount, columns.sum(axis=1)
        repeats = Counter(column.tobytes() for column in np.packbits(columns, axis=1))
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
