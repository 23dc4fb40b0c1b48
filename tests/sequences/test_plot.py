import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastbayes as fb
from bench.workloads.sequences import gaussian_sequence
from fastbayes.plot.sequences import states

FRAME = pd.DataFrame(gaussian_sequence(400, 3, 2)[0], columns=["a", "b"])


@pytest.fixture(scope="module")
def model():
    return fb.HiddenMarkovModel(3, random_state=0).fit(FRAME)


def test_points_are_coloured_by_their_state(model):
    ax, dates = Figure().subplots(), pd.date_range("2020-01-01", periods=400)
    assert states(model, FRAME, [150, 250], column="b", times=dates, ax=ax) is ax
    points = ax.collections[0]
    legend = np.array([patch.get_facecolor() for patch in ax.get_legend().get_patches()])
    np.testing.assert_array_equal(points.get_offsets()[:, 1], FRAME["b"])
    np.testing.assert_array_equal(points.get_facecolors(), legend[model.predict(FRAME, [150, 250])])
    assert ax.get_ylabel() == "b"


def test_a_long_series_is_thinned_but_keeps_its_extremes(model):
    long = pd.DataFrame(model.sample(50_000)[0], columns=["a", "b"])
    shown = states(model, long, ax=Figure().subplots()).collections[0].get_offsets()[:, 1]
    assert len(shown) < 30_000
    assert (shown.min(), shown.max()) == (long["a"].min(), long["a"].max())


@pytest.mark.parametrize("options", [{"column": "c"}, {"column": 2}, {"times": [1, 2]}])
def test_bad_arguments_are_named(model, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        states(model, FRAME, **options)
