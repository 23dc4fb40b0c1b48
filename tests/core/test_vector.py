"""The vector functions against mpmath, and every vector target against the one-lane build."""

import os
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastbayes.core._probes import evaluate
from fastbayes.core._target import AVAILABLE

ROOT = Path(__file__).parents[2]
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "exact", "points", "atol"),
    [
        ("exp", mpmath.exp, np.r_[RNG.uniform(-599, 709, 500), RNG.normal(size=500), 0], 0),
        ("log", mpmath.log, np.exp(np.r_[RNG.uniform(-700, 700, 500), RNG.normal(size=500), 0]), 0),
        ("log", mpmath.log, 1 + RNG.normal(0, 1e-9, 100), 0),
        ("log_gamma", mpmath.loggamma, np.exp(np.r_[RNG.normal(0, 2, 500), -200, 40, 0]), 1e-14),
    ],
)
def test_against_mpmath(name, exact, points, atol):
    with mpmath.workdps(40):
        expected = [float(exact(point)) for point in points]
    assert_allclose(evaluate(name, points), expected, rtol=8e-16, atol=atol)


def test_exp_of_the_impossible_is_zero():
    assert_array_equal(evaluate("exp", np.array([-np.inf, -1e300, -601, np.nan])), 0)


def run(target, *arguments):
    environment = os.environ | {"FASTBAYES_TARGET": target}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("targets"), {}
    for target in AVAILABLE:
        done = run(target, "-m", "tests.core.exercise", folder / target)
        assert done.stdout.strip() == target, done.stderr
        found[target] = dict(np.load(folder / f"{target}.npz"))
    return found


@pytest.mark.parametrize("target", AVAILABLE[1:])
def test_every_target_matches_one_lane(results, target):
    for name, expected in results["scalar"].items():
        assert_allclose(results[target][name], expected, rtol=1e-8, atol=1e-12, err_msg=name)


def test_an_unknown_target_is_refused():
    assert "does not run here" in run("avx9", "-c", "import fastbayes.core._target").stderr
