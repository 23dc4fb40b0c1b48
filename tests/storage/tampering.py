"""Alters saved models under a valid checksum, uses what loads, and names each change that crashes.

    python -m tests.storage.tampering FOLDER [PATTERN [STEP]]

tries every STEP-th of the changes whose names match, and prints a count of each outcome.
"""

import copy
import ctypes
import json
import multiprocessing
import re
import resource
import signal
import sys
import warnings
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

import fastbayes as fb
from fastbayes.storage.container import PREAMBLE, read_container, write_container
from tests.storage.models import METHODS
from tests.storage.test_models import CASES, ESTIMATORS, X, fitted

CALLS = (*METHODS, "density", "coclustering", "score", "inverse_transform")
BARE_CALLS = ("sample", "summary", "coclustering", "forecast")
N_SCRAMBLED = 60
MOST_CPU_SECONDS = 2  # for one file; a wrong number may ask for any amount of work
MOST_BYTES = 6 << 30


def places(node, trail=""):
    """Yield the holder of each node, with its key and a name. Long lists give their ends."""
    match node:
        case ["object", _, attributes]:
            children = [(attributes, key, f"{trail}.{key}") for key in attributes]
        case ["list" | "tuple", items] | ["dict", _, items] | ["cells", _, _, items]:
            ends = range(len(items)) if len(items) < 4 else (0, -1)
            children = [(items, at, f"{trail}[{at}]") for at in ends]
        case _:
            children = []
    for holder, key, name in children:
        yield holder, key, name
        yield from places(holder[key], name)


def altered_arrays(array):
    altered = {"short": array[:-1], "long": np.concatenate([array] * 40), "empty": array[:0]}
    altered |= {"deeper": array[None], "first": array[0, ...]} if len(array) else {}
    if array.ndim > 1:
        altered |= {"narrow": array[..., :1], "wide": np.concatenate([array] * 40, axis=-1)}
    if array.dtype.kind in "biuf" and array.size:
        altered |= {"bytes": array.astype(np.int8), "singles": array.astype(np.float32)}
        for value in (np.nan, np.inf, -1e9, 1e9, 0) if array.dtype.kind == "f" else (-9, 9999, 0):
            altered[f"all {value}"] = np.full(array.shape, value).astype(array.dtype)
        last = altered["last huge"] = array.copy()
        last.flat[-1] = np.array(1e9).astype(array.dtype)
    return altered


def changes(node, stacks):
    """Yield a name and a node to stand in this one's place. It may need one more stack."""
    yield ("None", None) if node is not None else ("1", 1)
    match node:
        case bool():
            yield "flipped", not node
        case int() | float() | ["scalar", _, _]:
            nearby = [] if isinstance(node, list) else [node - 1, node + 1]
            yield from ((repr(value), value) for value in (0, -1, 10**4, 2**31, *nearby))
            yield "nan", ["float", "nan"]
        case ["list" | "tuple" as tag, [_, *_] as items]:
            yield from {"short": [tag, items[:-1]], "long": [tag, items * 9]}.items()
            yield from {"empty": [tag, []], "reversed": [tag, items[::-1]]}.items()
        case ["cells", kind, [size], items]:
            yield "short", ["cells", kind, [size - 1], items[:-1]]
            yield "long", ["cells", kind, [size * 9], items * 9]
        case ["array" | "transposed" as tag, stack, at] if stacks[stack][at].ndim:
            for name, array in altered_arrays(stacks[stack][at]).items():
                stacks.append([array])
                yield name, [tag, len(stacks) - 1, 0]
                stacks.pop()


def scrambled(whole, seed):
    """Change a few digits of the document, or some bytes of the data, and mend the checksum."""
    rng, (*start, size, data_size, _) = np.random.default_rng(seed), PREAMBLE.unpack_from(whole)
    body = np.frombuffer(whole, np.uint8, offset=PREAMBLE.size).copy()
    if seed % 2:
        digits = np.flatnonzero((body[:size] >= ord("0")) & (body[:size] <= ord("9")))
        body[rng.choice(digits, 2)] = rng.integers(ord("0"), ord("9") + 1, 2)
    else:
        at = size + rng.integers(data_size, size=1 + data_size // 300)
        body[at] = rng.integers(256, size=len(at))
    return PREAMBLE.pack(*start, size, data_size, zlib.crc32(body)) + body.tobytes()


def saved_models(path):
    models = [(each.__name__, each(), X) for each in ESTIMATORS]
    models += [(name, fb.FiniteMixture(2, **given), data) for name, (given, data) in CASES.items()]
    for name in ("categorical", "sparse", "frame"):
        given, data = CASES[name]
        models.append((f"{name} Markov", fb.HiddenMarkovModel(2, **given), data))
        models.append((f"{name} Bayes", fb.NaiveBayes(**({} if name == "frame" else given)), data))
    for name, model, data in models:
        fb.save(model := fitted(copy.deepcopy(model), data), path)
        yield name, path.read_bytes(), data[:20], getattr(model, "classes_", np.arange(2.0))


def trials(models, path):
    """Yield each change's name, what writes its file, and the rows and targets to try it on."""
    for name, whole, *data in models:
        path.unlink()
        path.write_bytes(whole)
        with open(path, "rb") as file:
            tree, stacks = read_container(file)
        stacks = [[stack[at, ...] for at in range(len(stack))] for stack in stacks]
        for holder, key, trail in list(places(tree)):
            original = holder[key]
            for change, holder[key] in changes(original, stacks):
                yield f"{name}{trail}: {change}", lambda f: write_container(f, tree, stacks), data  # noqa: B023
            holder[key] = original
        for seed in range(N_SCRAMBLED):
            yield f"{name}: scrambled {seed}", lambda f: f.write(scrambled(whole, seed)), data  # noqa: B023


def use(model, rows, targets):
    calls = [*((name, (rows,)) for name in CALLS), *((name, ()) for name in BARE_CALLS)]
    for name, arguments in [*calls, ("partial_fit", (rows, np.resize(targets, 20)))]:
        with suppress(Exception):
            getattr(model, name)(*arguments)


def work(chosen, path, label, counts):
    """Go on from the first trial that has not been counted."""
    if not hasattr(ctypes.CDLL(None), "__asan_init"):  # that reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    for name, write, data in islice(chosen(), sum(counts), None):
        label.value = name.encode()
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
        path.unlink()
        with open(path, "wb") as file:
            write(file)
        try:
            model = fb.load(path)
        except ValueError:
            counts[0] += 1
        else:
            use(model, *data)
            counts[1] += 1


def main(folder, pattern="", step=1):
    warnings.simplefilter("ignore")
    path, forking = Path(folder, "model.fb"), multiprocessing.get_context("fork")
    models = list(saved_models(path))
    label, counts = forking.RawArray("c", 1000), forking.RawArray("l", 4)

    def chosen():
        matching = (each for each in trials(models, path) if re.search(pattern, each[0]))
        return islice(matching, 0, None, int(step))

    while True:
        worker = forking.Process(target=work, args=(chosen, path, label, counts))
        worker.start()
        worker.join()
        if worker.exitcode == 0:
            break
        stalled = worker.exitcode == -signal.SIGPROF
        ending = "stalled" if stalled else f"ended with {worker.exitcode}"
        print(label.value.decode(), ending, file=sys.stderr if stalled else sys.stdout, flush=True)
        counts[2 if stalled else 3] += 1
    print(json.dumps(dict(zip(("refused", "used", "stalled", "crashed"), counts, strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
