"""Checks that turn a prior's arguments into read-only float64 fields."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


class ComparedByValue:
    """Equality for frozen dataclasses whose fields may be arrays."""

    def _values(self: Any) -> tuple[Any, ...]:
        values = (getattr(self, field.name) for field in fields(self))
        return tuple((v.shape, v.tobytes()) if isinstance(v, np.ndarray) else v for v in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _store(self, **values: Any) -> None:
        for name, value in values.items():
            scalar = isinstance(value, np.ndarray) and value.ndim == 0
            object.__setattr__(self, name, float(value) if scalar else value)


def numbers(name: str, value: Any, max_ndim: int, finite: bool = True) -> NDArray[np.float64]:
    """Return a read-only copy of a number, vector or matrix."""
    kind = ("a number", "a number or a vector", "a number, a vector or a matrix")[max_ndim]
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be {kind}; got {value!r}.") from None
    if array.ndim > max_ndim or array.size == 0:
        raise ValueError(f"{name} must be {kind}; got shape {array.shape}.")
    if np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise ValueError(f"{name} must be {'finite' if finite else 'a number'}; got {value!r}.")
    array.flags.writeable = False
    return array


def positive(name: str, value: Any) -> NDArray[np.float64]:
    """Return one positive number."""
    number = numbers(name, value, 0)
    if number <= 0:
        raise ValueError(f"{name} must be positive; got {value!r}.")
    return number


def positive_definite(name: str, value: Any) -> NDArray[np.float64]:
    """Return a positive number, a positive diagonal or a positive definite matrix."""
    array = numbers(name, value, 2)
    if array.ndim == 2 and array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be square; got shape {array.shape}.")
    diagonal = np.diag(array) if array.ndim == 2 else array
    if (diagonal <= 0).any():
        raise ValueError(f"{name} must have a positive diagonal; got {value!r}.")
    if array.ndim == 2:
        correlation = array / np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
        if np.abs(correlation - correlation.T).max() > 1e-8:
            raise ValueError(f"{name} must be symmetric.")
        if np.linalg.eigvalsh(correlation)[0] <= 0:
            raise ValueError(f"{name} must be positive definite.")
    return array
