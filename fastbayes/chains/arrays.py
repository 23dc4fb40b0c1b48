"""A user's numbers as a float64 array, or an error that names them."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def real_array(name: str, value: Any) -> NDArray[np.float64]:
    """It may be the user's own array. A long double past the range of float64 becomes infinite."""
    try:
        array = np.asarray(value)
        if array.dtype == float and array.flags.aligned:
            return array
        if array.dtype.kind in "biufO" and value is not None:
            with np.errstate(over="ignore"):
                return np.require(array, float, "A")
    except (TypeError, ValueError, OverflowError):
        pass
    raise TypeError(
        f"{name} must be a real number, or an array of them; got {reprlib.repr(value)}."
    )
