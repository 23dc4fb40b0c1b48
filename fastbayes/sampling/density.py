"""From whatever a user calls a log density to a `Density`."""

import sys
from collections.abc import Iterable
from typing import Any

from ._density import CompiledDensity, Density, PythonDensity, UnraisableHook, VectorizedDensity

SIGNATURE = "double (int, double *, void *)"


def as_density(
    function: Any, n_dims: int, args: Iterable[Any] = (), vectorize: bool = False
) -> Density:
    """Wrap plain Python, a ``numba.njit`` function, a ``LowLevelCallable`` or a `Density`.

    Examples
    --------
    >>> as_density(lambda x, scale: -abs(x).sum() / scale, 2, args=(2.0,))([[1, 1], [0, 4]])
    array([-1., -2.])
    """
    args = tuple(args)
    library = type(function).__module__.partition(".")[0]
    is_cfunc = library == "numba" and hasattr(function, "ctypes")
    is_low_level = isinstance(function, tuple) and hasattr(function, "user_data")
    if is_cfunc or is_low_level or isinstance(function, Density):
        if args or vectorize:
            raise ValueError(
                "args and vectorize do not apply to a C function; give it its data as user_data."
            )
        return _checked(function, n_dims) if isinstance(function, Density) else _c(function, n_dims)
    if not callable(function):
        raise TypeError(f"The log density must be a function; got {function!r}.")
    if vectorize:
        return VectorizedDensity(function, n_dims, args)
    if library == "numba":
        from .jitted import jitted_density

        return jitted_density(function, n_dims, args)
    return PythonDensity(function, n_dims, args)


def _checked(density: Density, n_dims: int) -> Density:
    if density.n_dims != n_dims:
        raise ValueError(f"The density has {density.n_dims} parameters, but start has {n_dims}.")
    return density


def _c(given: Any, n_dims: int) -> Density:
    from scipy import LowLevelCallable

    function = given if isinstance(given, LowLevelCallable) else LowLevelCallable(given.ctypes)
    # ctypes calls a C int "long" where the two are the same size.
    accepted = (SIGNATURE, SIGNATURE.replace("int", "long" if sys.platform == "win32" else "int"))
    if function.signature.replace("double const", "double") not in accepted:
        raise TypeError(
            f"A LowLevelCallable must have the signature {SIGNATURE!r}; got {function.signature!r}."
        )
    if not isinstance(sys.unraisablehook, UnraisableHook):
        sys.unraisablehook = UnraisableHook(sys.unraisablehook)
    return CompiledDensity(function, n_dims)
