"""Trees of values come back as they were, and what cannot be stored is refused by name."""

import copy
import datetime
import decimal
import fractions
import pathlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse, stats

import fastbayes as fb
from fastbayes.storage.classes import PLACES, class_named, name_of
from fastbayes.storage.files import read, write
from tests.storage.equality import assert_same


@pytest.fixture(scope="module")
def through(tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "value.fb"

    def round_trip(value):
        write(value, path)
        return read(path)

    return round_trip


KEYS = st.one_of(st.none(), st.booleans(), st.integers(), st.text(), st.binary())
ARRAYS = arrays.arrays(
    arrays.scalar_dtypes() | arrays.unicode_string_dtypes(),
    arrays.array_shapes(min_dims=0, min_side=0),
)
TREES = st.recursive(
    st.one_of(KEYS, st.floats(), ARRAYS, ARRAYS.map(np.transpose), st.frozensets(KEYS)),
    lambda inner: st.one_of(
        st.lists(inner), st.tuples(inner, inner), st.dictionaries(KEYS | st.tuples(KEYS), inner)
    ),
    max_leaves=12,
)


@settings(max_examples=100)
@given(TREES)
def test_any_tree(through, tree):
    assert_same(tree, through(tree))


@pytest.mark.parametrize(
    "value",
    [
        [2**64 - 1, np.uint64(2**64 - 1), np.inf, -np.inf, np.nan, -0.0, 5e-324],
        [np.float32(0.1), np.float64(0.1), np.bool_(True), np.str_("é"), np.str_("")],
        ["array", 0, 0],
        {"object": "\ud800", 1.5: {2}},
        np.ones(3, [("count", "i4"), ("alpha", "f8")]),
        [np.ones(2, np.dtype([("a", "i1"), ("b", "f8")], align=True)) for _ in range(2)],
        np.array([["a", None], [(1, 2), 2.5]], object),
        np.array(["a", "bcd"], "T"),
        np.arange(400_000.0).reshape(400, 1000)[::-1, ::2],
        np.arange(2.4e6).reshape(2, 3, -1).swapaxes(0, 1)[:, :, ::2],
        [np.array(["a", "", "long"])[::2], np.arange(6, dtype=">i4")[::-2]],
        [np.full(50_000, float(k)) for k in range(7)],
        sparse.csr_array(np.eye(3)),
        sparse.csr_matrix(np.eye(3)),
        [pathlib.Path("a/b"), range(1, 9, 2), np.dtype("i2"), 1 + 2j, fractions.Fraction(1, 3)],
        [datetime.date(2020, 2, 29), datetime.datetime(2020, 2, 29, 1), decimal.Decimal("1.50")],
        [stats.gamma(2, scale=[1.0, 3.0]), stats.poisson(3), stats.norm],
        [fb.priors.Flat(0), fb.priors.NormalInverseWishart([0, 1], 1, 4, np.eye(2))],
        fb.priors.Jeffreys(bounds={"rate": (0, None)}),
        fb.families.Gaussian(sd=np.ones(3)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_particular_values(through, value):
    assert_same(value, through(value))


def test_arrays_keep_their_order_and_are_their_own(through):
    first, second, fortran = through([np.zeros(3), np.zeros(3), np.ones((2, 3), order="F")])
    first += 1
    assert not second.any() and fortran.flags.f_contiguous


def test_shared_values_stay_shared(through):
    array, listed, prior = np.ones((2, 3)).T, [1], fb.priors.Flat()
    back = through([array, listed, prior, {"again": (array, listed, prior)}, array.copy(), [1]])
    assert all(a is b for a, b in zip(back[:3], back[3]["again"], strict=True))
    assert back[4] is not back[0] and back[5] is not back[1]


@pytest.mark.parametrize("name", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
@pytest.mark.parametrize("kind", [np.random.Generator, np.random.RandomState])
def test_generators_carry_on(through, kind, name):
    rng = kind(getattr(np.random, name)(7))
    rng.standard_normal(3)
    back = through(rng)
    assert_same(rng.standard_normal(5), back.standard_normal(5))
    if kind is np.random.Generator:
        assert rng.spawn(1)[0].random() == back.spawn(1)[0].random()


@pytest.mark.parametrize(
    ("distribution", "point"),
    [
        (stats.dirichlet([1, 2]), [0.3, 0.7]),
        (stats.invwishart(4, np.eye(2)), np.eye(2)),
        (stats.wishart(4, np.eye(2)), np.eye(2)),
        (stats.multivariate_normal([0, 1], [1, 2]), [1, 1]),
        (stats.multivariate_t([0, 1], df=3), [1, 1]),
    ],
)
def test_multivariate_distributions(through, distribution, point):
    assert through(distribution).logpdf(point) == distribution.logpdf(point)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_newer_distributions_come_back_frozen(through):
    assert through(2 * stats.Normal(mu=1, sigma=3) + 1).stats() == (3, 36)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_series_comes_back_as_an_array(through, library):
    assert_same(through(pytest.importorskip(library).Series([1.0, 2.0])), np.array([1.0, 2.0]))


class Impostor(stats.rv_continuous):
    def _pdf(self, x):
        return np.ones_like(x)


@pytest.mark.parametrize(
    ("value", "place"),
    [
        ({"p": [1, fb.priors.Jeffreys(fisher=lambda p: 1)]}, "dict['p'][1].fisher"),
        ([Impostor(a=0, b=1, name="norm")()], "list[0]"),
        ([Impostor(a=0, b=1, name="norm")], "list[0]"),
        ([np.ma.masked_equal([1, 2], 1)], "list[0]"),
        (np.array([1, open], object), "ndarray.flat[1]"),
    ],
)
def test_refused_by_name_before_the_file_is_touched(tmp_path, value, place):
    with pytest.raises(TypeError, match=re.escape(f"{place} cannot be saved")):
        write(value, tmp_path / "value.fb")
    assert not list(tmp_path.iterdir())


def test_a_cycle_is_refused(through):
    cycle = []
    cycle.append(cycle)
    with pytest.raises(TypeError, match="contains itself"):
        through(cycle)


def test_the_value_is_left_alone(through):
    value = [np.random.default_rng(0), np.arange(3)]
    before = copy.deepcopy(value)
    through(value)
    assert_same(before, value)


def test_every_listed_class_is_where_the_list_says():
    assert {name: name_of(class_named(name)) for name in PLACES} == {name: name for name in PLACES}
