"""The checks that the processes share."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains.settings import check_count

MOST_VALUES = 2**31 - 1
SMALLEST = 1e-100


def check_pitman_yor(process: Any, name: str = "alpha") -> None:
    """Refuse parameters outside 0 <= discount < 1 and alpha > -discount, and make them floats."""
    alpha, discount = getattr(process, name), process.discount
    if not _is_number(discount) or not 0 <= discount < 1:
        raise ValueError(f"discount must be at least 0 and below 1; got {discount!r}.")
    if not _is_number(alpha) or not -discount < alpha < math.inf:
        lowest = f"-discount = {-discount}" if discount else "0"
        raise ValueError(f"{name} must be a finite number above {lowest}; got {alpha!r}.")
    if not SMALLEST <= alpha + discount <= 1 / SMALLEST:
        raise ValueError(
            f"{name} + discount must lie between {SMALLEST:g} and {1 / SMALLEST:g}; "
            f"got {alpha + discount!r}."
        )
    object.__setattr__(process, name, float(alpha))
    object.__setattr__(process, "discount", float(discount))


def real_array(name: str, values: ArrayLike) -> NDArray[Any]:
    """Return whole numbers as they are and others as float64, and refuse NaN and text."""
    array = np.asarray(values)
    if array.dtype.kind in "biu":
        return array
    if array.dtype.kind == "f" or (array.dtype == object and all(map(_is_number, array.flat))):
        array = array.astype(float, copy=False)
        if not np.isnan(array).any():
            return array
    raise ValueError(f"{name} must hold finite numbers only; drop the missing values.")


def sample_shape(name: str, length: Any, size: Any) -> tuple[int, int]:
    """Return the rows and columns of a sample, or refuse it."""
    check_count(name, length, low=0, optional=False)
    check_count("size", size)
    shape = int(size or 1), int(length)
    if shape[0] * max(shape[1], 1) > MOST_VALUES:
        raise ValueError(
            f"{name} and size ask for {shape[0]:,} x {shape[1]:,} values, and one call returns "
            f"at most {MOST_VALUES:,}. Draw them in several calls."
        )
    return shape


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
