"""Alters one value of a saved model at a time, under a valid checksum, and uses what loads.

It runs as a process of its own, and prints each change first, so a crash names its cause.
"""

import contextlib
import copy
import os
import re
import sys
import warnings

import numpy as np

import fastbayes as fb
from fastbayes.storage.container import read_container, write_container
from tests.storage.models import METHODS
from tests.storage.test_models import CASES, ESTIMATORS, X, fitted

CALLS = (*METHODS, "density", "coclustering")
BARE_CALLS = ("sample", "summary", "coclustering", "forecast")


def places(node, trail=""):
    """Yield each holder of a number or an array, with its key. Long lists give their ends."""
    keys = list(node) if isinstance(node, dict) else range(len(node))
    if isinstance(node, list) and len(node) > 4:
        keys = [0, len(node) - 1]
    for key in keys:
        child, here = node[key], f"{trail}.{key}" if isinstance(key, str) else trail
        if isinstance(child, int | float) or (
            isinstance(child, list) and child[:1] in (["array"], ["transposed"])
        ):
            yield node, key, here
        elif isinstance(child, list | dict):
            yield from places(child, here)


def changes(node, stacks):
    if not isinstance(node, list):
        yield from ((repr(value), value) for value in (0, -1, node + 1, 10**4))
        return
    array = stacks[node[1]][node[2]]
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        return
    altered = {"short": array[:-1], "long": np.concatenate([array] * 40), "empty": array[:0]}
    if array.ndim > 1:
        altered |= {"narrow": array[..., :1], "wide": np.concatenate([array] * 40, axis=-1)}
    for value in (np.nan, -1e9, 1e9, 0) if array.dtype.kind == "f" else (-3000, 3000, 0):
        altered[f"all {value}"] = np.full(array.shape, value).astype(array.dtype)
    for name, each in altered.items():
        stacks.append([each])
        yield name, [node[0], len(stacks) - 1, 0]
        stacks.pop()


def use(path, data):
    model = fb.load(path)
    for name, arguments in [*((n, (data,)) for n in CALLS), *((n, ()) for n in BARE_CALLS)]:
        with contextlib.suppress(Exception):
            getattr(model, name)(*arguments)


def trials(path):
    models = [(each.__name__, each(), X) for each in ESTIMATORS]
    models += [(name, fb.FiniteMixture(2, **given), data) for name, (given, data) in CASES.items()]
    for name, model, data in models:
        fb.save(fitted(copy.deepcopy(model), data), path)
        with open(path, "rb") as file:
            tree, stacks = read_container(file)
        stacks = [[stack[at, ...] for at in range(len(stack))] for stack in stacks]
        for holder, key, trail in list(places(tree)):
            original = holder[key]
            for change, holder[key] in changes(original, stacks):
                yield f"{name}{trail}: {change}", tree, stacks, data[:20]
            holder[key] = original


def main(path, pattern):
    warnings.simplefilter("ignore")
    for label, tree, stacks, data in trials(path):
        if re.search(pattern, label):
            os.remove(path)
            with open(path, "wb") as file:
                write_container(file, tree, stacks)
            print(label, flush=True)
            with contextlib.suppress(ValueError):
                use(path, data)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
