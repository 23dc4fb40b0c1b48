"""From Python values to a JSON tree and stacks of arrays.

None, booleans, integers, finite floats and strings stand for themselves. Any other node is a list
that starts with a tag:

    ["array", stack, position]      ["transposed", stack, position] for Fortran order
    ["scalar", stack, position]     a NumPy scalar
    ["float", "inf"]
    ["list", [node, ...]]           and likewise "tuple", "set" and "frozenset"
    ["dict", [key, ...], [node, ...]]
    ["cells", dtype, shape, [node, ...]]        an array of Python objects
    ["object", name, {attribute: node}]         an instance of a class in classes.py
    [tag, node, ...]                            a value from foreign.py
    ["again", n]                    the nth value completed so far, not counting those that stand
                                    for themselves, floats, scalars, plain arrays and repeats
"""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classes import Stored, name_of
from .foreign import take_apart

AS_THEY_ARE = frozenset({type(None), bool, int, str})


class _Refused(Exception):
    def __init__(self, value: Any) -> None:
        self.value, self.trail = value, ""


def encode(value: Any, label: str) -> tuple[Any, list[list[NDArray[Any]]]]:
    """``label`` names the value where a part of it is refused."""
    encoder = _Encoder()
    try:
        return encoder.node(value), encoder.stacks
    except _Refused as refused:
        kind = type(refused.value)
        raise TypeError(
            f"{label}{refused.trail} cannot be saved: it is a {kind.__module__}.{kind.__qualname__}"
            ". A file holds plain values, arrays, SciPy's named distributions and fastbayes's own "
            "models, and never code."
        ) from None
    except RecursionError:
        raise TypeError(f"{label} cannot be saved: it contains itself.") from None


class _Encoder:
    def __init__(self) -> None:
        self.stacks: list[list[NDArray[Any]]] = []
        self.stack_numbers: dict[tuple[Any, ...], int] = {}
        self.seen: dict[int, list[Any]] = {}
        self.alive: list[Any] = []  # an id may be reused once its value is freed
        self.n_completed = 0

    def node(self, value: Any) -> Any:
        kind: Any = type(value)
        if kind in AS_THEY_ARE:
            return value
        if kind is float:
            return value if math.isfinite(value) else ["float", str(value)]
        if (repeat := self.seen.get(id(value))) is not None:
            return repeat
        self.alive.append(value)
        if (kind is np.ndarray or kind is np.memmap) and not value.dtype.hasobject:
            node = self.seen[id(value)] = self.array(value)
            return node
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return ["scalar", *self.array(np.array(value))[1:]]
        if isinstance(value, str):
            return str.__str__(value)
        if _is_series(kind):
            return self.node(value.to_numpy())
        node = self.compound(kind, value)
        self.seen[id(value)] = ["again", self.n_completed]
        self.n_completed += 1
        return node

    def array(self, array: NDArray[Any]) -> list[Any]:
        tag = "array"
        if array.ndim > 1 and array.flags.fnc:
            tag, array = "transposed", array.T
        number = self.stack_numbers.setdefault((array.dtype, array.shape), len(self.stacks))
        if number == len(self.stacks):
            self.stacks.append([])
        stack = self.stacks[number]
        stack.append(array)
        return [tag, number, len(stack) - 1]

    def compound(self, kind: Any, value: Any) -> list[Any]:
        if kind is Stored:
            return self.object(value.name, value.attributes)
        if (known := _known(kind)) is not None:
            return self.object(known[0], known[1](value))
        if kind in (list, tuple, set, frozenset):
            return [kind.__name__, self.nodes(enumerate(value), "[{}]")]
        if isinstance(value, dict | MappingProxyType):
            keys = self.nodes(enumerate(value), " (key {})")
            return ["dict", keys, self.nodes(value.items(), "[{!r}]")]
        if kind is np.ndarray and value.dtype.kind in "OT":
            cells = self.nodes(enumerate(value.flat), ".flat[{}]")
            return ["cells", value.dtype.kind, value.shape, cells]
        if (parts := take_apart(value)) is not None:
            return [parts[0], *self.nodes(enumerate(parts[1:]), "")]
        raise _Refused(value)

    def object(self, name: str, state: dict[str, Any]) -> list[Any]:
        return ["object", name, dict(zip(state, self.nodes(state.items(), ".{}"), strict=True))]

    def nodes(self, items: Iterable[tuple[Any, Any]], step: str) -> list[Any]:
        node, nodes = self.node, []
        for key, value in items:
            try:
                nodes.append(node(value))
            except _Refused as refused:
                refused.trail = step.format(key) + refused.trail
                raise
        return nodes


@cache
def _is_series(kind: type) -> bool:
    libraries = (sys.modules.get(name) for name in ("pandas", "polars"))
    return any(issubclass(kind, library.Series) for library in libraries if library)


@cache
def _known(kind: Any) -> tuple[str, Callable[[Any], dict[str, Any]]] | None:
    """Return a class's name in files, and what reads an instance's state."""
    if (name := name_of(kind)) is None:
        return None
    if dataclasses.is_dataclass(kind) and kind.__getstate__ is object.__getstate__:
        names = [field.name for field in dataclasses.fields(kind) if field.init]
        return name, lambda value: {key: getattr(value, key) for key in names}
    cached = {key for key in dir(kind) if isinstance(getattr(kind, key, None), cached_property)}
    return name, lambda value: {
        key: each for key, each in (value.__getstate__() or {}).items() if key not in cached
    }
