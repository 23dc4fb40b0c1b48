"""From a JSON tree and stacks of arrays back to Python values. encoding.py lists the nodes."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classes import PLACES, Stored, class_named
from .container import Unreadable, damaged
from .foreign import BUILDERS

COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def decode(tree: Any, stacks: list[NDArray[Any]], unbuilt: bool = False) -> Any:
    """With ``unbuilt``, an outermost object comes back as `Stored`."""
    try:
        match tree:
            case ["object", name, attributes] if unbuilt:
                return Stored(name, _Decoder(stacks).attributes(attributes))
        return _Decoder(stacks).value(tree)
    except (Unreadable, ImportError):
        raise
    except Exception as error:  # constructors refuse a wrong argument each in their own way
        raise damaged(f"a value in it cannot be rebuilt ({error!r})") from error


def build(stored: Stored) -> Any:
    return _maker(stored.name)(stored.attributes)


class _Decoder:
    def __init__(self, stacks: list[NDArray[Any]]) -> None:
        self.stacks = stacks
        self.arrays: dict[tuple[int, int], NDArray[Any]] = {}
        self.completed: list[Any] = []

    def value(self, node: Any) -> Any:
        if type(node) is not list:
            return node
        tag = node[0]
        if tag == "array" or tag == "transposed":
            place = node[1], node[2]
            if (array := self.arrays.get(place)) is None:
                array = self.stacks[node[1]][node[2], ...]
                array = self.arrays[place] = array if tag == "array" else array.T
            return array
        if tag == "again":
            return self.completed[node[1]]
        if tag == "scalar":
            return self.stacks[node[1]][node[2]]
        if tag == "float":
            return float(node[1])
        value = self.compound(tag, node)
        self.completed.append(value)
        return value

    def attributes(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {key: self.value(node) for key, node in nodes.items()}

    def compound(self, tag: str, node: list[Any]) -> Any:
        value = self.value
        if tag == "object":
            return _maker(node[1])(self.attributes(node[2]))
        if tag in COLLECTIONS:
            return COLLECTIONS[tag](map(value, node[1]))
        if tag == "dict":
            return dict(zip(list(map(value, node[1])), map(value, node[2]), strict=True))
        if tag == "cells":
            cells = np.fromiter(map(value, node[3]), object, len(node[3])).reshape(node[2])
            return cells.astype("T") if node[1] == "T" else cells
        if tag not in BUILDERS:
            raise _unknown(tag)
        return BUILDERS[tag](*map(value, node[1:]))


@cache
def _maker(name: str) -> Callable[[dict[str, Any]], Any]:
    """A dataclass is built by its constructor, which checks the fields.

    A checksum shows that a file is as it was written, not that fastbayes wrote it. So a class whose
    checks are too slow for its constructor has them in a method ``check_loaded``.
    """
    if name not in PLACES:
        raise _unknown(name)
    kind: Any = class_named(name)
    by_fields = dataclasses.is_dataclass(kind) and kind.__getstate__ is object.__getstate__

    def make(state: dict[str, Any]) -> Any:
        if by_fields:
            instance = kind(**state)
        else:
            instance = kind() if hasattr(kind, "get_params") else object.__new__(kind)
            getattr(instance, "__setstate__", vars(instance).update)(state)
        if hasattr(kind, "check_loaded"):
            instance.check_loaded()
        return instance

    return make


def _unknown(name: str) -> Unreadable:
    return Unreadable(
        f"holds a {name!r:.80}, which this version of fastbayes does not know. If a newer version "
        "wrote it, upgrade fastbayes."
    )
