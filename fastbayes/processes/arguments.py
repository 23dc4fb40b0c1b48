"""The checks that the processes share."""

import math
from numbers import Real
from typing import Any

from ..chains.settings import check_count

MOST_VALUES = 2**31 - 1


def check_pitman_yor(alpha: Any, discount: Any, name: str = "alpha") -> None:
    """Refuse parameters outside 0 <= discount < 1 and alpha > -discount."""
    if not _is_number(discount) or not 0 <= discount < 1:
        raise ValueError(f"discount must be at least 0 and below 1; got {discount!r}.")
    if not _is_number(alpha) or not -discount < alpha < math.inf:
        lowest = f"-discount = {-discount}" if discount else "0"
        raise ValueError(f"{name} must be a finite number above {lowest}; got {alpha!r}.")


def sample_shape(name: str, length: Any, size: Any) -> tuple[int, int]:
    """Return the rows and columns of a sample, or refuse it."""
    check_count(name, length, low=0, optional=False)
    check_count("size", size)
    shape = int(size or 1), int(length)
    if math.prod(shape) > MOST_VALUES:
        raise ValueError(
            f"{name} and size ask for {math.prod(shape):,} values, and one call returns at most "
            f"{MOST_VALUES:,}. Draw them in several calls."
        )
    return shape


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
