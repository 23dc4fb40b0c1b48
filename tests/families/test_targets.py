"""Every vector target against the one-lane build."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbayes.core._target import AVAILABLE
from fastbayes.families import _records as records
from fastbayes.rows._source import Rows
from tests.families.oracle import CASES, GIVEN_SHARED


def results():
    found = []
    for make in (CASES | GIVEN_SHARED).values():
        case = make(45, 19, 1)
        stats = records.statistics(case.kernel, case.rows, np.arange(45) % 11, 11)
        drawn = records.draw_parameters(case.kernel, stats, key=1)
        found.append(records.log_marginals(case.kernel, stats, drawn))
        for lines, predictive in [(drawn, False), (records.predictives(case.kernel, stats), True)]:
            found.append(records.scores(case.kernel, case.rows, lines, predictive))
        if case.kernel.collapsible:
            found.append(records.member_scores(case.kernel, case.rows))
            found.append(
                records.scores(case.kernel, case.rows, records.seats(case.kernel, stats), True)
            )
    kernel, rng = CASES["wishart"](45, 19, 1).kernel, np.random.default_rng(0)
    x = np.where(rng.random((45, 19)) < 0.2, np.nan, rng.normal(size=(45, 19))).astype(np.float32)
    prior = records.predictives(kernel, np.zeros((3, kernel.stats_size)))
    found += [records.scores(kernel, Rows(tuple(x.T)), prior, True), Rows(tuple(x.T)).survey()]
    return np.concatenate([values.ravel() for values in found])


@pytest.mark.slow
def test_the_targets_agree(tmp_path):
    script = f"import sys, {__name__} as module; module.results().tofile(sys.argv[1])"
    for target in AVAILABLE:
        subprocess.run(
            [sys.executable, "-c", script, tmp_path / target],
            env=os.environ | {"FASTBAYES_TARGET": target},
            cwd=Path(__file__).parents[2],
            check=True,
        )
        assert_allclose(np.fromfile(tmp_path / target), results(), rtol=1e-9, atol=1e-9)
