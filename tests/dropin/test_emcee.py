"""The drop-in, used as emcee's documentation uses it. Scripts seed NumPy's global generator."""
# ruff: noqa: NPY002

import pickle
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from fastbayes.dropin import emcee
from fastbayes.dropin.emcee import moves, stepping
from tests.sampling.targets import Skewed, assert_mean, standard_normal

START = np.random.default_rng(0).normal(size=(16, 3))


def sampler_of(function=standard_normal, library=emcee, **options):
    np.random.seed(0)
    return library.EnsembleSampler(16, 3, function, **options)


def chain_of(function=standard_normal, n_steps=30, **options):
    sampler = sampler_of(function, **options)
    sampler.run_mcmc(START, n_steps)
    return sampler.get_chain()


def with_blobs(x):
    return standard_normal(x), x.sum(), x[0]


class InPython(moves.StretchMove):
    def get_proposal(self, sample, complement, random):
        return super().get_proposal(sample, complement, random)


class WithoutVolume(moves.DESnookerMove):
    def get_proposal(self, sample, complement, random):
        proposals, log_ratios = super().get_proposal(sample, complement, random)
        return proposals, log_ratios / 2


MOVES = {
    "stretch": None,
    "walk": moves.WalkMove(s=4),
    "DE": moves.DEMove(),
    "snooker": moves.DESnookerMove(),
    "KDE": moves.KDEMove("silverman"),
    "KDE with a rule": moves.KDEMove(lambda kde: 0.7),
    "Gaussian": moves.GaussianMove(Skewed.mixing @ Skewed.mixing.T, factor=2),
    "Gaussian, random": moves.GaussianMove([1, 1, 4], "random"),
    "Gaussian, sequential": moves.GaussianMove(1.0, "sequential"),
    "weighted": [(moves.DEMove(), 0.8), (moves.DESnookerMove(), 0.2)],
    "subclass": [InPython(), moves.GaussianMove(0.5), moves.KDEMove()],
    "own function": moves.MHMove(lambda x, rng: (x + rng.randn(*x.shape), np.zeros(len(x)))),
}


def least_p_value(move):
    target, n_walkers = Skewed(), 600
    np.random.seed(0)
    sampler = emcee.EnsembleSampler(n_walkers, 3, target.log_density, moves=move, vectorize=True)
    starts = target.draw(4 * n_walkers, np.random.default_rng(0)).reshape(4, -1, 3)
    ends = np.concatenate([sampler.run_mcmc(start, 20).coords for start in starts])
    assert sampler.acceptance_fraction.mean() > 0.1
    return target.least_p_value(ends)


@pytest.mark.parametrize("name", MOVES)
def test_every_move_is_invariant(name):
    assert least_p_value(MOVES[name]) > 1e-4


def test_a_snooker_move_with_half_its_volume_term_is_caught():
    assert least_p_value(WithoutVolume()) < 1e-10


def test_snooker_gets_a_gaussian_s_variance():
    chain = chain_of(n_steps=3000, moves=moves.DESnookerMove())[200:]
    assert_mean((chain**2).mean(axis=(1, 2))[None], 1)


@pytest.mark.parametrize("name", ["StretchMove", "WalkMove", "DEMove", "KDEMove"])
def test_acceptance_matches_emcee(name):
    theirs = pytest.importorskip("emcee")
    rates = []
    for library, n_steps in (emcee, 2000), (theirs, 300):
        sampler = sampler_of(library=library, moves=getattr(library.moves, name)())
        sampler.run_mcmc(START, n_steps)
        rates.append(sampler.acceptance_fraction.mean())
    assert rates[0] == pytest.approx(rates[1], abs=0.04)


def test_shapes_and_selections():
    sampler = sampler_of()
    coords, log_prob, _ = sampler.run_mcmc(START, 20)
    chain = sampler.get_chain()
    assert (chain.shape, sampler.iteration, sampler.get_blobs()) == ((20, 16, 3), 20, None)
    np.testing.assert_array_equal(chain[-1], coords)
    np.testing.assert_array_equal(sampler.get_last_sample().log_prob, log_prob)
    np.testing.assert_allclose(sampler.lnprobability, -(sampler.chain**2).sum(axis=2) / 2)
    np.testing.assert_array_equal(sampler.flatchain, chain.reshape(-1, 3))
    np.testing.assert_array_equal(sampler.get_chain(discard=5, thin=3), chain[7::3])
    moved = np.diff(chain, axis=0, prepend=START[None]).any(axis=2)
    np.testing.assert_allclose(sampler.acceptance_fraction, moved.mean(axis=0))


def test_burn_in_then_reset():
    sampler = sampler_of()
    state = sampler.run_mcmc(START, 10)
    sampler.reset()
    with pytest.raises(AttributeError, match="no steps"):
        sampler.get_chain()
    sampler.run_mcmc(state, 20)
    np.testing.assert_array_equal(sampler.get_chain(), chain_of()[10:])


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(1, 3))
def test_batching_never_changes_the_chain(lengths, thin_by):
    def mixed():
        return [moves.StretchMove(), moves.DEMove(), moves.GaussianMove(1.0, "sequential")]

    sampler = sampler_of(moves=mixed())
    states = list(sampler.sample(START, iterations=2, thin_by=thin_by))
    for length in lengths:
        sampler = pickle.loads(pickle.dumps(sampler))
        sampler.run_mcmc(None, length, thin_by=thin_by)
    whole = chain_of(n_steps=(2 + sum(lengths)) * thin_by, moves=mixed())[thin_by - 1 :: thin_by]
    np.testing.assert_array_equal(sampler.get_chain(), whole)
    np.testing.assert_array_equal([state.coords for state in states], whole[:2])


def test_every_yielded_state_can_restart_the_chain():
    states = list(sampler_of().sample(START, iterations=330))
    for step in 0, 310, 311, 312, 313:
        again = sampler_of().run_mcmc(states[step], 3)
        np.testing.assert_array_equal(again.coords, states[step + 3].coords)


def test_every_way_of_calling_gives_one_chain():
    def scaled(x, a, b=0.0):
        return -(x @ x) * a * b

    def named(p):
        return standard_normal(np.array([p["a"], *p["rest"]]))

    chain = chain_of()
    with ThreadPool(2) as pool:
        for other in [
            chain_of(scaled, args=[0.25], kwargs={"b": 2}),
            chain_of(lambda x: -(x * x).sum(axis=1) / 2, vectorize=True),
            chain_of(lambda x: [with_blobs(row) for row in x], vectorize=True),
            chain_of(lambda x: np.array([standard_normal(x)])),
            chain_of(named, parameter_names={"a": 0, "rest": [1, 2]}),
            chain_of(
                lambda p: standard_normal(np.array([*p.values()])), parameter_names=list("abc")
            ),
            chain_of(with_blobs, pool=pool),
        ]:
            np.testing.assert_array_equal(other, chain)


def test_threads_change_neither_the_chain_nor_an_error(monkeypatch):
    numba = pytest.importorskip("numba")
    teams, team = [], stepping.Team
    monkeypatch.setattr(stepping, "SLOW_STEP_SECONDS", -1)
    monkeypatch.setattr(stepping, "Team", lambda size: teams.append(size) or team(size))

    @numba.njit
    def density(x):
        if x[0] > 3.5:
            raise LookupError("too far")
        return -(x**2).sum() / 2

    def run(threads):
        sampler = sampler_of(density, threads=threads)
        with pytest.raises(LookupError, match="too far") as caught:
            sampler.run_mcmc(START / 2, 100_000)
        return sampler.get_chain(), caught.value.point

    alone = run(1)
    assert not teams
    np.testing.assert_equal(run(2), alone)
    assert set(teams) == {2}


def test_numba_with_keywords_stays_compiled():
    numba = pytest.importorskip("numba")
    function = numba.njit(lambda x, a=1.0, b=1.0: -(x[0] ** 2 + x[1] ** 2 + x[2] ** 2) * a / b)
    assert sampler_of(function, kwargs={"b": 2.0}).log_prob_fn.density(3, False).compiled
    np.testing.assert_array_equal(chain_of(function, kwargs={"b": 2.0}), chain_of())


def test_an_integer_start_is_not_truncated():
    sampler = sampler_of()
    sampler.run_mcmc((3 * START).astype(int), 5)
    assert (sampler.get_chain() % 1).any()


@pytest.mark.parametrize("move", [None, InPython()])
def test_blobs_follow_their_points(move):
    sampler = sampler_of(with_blobs, moves=move, blobs_dtype=[("sum", float), ("first", float)])
    *_, last = sampler.run_mcmc(START, 40, thin_by=2)
    blobs, chain = sampler.get_blobs(), sampler.get_chain()
    np.testing.assert_allclose(blobs["sum"], chain.sum(axis=2))
    np.testing.assert_array_equal(blobs["first"], chain[..., 0])
    np.testing.assert_array_equal(last, blobs[-1])


@pytest.mark.parametrize(
    ("blobs", "shape", "kind"),
    [
        (lambda x: [x[0]], (), "f"),
        (lambda x: [x], (3,), "f"),
        (lambda x: ["word" * int(1 + abs(x[0]))], (), "O"),
        (lambda x: [x, 1.0], (2,), "O"),
        (lambda x: [0 if (x == START).all(axis=1).any() else 0.5], (), "f"),
    ],
)
def test_blob_types_lose_nothing(blobs, shape, kind):
    sampler = sampler_of(lambda x: (standard_normal(x), *blobs(x)))
    sampler.run_mcmc(START, 9)
    assert (sampler.get_blobs().shape, sampler.get_blobs().dtype.kind) == ((9, 16, *shape), kind)


def test_an_error_keeps_the_finished_steps():
    calls = iter(range(1000))
    sampler = sampler_of(lambda x: standard_normal(x) + 0 / (16 * 22 + 3 - next(calls)))
    with pytest.raises(ZeroDivisionError) as caught:
        sampler.run_mcmc(START, 30)
    assert caught.value.point.shape == (3,)
    np.testing.assert_array_equal(sampler.get_chain(), chain_of()[:21])


def test_walkers_that_start_outside_the_support_come_in():
    chain = chain_of(lambda x: standard_normal(x) if x[0] > -0.5 else -np.inf, n_steps=300)
    assert START[:, 0].min() < -0.5 < chain[-1, :, 0].min()


def test_an_endless_run_that_stores_nothing(capsys):
    sampler = sampler_of()
    states = sampler.sample(START, iterations=None, store=False, progress=True)
    np.testing.assert_array_equal([next(states).coords for _ in range(30)], chain_of())
    assert sampler.iteration == 0
    assert "it" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("start", "options", "words"),
    [
        (None, {}, "no earlier run"),
        (START[:8], {}, "shape"),
        (np.ones((16, 3)), {}, "condition number"),
        (START, {"function": lambda x: np.nan}, "NaN"),
        (START, {"function": lambda x: -np.inf}, "-inf"),
        (START, {"moves": [1]}, "moves"),
        (START, {"moves": [(moves.DEMove(), -1)]}, "weights"),
        (START, {"moves": moves.GaussianMove([1, 1])}, "2 parameters"),
        (START, {"parameter_names": ["a", "b"]}, "parameter_names"),
    ],
)
def test_mistakes_are_named(start, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sampler_of(**options).run_mcmc(start, 1)


def test_too_few_walkers_need_consent():
    with pytest.raises(RuntimeError, match="at least 6"):
        emcee.EnsembleSampler(5, 3, standard_normal).run_mcmc(START[:5], 1)
    daring = moves.StretchMove(live_dangerously=True)
    assert (
        len(emcee.EnsembleSampler(5, 3, standard_normal, moves=daring).run_mcmc(START[:5], 1)) == 3
    )


def test_autocorrelation_times_match_emcee():
    theirs = pytest.importorskip("emcee").autocorr
    x = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2000, 4, 3)), axis=0)
    for values, options in (x, {}), (x[:, 0], {"has_walkers": False}), (x[:, 0, 0], {"c": 3}):
        ours = emcee.autocorr.integrated_time(values, **options)
        np.testing.assert_allclose(ours, theirs.integrated_time(values, **options))
    np.testing.assert_allclose(
        emcee.autocorr.function_1d(x[:, 0, 0]), theirs.function_1d(x[:, 0, 0]), atol=1e-12
    )


def test_a_short_or_stuck_chain_has_no_trusted_time(caplog):
    sampler = sampler_of()
    sampler.run_mcmc(START, 100)
    with pytest.raises(emcee.autocorr.AutocorrError) as caught:
        sampler.get_autocorr_time()
    np.testing.assert_array_equal(sampler.get_autocorr_time(quiet=True), caught.value.tau)
    assert "longer chain" in caplog.text
    with pytest.raises(emcee.autocorr.AutocorrError):
        emcee.autocorr.integrated_time(np.full(1000, 0.1))


def test_arviz_reads_the_sampler():
    arviz = pytest.importorskip("arviz", exc_type=ImportError)
    pytest.importorskip("emcee")  # ArviZ records its version
    sampler = sampler_of(lambda x, data: with_blobs(x), args=(np.arange(4.0),))
    sampler.run_mcmc(START, 20)
    converted = arviz.from_emcee(sampler, var_names=list("abc"), blob_names=["sum", "first"])
    for values, column in (converted.posterior["b"], 1), (converted.log_likelihood["first"], 0):
        np.testing.assert_array_equal(values.transpose("chain", "draw"), sampler.chain[..., column])


def test_a_backend_subclass_sees_every_step():
    class Counting(emcee.backends.Backend):
        n_calls = 0

        def save_step(self, state, accepted):
            self.n_calls += 1
            super().save_step(state, accepted)

    backend = Counting()
    np.testing.assert_array_equal(chain_of(backend=backend), chain_of())
    assert backend.n_calls == 30


class TestHDF:
    @pytest.fixture
    def path(self, tmp_path):
        pytest.importorskip("h5py")
        return tmp_path / "run.h5"

    def test_a_resumed_run_is_the_unbroken_one(self, path):
        chain_of(with_blobs, 10, backend=emcee.backends.HDFBackend(path, compression="gzip"))
        np.random.seed(1)
        resumed = emcee.EnsembleSampler(16, 3, with_blobs, backend=emcee.backends.HDFBackend(path))
        resumed.run_mcmc(None, 20)
        unbroken = sampler_of(with_blobs)
        unbroken.run_mcmc(START, 30)
        reader = emcee.backends.HDFBackend(path, read_only=True)
        for name in "chain", "log_prob", "blobs":
            np.testing.assert_array_equal(reader.get_value(name), unbroken.get_value(name))
        np.testing.assert_array_equal(reader.accepted, unbroken.backend.accepted)
        with pytest.raises(RuntimeError, match="read_only"):
            reader.reset(16, 3)

    def test_emcee_and_the_drop_in_resume_each_other(self, path):
        theirs = pytest.importorskip("emcee")
        for turn, library in enumerate([emcee, theirs, emcee, theirs]):
            backend = library.backends.HDFBackend(path, name="shared")
            sampler = sampler_of(with_blobs, library, backend=backend)
            sampler.run_mcmc(None if turn else START, 3)
            assert sampler.iteration == 3 * turn + 3
            np.testing.assert_allclose(sampler.get_blobs()[..., 0], sampler.get_chain().sum(axis=2))

    def test_a_file_that_does_not_fit_is_left_as_it_is(self, path):
        chain = chain_of(backend=emcee.backends.HDFBackend(path))
        with pytest.raises(ValueError, match="backend holds"):
            emcee.EnsembleSampler(8, 3, standard_normal, backend=emcee.backends.HDFBackend(path))
        with pytest.raises(ValueError, match="blobs"):
            chain_of(with_blobs, backend=emcee.backends.HDFBackend(path))
        np.testing.assert_array_equal(emcee.backends.HDFBackend(path).get_chain(), chain)
        path.write_text("notes")
        with pytest.raises(OSError, match="signature"):
            sampler_of(backend=emcee.backends.HDFBackend(path))
        assert path.read_text() == "notes"
