"""A ``numba.njit`` density and its arguments, behind a C function.

The arguments are laid out in memory as numba lays out a tuple, so one compiled entry point serves
every data set of the same types, and nothing is copied. The entry point turns an exception into
NaN; calling the function again from Python then raises the original.
"""

import ctypes
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NoReturn

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, is_jitted
from scipy import LowLevelCallable

from ..chains.diagnostics import Floats
from ._density import CompiledDensity, Density, PythonDensity

POINT = types.float64[::1]
ENTRY = types.float64(types.intc, types.CPointer(types.float64), types.voidptr)


def jitted_density(function: Any, n_dims: int, args: tuple[Any, ...]) -> Density:
    """Arguments other than arrays, numbers and tuples of them go through Python."""
    plain = all(
        isinstance(leaf, np.ndarray | np.number | np.bool | int | float) for leaf in _leaves(args)
    )
    entry = _entry_point(function, numba.typeof(args)) if plain and is_jitted(function) else None
    if entry is None:
        return PythonDensity(function, n_dims, args)
    return JittedDensity(function, entry, n_dims, args)


class JittedDensity(CompiledDensity):
    def __init__(self, function: Any, entry: Any, n_dims: int, args: tuple[Any, ...]) -> None:
        self.entry, self.args = entry, args
        self.through_python = PythonDensity(function, n_dims, args)
        layout, values = _native(args)
        self.memory = np.array(values, layout)
        address = ctypes.c_void_p(self.memory.ctypes.data)
        super().__init__(LowLevelCallable(entry.ctypes, address), n_dims)

    def refuse(self, point: Floats, value: float) -> NoReturn:
        self.through_python(point[None])
        Density.refuse(self, point, value)

    def suits_threads(self, points: Floats) -> bool:
        """Not if it writes to an argument, or runs on numba's default thread pool."""
        states = set()
        for point in points[:1], points[:1] * (1 + 1e-6) + 1e-6:
            self(point, False)
            arrays = [leaf for leaf in _leaves(self.args) if isinstance(leaf, np.ndarray)]
            states.add(tuple(zlib.crc32(x.ravel("K").data) for x in arrays if x.flags.writeable))
        try:
            pool = numba.threading_layer()
        except ValueError:  # no parallel function has run
            pool = None
        return len(states) == 1 and pool != "workqueue"


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _native(value: Any) -> tuple[np.dtype[Any], Any]:
    """The C layout and contents of a value. An array has no owner, so no count of references."""
    if isinstance(value, np.ndarray):
        words = (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        return np.dtype((np.intp, (len(words),))), words
    if isinstance(value, tuple):
        parts = [_native(item) for item in value]
        fields = [(f"item{place}", layout) for place, (layout, _) in enumerate(parts)]
        return np.dtype(fields, align=True), tuple(contents for _, contents in parts)
    return np.asarray(value).dtype, value


@lru_cache(maxsize=64)
def _entry_point(function: Any, argument_types: Any) -> Any:
    """None if the function does not take a point and these arguments to a real number."""
    try:
        signature = function.typingctx.resolve_function_type(
            numba.typeof(function), (POINT, *argument_types), {}
        )
    except (numba.TypingError, TypeError):
        return None
    if signature is None or not isinstance(signature.return_type, types.Float | types.Integer):
        return None

    def load(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            model = context.data_model_manager[argument_types]
            pointer = builder.bitcast(values[0], model.get_data_type().as_pointer())
            return model.load_from_data_pointer(builder, pointer)

        return argument_types(address), generate

    load_arguments: Any = intrinsic(load)

    def entry(n_dims: int, point: Any, address: Any) -> float:
        arguments = (numba.carray(point, n_dims),) + load_arguments(address)  # noqa: RUF005
        try:
            return function(*arguments)
        except Exception:
            return np.nan

    return numba.cfunc(ENTRY)(entry)
