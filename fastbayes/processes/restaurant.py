"""The Chinese restaurant process.

After n customers at K tables, the next joins table k with probability
(n_k - discount) / (n + alpha), and opens a table with probability
(alpha + K discount) / (n + alpha).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains.settings import check_count
from ..core.seeding import RandomState, stream_keys
from . import _loops
from .arguments import check_pitman_yor, sample_shape

MOST_STEPS = 2e11


@dataclass(frozen=True)
class ChineseRestaurant:
    """The distribution over partitions of the Dirichlet and Pitman-Yor processes.

    Parameters
    ----------
    alpha : float, default=1.0
        The concentration, above ``-discount``. Larger values open more tables.
    discount : float, default=0.0
        In [0, 1). The number of tables grows as ``log(n)`` at 0, and as ``n**discount`` above.

    Examples
    --------
    >>> from fastbayes.processes import ChineseRestaurant
    >>> restaurant = ChineseRestaurant(alpha=1.0)
    >>> restaurant.sample(8, random_state=0).shape
    (8,)
    >>> restaurant.tables_distribution(3).round(3)
    array([0.   , 0.333, 0.5  , 0.167])
    """

    alpha: float = 1.0
    discount: float = 0.0

    def __post_init__(self) -> None:
        check_pitman_yor(self)

    def sample(
        self, n: int, size: int | None = None, *, random_state: RandomState = None
    ) -> NDArray[np.int32]:
        """Seat ``n`` customers, and return their tables, numbered from 0 as they open.

        Parameters
        ----------
        n : int
        size : int, optional
            How many independent seatings to draw.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray of shape (n,) or (size, n)
        """
        labels = np.empty(sample_shape("n", n, size), np.int32)
        _loops.seat(labels, self.alpha, self.discount, stream_keys(random_state, 1)[0])
        return labels[0] if size is None else labels

    def log_prob(self, labels: ArrayLike) -> float:
        """Return the log probability of a partition. Labels are names: only their ties count."""
        return _loops.log_partition_probability(_table_sizes(labels), self.alpha, self.discount)

    def seating_probabilities(self, labels: ArrayLike) -> NDArray[np.float64]:
        """Return the next customer's chance of each table, by sorted label, then of a new one."""
        sizes = _table_sizes(labels)
        if sizes.size == 0:
            return np.ones(1)
        opening = self.alpha + self.discount * sizes.size
        return np.append(sizes - self.discount, opening) / (self.alpha + sizes.sum())

    def expected_tables(self, n: int) -> float:
        """Return the expected number of tables after ``n`` customers."""
        check_count("n", n, low=0, optional=False)
        return _loops.expected_tables(n, self.alpha, self.discount)

    def tables_distribution(self, n: int) -> NDArray[np.float64]:
        """Return the probabilities of 0, 1, ..., ``n`` tables after ``n`` customers.

        Probabilities below about 1e-280 are not resolved.
        """
        mean = self.expected_tables(n)
        band = 30 * mean if self.discount else 75 * mean**0.5
        if n * min(n / 2, band + 200) > MOST_STEPS:
            raise ValueError(
                f"n={n:,} needs more than {MOST_STEPS:.0e} steps for the exact distribution. "
                "Use expected_tables, or count the tables of sampled seatings."
            )
        return _loops.tables_distribution(n, self.alpha, self.discount)


def _table_sizes(labels: ArrayLike) -> NDArray[np.int64]:
    names = np.asarray(labels)
    if names.ndim != 1:
        raise ValueError(f"labels must hold one label per customer; got shape {names.shape}.")
    if np.any(names != names):
        raise ValueError("labels holds NaN; every customer needs a table.")
    return np.unique(names, return_counts=True)[1].astype(np.int64)
