"""Awkward input to the emcee drop-in gives a finite result or a clear error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbayes.dropin import emcee
from tests.awkward import REFUSED, arrays, assert_finite, attempt, counts, numbers
from tests.sampling.test_hardening import ODD, densities, mostly

pytestmark = pytest.mark.hardening

moves = emcee.moves
SPLITS = st.fixed_dictionaries({}, optional={"nsplits": counts, "randomize_split": st.booleans()})
MOVES = st.one_of(
    st.tuples(st.just(moves.StretchMove), st.tuples(numbers), SPLITS),
    st.tuples(st.just(moves.WalkMove), st.tuples(counts), SPLITS),
    st.tuples(st.just(moves.DEMove), st.tuples(numbers, numbers), SPLITS),
    st.tuples(st.just(moves.DESnookerMove), st.tuples(numbers), SPLITS),
    st.tuples(st.just(moves.KDEMove), st.tuples(numbers), SPLITS),
    st.tuples(
        st.just(moves.GaussianMove),
        st.tuples(
            numbers | arrays(2) | arrays(2, 2) | ODD,
            st.sampled_from(["vector", "random", "sequential"]),
            st.none() | numbers,
        ),
        st.just({}),
    ),
)
START = np.random.default_rng(0).uniform(0.5, 1.5, (12, 2))
many = settings(max_examples=3 * settings.default.max_examples)


def check_run(sampler, start, n_steps, **options):
    state = attempt(sampler.run_mcmc, start, n_steps, **options)
    if state is not REFUSED:
        assert_finite(state.coords)
        assert (state.log_prob < np.inf).all()
    return state is not REFUSED and sampler.iteration > 0


@many
@given(densities(), MOVES, mostly(st.just(1.0), numbers))
def test_moves(target, recipe, weight):
    (density, unit), (kind, arguments, keywords) = target, recipe
    move = attempt(kind, *arguments, **keywords)
    if move is not REFUSED:
        sampler = attempt(emcee.EnsembleSampler, 12, 2, density, moves=[(move, weight)])
        if sampler is not REFUSED:
            check_run(sampler, START * unit, 20)


@many
@given(st.data(), densities(), st.booleans())
def test_running_and_reading(data, target, vectorize):
    density, unit = target
    sizes = [data.draw(mostly(st.just(size), counts)) for size in START.shape]
    names = data.draw(mostly(st.none(), ODD | st.just({"a": 0.5, "b": "c"})))
    sampler = attempt(
        emcee.EnsembleSampler, *sizes, density, vectorize=vectorize, parameter_names=names
    )
    if sampler is REFUSED or sizes != [12, 2]:
        return
    start = data.draw(st.just(START * unit) | mostly(arrays(12, 2), arrays(3) | ODD))
    n_steps, thin_by, thin, discard = (data.draw(mostly(st.integers(1, 9), counts)) for _ in "abcd")
    skip = data.draw(st.booleans())
    attempt(sampler.compute_log_prob, start)
    attempt(emcee.walkers_independent, start)
    if check_run(sampler, start, n_steps, thin_by=thin_by, skip_initial_state_check=skip):
        assert_finite(attempt(sampler.get_chain, thin=thin, discard=discard, flat=skip))
        assert_finite(sampler.acceptance_fraction, sampler.get_last_sample().coords)
        attempt(sampler.get_autocorr_time, thin=thin, discard=discard, quiet=True)


@given(numbers | ODD, st.lists(numbers | ODD | arrays(2), max_size=2), st.booleans())
def test_whatever_the_function_returns(value, blobs, as_tuple):
    sampler = emcee.EnsembleSampler(12, 2, lambda x: (value, *blobs) if as_tuple else value)
    check_run(sampler, START, 3)


@many
@given(
    st.lists(st.sampled_from([0, 1, 2, 30]), max_size=4).flatmap(
        lambda sizes: arrays(9, *sizes[:2])
    )
    | arrays(0, 2)
    | ODD,
    mostly(st.just(5), numbers),
    mostly(st.just(50), numbers),
    st.booleans(),
)
def test_autocorrelation(x, c, tol, has_walkers):
    attempt(emcee.autocorr.function_1d, x)
    times = attempt(emcee.autocorr.integrated_time, x, c, tol, True, has_walkers)
    assert times is REFUSED or not np.isinf(times).any()  # NaN marks a walker that never moved


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_autocorrelation_times_do_not_depend_on_units(unit):
    x = np.random.default_rng(0).normal(size=(500, 4))
    assert emcee.autocorr.integrated_time(x * unit) == pytest.approx(
        emcee.autocorr.integrated_time(x)
    )


def test_a_move_that_could_never_move_is_refused():
    with pytest.raises(ValueError, match="sigma must be a finite number"):
        moves.DEMove(sigma=np.nan)
