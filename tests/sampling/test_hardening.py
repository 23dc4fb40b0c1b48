"""Awkward input to the samplers, Draws and their plots gives a finite result or a clear error."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastbayes as fb
from tests.awkward import REFUSED, arrays, assert_finite, attempt, counts, numbers, seeds

pytestmark = pytest.mark.hardening

ODD = st.sampled_from([None, "a", 1j, [], [[1], [1, 2]], {}, 3, object()])
METHODS = st.sampled_from(["auto", "metropolis", "gibbs", "ensemble", "tempering"])
UNITS = st.sampled_from([1.0, 1.0, 1e-300, 1e-150, 1e-30, 1e-8, 1e8, 1e30, 1e90, 1e150])
SHAPES = {
    "normal": lambda z: -(z**2).sum(axis=-1) / 2,
    "cauchy": lambda z: -np.log1p(z**2).sum(axis=-1),
    "corner": lambda z: -np.abs(z).sum(axis=-1),
    "box": lambda z: np.where(np.abs(z).max(axis=-1) < 9, 0.0, -np.inf),
    "point": lambda z: np.where((z == 1).all(axis=-1), 0.0, -np.inf),
    "steps": lambda z: -np.floor(np.abs(z)).sum(axis=-1),
    "flat": lambda z: 0 * np.isfinite(z).sum(axis=-1),
    "rising": lambda z: z.sum(axis=-1),
    "ridge": lambda z: -(z.sum(axis=-1) ** 2),
    "funnel": lambda z: -(z[..., 0] ** 2 + (z**2).sum(axis=-1) / np.exp(z[..., 0])),
}


def mostly(usable, awkward):
    """So that most calls, with their many arguments, get past validation."""
    return st.integers(0, 11).flatmap(lambda roll: awkward if roll == 11 else usable)


@st.composite
def densities(draw):
    """A density of one point or of rows, and the unit of its parameters."""
    shape, unit = SHAPES[draw(st.sampled_from(sorted(SHAPES)))], draw(UNITS)
    height, sharpness = draw(mostly(st.just((0, 1)), st.tuples(UNITS, UNITS)))

    def density(x):
        with np.errstate(all="ignore"):
            return sharpness * shape(np.atleast_1d(x) / unit) - height

    return density, unit


def bounds_in(unit):
    pairs = st.sampled_from([None, (0, None), (None, 2 * unit), (-unit, unit), (-1e308, 1e308)])
    return mostly(pairs, st.tuples(numbers, numbers) | arrays(st.integers(1, 3), 2) | ODD)


def run_options():
    return st.fixed_dictionaries(
        {
            "n_chains": mostly(st.sampled_from([None, 1, 2, 3]), counts),
            "n_warmup": mostly(st.sampled_from([0, 1, 5, 40, 200]), counts.filter(bool)),
            "n_draws": mostly(st.integers(1, 30), counts.filter(bool)),
            "n_jobs": mostly(st.sampled_from([None, 1, 2]), counts),
            "random_state": mostly(seeds, numbers),
        }
    )


def check_draws(draws):
    if draws is not REFUSED:
        assert_finite(draws.array, attempt(draws.mean), attempt(draws.std))
        assert draws.log_density is None or np.isfinite(draws.log_density).all()
        assert "chains of" in attempt(draws.summary)


@settings(max_examples=3 * settings.default.max_examples)
@given(st.data(), densities(), st.integers(1, 4), run_options())
def test_sample(data, target, n_dims, options):
    density, unit = target
    shapes = arrays(n_dims) | arrays(st.integers(0, 3), n_dims) | ODD
    start = data.draw(mostly(st.just(np.full(n_dims, unit)), shapes))
    names = st.sampled_from(["a", ["a", "a"], {"a": -1, "b": 3}, {"a": 1.0}, {"a": (1, n_dims)}])
    draws = attempt(
        fb.sample,
        density,
        start,
        method=data.draw(mostly(METHODS, ODD)),
        bounds=data.draw(bounds_in(unit)),
        names=data.draw(mostly(st.none(), names | ODD)),
        vectorize=data.draw(st.booleans()),
        **options,
    )
    check_draws(draws)


@given(arrays(st.integers(0, 2)) | numbers | ODD, METHODS, st.booleans())
def test_whatever_a_density_returns(value, method, vectorize):
    options = {"method": method, "vectorize": vectorize, "n_warmup": 5, "n_draws": 5}
    check_draws(attempt(fb.sample, lambda x: value, [0.5], bounds=(0, 1), **options))


@given(mostly(arrays(2), arrays(st.integers(0, 3)) | ODD), mostly(st.just(0), numbers | ODD))
def test_whatever_a_proposal_returns(point, log_ratio):
    def density(x):
        return -float(np.abs(x).max())

    options = {"proposal": lambda *_: (point, log_ratio), "n_warmup": 2, "n_draws": 5}
    check_draws(attempt(fb.sample, density, [0, 0], **options))


@given(st.data(), densities(), st.sampled_from([(), (1,), (3,), (2, 1), (0,)]), run_options())
def test_gibbs(data, target, shape, options):
    density, unit = target
    value = data.draw(mostly(st.just(1.5), arrays(2) | numbers | ODD))
    start = data.draw(mostly(st.just(np.full(shape, unit)), arrays(2) | numbers | ODD))
    step = fb.Metropolis(lambda x, _: density(np.ravel(x)), data.draw(bounds_in(unit)))
    conditionals = {"a": lambda *_: value, "b": step}
    check_draws(attempt(fb.gibbs, conditionals, {"a": 0, "b": start}, **options))


CHAINS = arrays(st.integers(0, 3), st.sampled_from([0, 1, 3, 4, 5, 9, 40]), st.integers(0, 3))


@settings(max_examples=3 * settings.default.max_examples)
@given(mostly(CHAINS, arrays(3, 4) | ODD), mostly(st.just(0.9), numbers), st.booleans())
def test_draws(array, level, by_name):
    draws = attempt(fb.Draws.from_dict, {"a": array}) if by_name else attempt(fb.Draws, array)
    if draws is REFUSED:
        return
    attempt(draws.summary, level)
    attempt(lambda: [draws.converged, draws.flat, [draws[label] for label in draws.labels]])
    moments = attempt(draws.mean), attempt(draws.std)
    for statistic in draws.rhat, draws.mcse, draws.ess, lambda: draws.ess("tail"):
        assert not (attempt(statistic) < 0).any()  # NaN marks draws that say nothing
    if draws.array.size and np.isfinite(draws.array).all():
        assert_finite(moments)


@settings(max_examples=settings.default.max_examples // 2)
@given(arrays(2, st.sampled_from([0, 1, 40]), 2), mostly(st.none(), arrays(2) | ODD), st.booleans())
def test_plots(array, truths, is_corner):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    draws, ax = fb.Draws(np.reshape(array, (2, -1, 2))), figure.subplots()
    if is_corner:
        result = attempt(fb.plot.corner, draws, truths=truths, ax=ax)
    else:
        result = attempt(fb.plot.trace, draws, ax=ax)
    if result is not REFUSED:
        attempt(figure.draw_without_rendering)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        (lambda x: [[1], [1, 2]], {}, "log density returns must be a real number"),
        (lambda x: "a", {"vectorize": True}, "log density returns must be a real number"),
        (lambda x: 0, {"proposal": lambda x, _: (x, [0, 0])}, "proposal must return"),
        (lambda x: 0, {"proposal": lambda x, _: ("a", 0)}, "point of proposal"),
        (lambda x: 0, {"names": {"a": -1, "b": 2}}, r"names\['a'\]"),
        (lambda x: 0, {"bounds": (0, 5e-324)}, "low < high"),
    ],
)
def test_errors_name_the_cause(density, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fb.sample(density, [0.0], **options)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_moments_of_draws_in_extreme_units(unit):
    x = np.random.default_rng(0).normal(size=(2, 50, 1))
    draws = fb.Draws(x * unit)
    np.testing.assert_allclose(
        [draws.mean(), draws.std()], [[x.mean() * unit], [x.std(ddof=1) * unit]]
    )
