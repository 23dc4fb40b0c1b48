"""Timing, result rows, real data and R, for the side-by-side runs."""

import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np


class MissingPeer(Exception):
    """A peer or a data set is not on this machine."""


@dataclass(frozen=True)
class Row:
    """One comparison. A unit that ends in "/s" is a rate; any other is a cost."""

    case: str
    peer: str
    ours: float
    theirs: float
    unit: str = "s"
    note: str = ""

    def __str__(self):
        ratio = self.ours / self.theirs if self.unit.endswith("/s") else self.theirs / self.ours
        return (
            f"{self.case:<34} {self.ours:>10.4g} {self.unit:<7}"
            f"{self.peer:>26} {self.theirs:>10.4g} {ratio:>8.2f}x  {self.note}"
        )


def timed(call):
    """Return the seconds that a call takes, and its result."""
    before = time.perf_counter()
    result = call()
    return time.perf_counter() - before, result


def best_time(call, repeats=3):
    return min(timed(call)[0] for _ in range(repeats))


def shared_file(name):
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.exists():
        raise MissingPeer(f"{name} is not in ../shared/data")
    return path


def run_r(script, packages, **matrices):
    """Run R code with the matrices defined, and return the numbers on its last line of output."""
    if shutil.which("Rscript") is None:
        raise MissingPeer("R is not installed")
    lines = [f"if (!suppressMessages(require({name}))) quit(status=77)" for name in packages]
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in matrices.items():
            np.asarray(matrix, dtype=float).tofile(Path(folder, name))
            values = f'readBin("{name}", "double", {np.size(matrix)})'
            lines.append(f"{name} <- matrix({values}, nrow={len(matrix)}, byrow=TRUE)")
        Path(folder, "run.R").write_text("\n".join([*lines, script]))
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode == 77:
        raise MissingPeer(f"R lacks one of {', '.join(packages)}")
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [float(word) for word in done.stdout.strip().splitlines()[-1].split()]
