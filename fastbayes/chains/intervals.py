"""Credible intervals from draws."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


def check_level(level: Any) -> None:
    """Refuse anything but a probability strictly between 0 and 1."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


def equal_tails(draws: NDArray[Any], level: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the credible interval of each entry over the first axis, where it is not NaN."""
    check_level(level)
    ordered, ends = np.sort(draws, axis=0), []
    last = np.count_nonzero(draws == draws, axis=0, keepdims=True) - 1
    for tail in (1 - level) / 2, (1 + level) / 2:
        place = tail * last
        below, above = (
            np.take_along_axis(ordered, whole(place).astype(int), 0)
            for whole in (np.floor, np.ceil)
        )
        ends.append((below + place % 1 * (above - below))[0])
    return ends[0], ends[1]
