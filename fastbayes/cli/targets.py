"""The files that a command will write, checked before any work is done."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import BinaryIO

from ..storage.atomic import check_target, replacing

STANDARD_OUTPUT = ("-", "/dev/stdout")
NOT_TEXT = (".parquet", ".npy", ".npz", ".xlsx", ".gz", ".json")


def check_targets(inputs: dict[str, str], targets: dict[str, str | None]) -> None:
    """Both dicts go from an argument's name to its path."""
    output = targets.get("--output")
    if output and output.lower().endswith(NOT_TEXT):
        raise ValueError(f"--output is CSV or TSV, so it cannot be named {output}.")
    files = {option: path for option, path in targets.items() if path is not None}
    if output and _is_stream(output):
        del files["--output"]
    for (first, one), (second, other) in combinations([*inputs.items(), *files.items()], 2):
        if second in files and _same_file(one, other):
            raise ValueError(f"{second} would overwrite {first}: {other}. Choose another name.")
    for path in files.values():
        check_target(path)


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """A file takes its name only once it is whole."""
    if path in STANDARD_OUTPUT:
        yield sys.stdout.buffer
    elif _is_stream(path):
        with open(path, "wb") as stream:
            yield stream
    else:
        with replacing(path) as draft, open(draft, "wb") as file:
            yield file


def _is_stream(path: str) -> bool:
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return path in STANDARD_OUTPUT or special


def _same_file(one: str, other: str) -> bool:
    if os.path.exists(one) and os.path.exists(other):
        return os.path.samefile(one, other)
    return os.path.realpath(one) == os.path.realpath(other)
