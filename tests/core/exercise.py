"""Saves what the kernels compute under the active vector target."""

import sys

import numpy as np

from fastbayes.core._probes import evaluate
from fastbayes.core._target import ACTIVE
from fastbayes.families import _records as records
from fastbayes.mixture._sweeper import Sweeper
from fastbayes.mixture._weights import WeightPrior
from tests.families.oracle import CASES
from tests.mixture.test_moves import configure


def exercise():
    points = np.linspace(-590, 700, 5000)
    yield "exp", evaluate("exp", points) / np.exp(points)
    yield "log", evaluate("log", np.exp(points))
    for name, make in CASES.items():
        for d in (1, 2, 3, 4, 7, 9, 18, 33):
            case = make(75, d, d)
            kernel, rows = case.kernel, case.rows
            stats = records.statistics(kernel, rows, np.arange(75) % 3, 3)
            drawn = records.draw_parameters(kernel, stats, key=1)
            yield f"{name} {d} scores", records.scores(kernel, rows, drawn, False)
            yield f"{name} {d} marginals", records.log_marginals(kernel, stats, drawn)
            predictives = records.predictives(kernel, stats)
            yield f"{name} {d} predictives", records.scores(kernel, rows, predictives, True)
    for move in ("collapsed+", "sliced+", "screened+"):
        case = CASES["wishart"](300, 3, 0)
        sweeper = Sweeper(case.kernel, case.rows, WeightPrior(), key=0)
        configure(sweeper, move)
        yield move, sweeper.trace(10, case.rows).view(float)
        yield f"{move} labels", sweeper.data.array


if __name__ == "__main__":
    np.savez(sys.argv[1], **dict(exercise()))
    print(ACTIVE)
