"""The base distribution, from which new atoms get their values."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def checked_base(base: Any) -> Any:
    """Return the base distribution: the standard normal for None."""
    if base is None:
        return _standard_normal()
    if not hasattr(base, "rvs") and not (hasattr(base, "sample") and hasattr(base, "icdf")):
        raise TypeError(f"base must be a scipy.stats distribution or None; got {base!r}.")
    return base


def draw_atoms(base: Any, count: int, rng: np.random.Generator) -> NDArray[Any]:
    """Return independent values along the first axis."""
    size = max(count, 2)  # SciPy's multivariate distributions drop an axis of length 1
    if hasattr(base, "rvs"):
        return np.asarray(base.rvs(size=size, random_state=rng))[:count]
    return np.asarray(base.sample(size, rng=rng))[:count]


@cache
def _standard_normal() -> Any:
    """Freezing a SciPy distribution costs more than most draws from a process."""
    from scipy import stats

    return stats.norm()
