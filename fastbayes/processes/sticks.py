"""Stick-breaking weights.

w_k = v_k (1 - v_1) ... (1 - v_{k-1}), with v_k ~ Beta(1 - discount, alpha + k discount).
"""

import bisect
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..chains.settings import check_count, check_positive
from ..core.seeding import RandomState, stream_keys
from . import _loops
from .arguments import check_pitman_yor, sample_shape

LONGEST_TRUNCATION = 2**62


@dataclass(frozen=True)
class StickBreaking:
    """The weights of a Dirichlet or Pitman-Yor process, in size-biased order.

    Parameters
    ----------
    alpha : float, default=1.0
        The concentration, above ``-discount``. Larger values spread the weight more thinly.
    discount : float, default=0.0
        In [0, 1). The weights fall off geometrically at 0, and as a power law above.

    Examples
    --------
    >>> from fastbayes.processes import StickBreaking
    >>> sticks = StickBreaking(alpha=1.0)
    >>> sticks.expected_weights(3)
    array([0.5  , 0.25 , 0.125])
    >>> sticks.truncation(1e-6)
    20
    """

    alpha: float = 1.0
    discount: float = 0.0

    def __post_init__(self) -> None:
        check_pitman_yor(self)

    def sample(
        self, n_sticks: int, size: int | None = None, *, random_state: RandomState = None
    ) -> NDArray[np.float64]:
        """Draw the first ``n_sticks`` weights. What they lack of 1 belongs to the later ones.

        Parameters
        ----------
        n_sticks : int
        size : int, optional
            How many independent sets of weights to draw.
        random_state : int, Generator or RandomState, optional

        Returns
        -------
        ndarray of shape (n_sticks,) or (size, n_sticks)
        """
        weights = np.zeros(sample_shape("n_sticks", n_sticks, size))
        key = stream_keys(random_state, 1)[0]
        _loops.break_sticks(weights, self.alpha, self.discount, 0.0, key)
        return weights[0] if size is None else weights

    def expected_weights(self, n_sticks: int) -> NDArray[np.float64]:
        """Return the means of the first ``n_sticks`` weights."""
        _, length = sample_shape("n_sticks", n_sticks, None)
        kept = self.alpha + self.discount * np.arange(1, length + 1)
        total = kept + (1 - self.discount)
        return np.cumprod(kept / total) * (1 - self.discount) / kept

    def truncation(self, error: float, n: int = 1) -> int:
        """Return the fewest sticks whose expected leftover weight is at most ``error / n``.

        With that many, ``n`` observations all fall on the kept sticks with probability at least
        ``1 - error``, so truncating moves their law by at most ``error`` in total variation.

        Parameters
        ----------
        error : float
        n : int, default=1

        Returns
        -------
        int
        """
        check_positive("error", error, optional=False)
        check_count("n", n, optional=False)
        log_goal = math.log(error) - math.log(n)

        def suffices(n_sticks: int) -> bool:
            return _loops.log_expected_rest(n_sticks, self.alpha, self.discount) <= log_goal

        if not suffices(LONGEST_TRUNCATION):
            raise ValueError(
                f"error={error!r} needs more than {LONGEST_TRUNCATION:.1e} sticks at this alpha "
                "and discount. ChineseRestaurant and PolyaUrn sample without truncation."
            )
        return bisect.bisect_left(range(LONGEST_TRUNCATION), True, lo=1, key=suffices)
