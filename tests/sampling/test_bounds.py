import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from fastbayes.sampling._bounds import Bounds

BOX = Bounds([None, (2, None), (None, -1), (-3, 5)], 4)


@given(st.lists(st.floats(-12, 12), min_size=4, max_size=4))
def test_the_transform_inverts_and_reports_its_jacobian(free):
    free = np.array(free)
    point, log_jacobian = BOX.constrain(free)
    assert ((BOX.low < point) & (point < BOX.high)).all()
    np.testing.assert_allclose(BOX.unconstrain(point), free, atol=1e-9)
    slopes = (BOX.constrain(free + 1e-4)[0] - BOX.constrain(free - 1e-4)[0]) / 2e-4
    assert log_jacobian == pytest.approx(np.log(np.abs(slopes)).sum(), abs=1e-5)


@pytest.mark.parametrize("pair", [(-1e10, 1e10), (0, 1e10), (-1e10, 1e-7)])
def test_wide_bounds_keep_small_values(pair):
    bounds = Bounds(pair, 1)
    assert bounds.constrain(bounds.unconstrain([3e-8]))[0] == pytest.approx(3e-8, rel=1e-12)


def test_a_point_that_rounds_onto_a_bound_has_no_mass():
    assert BOX.constrain([0, 0, 0, 50])[1] == BOX.constrain([0, 1000, 0, 0])[1] == -np.inf


@pytest.mark.parametrize(
    "given_as", [(0, 1), [(0, 1), [0, 1]], np.array([[0, 1], [0, 1]]), optimize.Bounds(0, 1)]
)
def test_ways_to_write_bounds(given_as):
    bounds = Bounds(given_as, 2)
    assert [*bounds.low, *bounds.high] == [0, 0, 1, 1]


@pytest.mark.parametrize("wrong", [[(0, 1)], (1, 0), (0, np.nan), "ab", 3, [(0, 1, 2)] * 2])
def test_bad_bounds_are_refused(wrong):
    with pytest.raises(ValueError, match="bounds"):
        Bounds(wrong, 2)
