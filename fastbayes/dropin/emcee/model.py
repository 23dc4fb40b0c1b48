"""The user's function with its arguments, names, pool and blobs."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...chains.diagnostics import Floats
from ...sampling._density import Density, as_number
from ...sampling.density import as_density

SEQUENCES = (tuple, list, np.ndarray)


class Model(NamedTuple):
    """What a move that is written in Python is given."""

    log_prob_fn: Any
    compute_log_prob_fn: Any
    map_fn: Any
    random: Any


@dataclass
class BoundFunction:
    """``f(x, *args, **kwargs)``, in a form that a pool can pickle."""

    f: Any
    args: Any = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, x: Any) -> Any:
        return self.f(x, *self.args, **self.kwargs)

    def density(self, ndim: int, vectorize: bool) -> Density:
        """Keywords are passed by position where they can be, which keeps numba compiled."""
        if not self.kwargs:
            return as_density(self.f, ndim, self.args, vectorize)
        if hasattr(self.f, "py_func"):
            call = inspect.signature(self.f.py_func).bind(None, *self.args, **self.kwargs)
            call.apply_defaults()
            if not call.kwargs:
                return as_density(self.f, ndim, call.args[1:], vectorize)
        return as_density(partial(self.f, **self.kwargs), ndim, self.args, vectorize)


def name_map(names: Any, ndim: int) -> dict[str, Any]:
    """Return each name's index, or list of indices."""
    try:
        places = dict(names) if isinstance(names, Mapping) else {n: i for i, n in enumerate(names)}
        covered = {index(place) for each in places.values() for place in np.atleast_1d(each)}
        is_valid = len(places) == len(names) and covered == set(range(ndim))
    except TypeError:
        is_valid = False
    if not is_valid:
        raise ValueError(
            f"parameter_names must cover the parameters 0 to {ndim - 1}, and repeat no name; "
            f"got {names!r}."
        )
    return places


def split_results(results: Iterable[Any]) -> tuple[Floats, list[Any]]:
    """Return the log probabilities, and each result's tuple of blobs or None."""
    values, blobs = [], []
    for result in results:
        is_sequence = (
            isinstance(result, SEQUENCES) and getattr(result, "ndim", True) and len(result)
        )
        values.append(as_number(result[0] if is_sequence else result))
        blobs.append((is_sequence and tuple(result[1:])) or None)
    return np.array(values), blobs


def packed(blobs: list[Any], dtype: Any) -> NDArray[Any]:
    """Return one row for each tuple of blobs, without axes of length 1."""
    if any(blob is None for blob in blobs):
        raise ValueError("log_prob_fn must return blobs at every point, or at none.")
    array = _stacked(blobs) if dtype is None else np.array(blobs, dtype)
    return array.reshape(len(blobs), *(size for size in array.shape[1:] if size != 1))


def _stacked(blobs: list[Any]) -> NDArray[Any]:
    with suppress(ValueError):  # of unequal shapes
        array = np.array(blobs)
        if array.dtype.kind not in "SU":  # a fixed width would cut later strings short
            return array
    with suppress(ValueError):
        return np.array(blobs, object)
    return np.array([np.fromiter(blob, object) for blob in blobs])
