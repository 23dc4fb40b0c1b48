import math
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import fastbayes as fb
from fastbayes.sampling._metropolis import Independence
from fastbayes.sampling._student import StudentMixture
from fastbayes.sampling._walkers import Walkers
from fastbayes.sampling._warp import TERM, Warp
from fastbayes.sampling.density import as_density
from tests.sampling.targets import assert_mean, standard_normal

METHODS = ["auto", "metropolis", "gibbs", "ensemble", "tempering"]
pytestmark = pytest.mark.filterwarnings("ignore::fastbayes.ConvergenceWarning")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_chains", "n_warmup", "n_draws"), [(1, 0, 1), (3, 1, 5), (40, 17, 9)])
def test_counts_are_as_asked(method, n_chains, n_warmup, n_draws):
    counts = {"n_chains": n_chains, "n_warmup": n_warmup, "n_draws": n_draws}
    with pytest.warns(fb.ConvergenceWarning, match="n_draws"):
        draws = fb.sample(standard_normal, [1, 2], method=method, random_state=0, **counts)
    assert draws.array.shape == (n_chains, n_draws, 2)
    np.testing.assert_allclose(draws.log_density, -(draws.array**2).sum(axis=2) / 2)


def test_a_default_run_meets_the_stopping_rule():
    draws = pickle.loads(pickle.dumps(fb.sample(standard_normal, np.array([1, 2]), random_state=0)))
    assert draws.converged
    assert draws.rhat().max() < 1.01
    assert min(draws.ess().min(), draws.ess("tail").min()) > 400
    assert_mean(draws.array**2, 1)


def test_names():
    def shapes(names):
        draws = fb.sample(standard_normal, np.zeros(3), names=names, n_draws=5, n_warmup=0)
        return {name: draws[name].shape[2:] for name in draws}

    assert shapes(None) == {"x": (3,)}
    assert shapes("beta") == {"beta": (3,)}
    assert shapes(["a", "b", "c"]) == {"a": (), "b": (), "c": ()}
    assert shapes({"a": (), "b": 2}) == {"a": (), "b": (2,)}


@pytest.mark.parametrize("method", METHODS)
def test_a_vectorized_density_gets_batches(method):
    sizes = []

    def density(points, centre):
        sizes.append(len(points))
        return -((points - centre) ** 2).sum(axis=1) / 2

    options = {"args": (20.0,), "bounds": (0, None), "method": method, "random_state": 0}
    assert_mean(fb.sample(density, [1, 1], vectorize=True, **options).array, 20)
    assert np.mean(sizes) > 2.5


@pytest.mark.parametrize("proposal", [None, lambda x, rng: (x + rng.normal(size=2), 0.0)])
def test_a_seed_fixes_the_draws_whatever_the_threads(proposal):
    def run(seed, n_jobs):
        options = {"n_draws": 200, "n_jobs": n_jobs, "proposal": proposal, "random_state": seed}
        return fb.sample(lambda x: -abs(x).sum(), [1, 2], **options).array

    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(run, [0, 0, 1], [1, 2, 1])
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(first[0], first[1])


def test_moves_are_frozen_while_draws_are_kept(monkeypatch):
    from fastbayes.sampling.record import Record

    sizes, draw = [], Record.draw

    def watched(record, n_draws, control):
        team = record.team
        for _ in range(2):
            steps = [team.gather(1, "log_steps"), team.gather(2, "log_steps")]
            sizes.append(np.concatenate([*steps, team.gather(3, "widths").ravel()]))
            draw(record, n_draws // 2, control)

    monkeypatch.setattr(Record, "draw", watched)
    fb.sample(lambda x: -abs(x).sum(), [1, 2], n_draws=400, random_state=0)
    np.testing.assert_array_equal(*sizes)


@pytest.mark.parametrize(
    ("value", "word"), [(-np.inf, "-inf"), (np.nan, "NaN"), (np.inf, r"\+inf")]
)
def test_a_bad_start_is_named(value, word):
    with pytest.raises(ValueError, match=word) as caught:
        fb.sample(lambda x: value, [1.5])
    assert "start" in str(caught.value) and "1.5" in str(caught.value)


def test_a_start_on_a_bound_is_fine():
    assert_mean(fb.sample(lambda x: -x[0], [0], bounds=(0, None), random_state=0).array, 1)


@pytest.mark.parametrize("method", METHODS)
def test_nan_in_a_rare_region_gives_the_point_and_the_draws(method):
    def density(x):
        return math.nan if x[0] > 14.5 else -((x[0] - 10) ** 2) / 2

    with pytest.raises(ValueError, match="NaN at") as caught:
        fb.sample(density, [10], bounds=(0, None), method=method, n_draws=10**5, random_state=0)
    assert caught.value.point[0] > 14.5
    assert not caught.value.draws.converged


@pytest.mark.parametrize("method", ["auto", "tempering"])
def test_overflow_far_beyond_the_mass_is_no_error(method):
    def density(x):
        math.exp(10 * abs(x[0]))  # overflows beyond 71
        return -abs(x[0])

    assert fb.sample(density, [0.5], method=method, n_draws=20_000, random_state=0).converged


@pytest.mark.parametrize(("tuning", "warped"), [(True, False), (False, True), (False, False)])
def test_a_wild_proposal_may_fail_only_in_tuning_or_far_out(tuning, warped):
    def density(x):
        return -1 / (float(abs(x[1]) < 20)) - x @ x / 2

    # Both throw the second coordinate to 50, but only the warp knows that to be far.
    warp = Warp(np.zeros(2), np.ones(2), {1: (50.0, 0.0, np.zeros(1, TERM))}) if warped else None
    mixture = StudentMixture([1], [[0, 0 if warped else 50]], [np.eye(2)], 1000)
    walkers = Walkers(as_density(density, 2), np.zeros((1, 2)), [-1.0], [0])
    walkers.tuning = tuning
    with nullcontext() if tuning or warped else pytest.raises(ZeroDivisionError):
        Independence(walkers, mixture, warp).apply(20)
    assert not walkers.points.any()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_exception_is_the_original_with_the_draws_so_far(n_jobs):
    failure, calls = LookupError("mine"), iter(range(10**9))

    def density(x):
        if next(calls) == 60_000:
            raise failure
        return standard_normal(x)

    with pytest.raises(LookupError) as caught:
        fb.sample(density, [0], n_draws=10**5, n_jobs=n_jobs, random_state=0)
    assert caught.value is failure
    assert failure.point.shape == (1,)
    assert failure.draws.n_draws > 1000 or n_jobs > 1  # a second thread may not have had its turn
    np.testing.assert_allclose(failure.draws.log_density, -(failure.draws.array[..., 0] ** 2) / 2)


def test_ctrl_c_stops_the_run_and_keeps_the_draws():
    calls, main = iter(range(10**9)), threading.main_thread().ident

    def density(x):
        if next(calls) == 5000:
            signal.pthread_kill(main, signal.SIGINT)
        return standard_normal(x)

    with pytest.raises(KeyboardInterrupt) as caught:
        fb.sample(density, [0], n_draws=10**7, random_state=0)
    assert 500 < caught.value.draws.n_draws < 10**7


@pytest.mark.parametrize("method", METHODS)
def test_max_time_ends_any_run(method):
    draws = fb.sample(standard_normal, [0, 0], method=method, n_warmup=10**7, max_time=0.02)
    assert draws.n_draws >= 4
    assert np.isfinite(draws.array).all()


IMPROPER = {
    "flat": (lambda x: 0 * x[:, 0], [0], None),
    "rising": (lambda x: x[:, 0], [0], None),
    "flat on a half line": (lambda x: 0 * x[:, 0], [1], (0, None)),
    "1 / x": (lambda x: -np.log(x[:, 0]), [0.5], (0, 1)),
    "1 / (1 - x)": (lambda x: -np.log1p(-x[:, 0]), [0.5], (0, 1)),
    "separated logistic": (lambda x: -np.logaddexp(0, -x[:, 0]), [0], None),
    "ridge": (lambda x: -((x[:, 0] + x[:, 1]) ** 2), [0, 0], None),
    "unused parameter": (lambda x: -(x[:, 0] ** 2), [0, 0], None),
    "slow tail": (lambda x: -np.log1p(abs(x[:, 0])), [0], None),
}


@pytest.mark.parametrize("name", IMPROPER)
@pytest.mark.parametrize(
    "method", ["auto", *(pytest.param(name, marks=pytest.mark.slow) for name in METHODS[2:])]
)
def test_an_improper_density_never_converges(name, method):
    density, start, bounds = IMPROPER[name]
    options = {"bounds": bounds, "method": method, "n_draws": 2000, "n_warmup": 2000}
    try:
        assert not fb.sample(density, start, vectorize=True, random_state=0, **options).converged
    except ValueError as error:
        assert "improper" in str(error)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"log_density": lambda x: -(x**2)}, "sum missing"),
        ({"log_density": lambda x: None}, "real number"),
        ({"log_density": lambda x: 1j}, "real number"),
        ({"log_density": 3}, "function"),
        ({"log_density": lambda x: x, "vectorize": True}, "one value per row"),
        ({"start": []}, "start"),
        ({"start": [0, np.nan]}, "start"),
        ({"start": ["a", "b"]}, "start"),
        ({"start": np.zeros((2, 2, 2))}, "start"),
        ({"start": np.zeros((3, 2)), "n_chains": 4}, "n_chains"),
        ({"start": np.zeros(3000), "method": "metropolis"}, "gibbs"),
        ({"bounds": (1, 2)}, "outside its bounds"),
        ({"method": "nuts"}, "method"),
        ({"names": ["a"]}, "names"),
        ({"names": ["a", "a"]}, "names"),
        ({"n_draws": 0}, "n_draws"),
        ({"n_draws": 10**12}, "n_draws"),
        ({"n_chains": 10**10}, "n_chains"),
        ({"random_state": "a"}, "random_state"),
        ({"proposal": 1}, "proposal"),
        ({"proposal": lambda x, rng: x}, "proposal"),
        ({"proposal": lambda x, rng: (x[:1], 0)}, "proposal"),
        ({"proposal": lambda x, rng: (x, 0), "method": "gibbs"}, "proposal"),
    ],
)
def test_bad_arguments_are_named(options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        fb.sample(**{"log_density": standard_normal, "start": [0, 0]} | options)


def test_sampling_loads_no_heavy_library():
    script = (
        "import sys, fastbayes as fb; fb.sample(lambda x: -x @ x, [0, 0]).summary()\n"
        "assert not {'sklearn', 'scipy.stats', 'numba', 'pandas', 'tqdm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(fb.__file__).parents[1], check=True)
