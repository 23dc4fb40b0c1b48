from types import SimpleNamespace

import numpy as np
import pytest

import fastbayes as fb

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")
plots = pytest.importorskip("fastbayes.plot.draws")
corner, trace = plots.corner, plots.trace

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture
def draws():
    rng = np.random.default_rng(0)
    yield fb.Draws.from_dict({"b": rng.normal(size=(3, 4000, 2)), "k": rng.poisson(2, (3, 4000))})
    plt.close("all")


def test_corner_regions_hold_their_probabilities(draws):
    grid = plt.subplots(2, 2)[1]
    assert corner(draws, "b", truths=[0, 1], ax=grid) is grid
    panel = grid[1, 0]
    assert (panel.get_xlabel(), panel.get_ylabel(), grid[0, 1].axison) == ("b[0]", "b[1]", False)
    outlines = [part.get_paths()[0] for part in panel.collections if not part.filled]
    masses = [outline.contains_points(draws.flat[:, :2]).mean() for outline in outlines]
    assert masses == pytest.approx([0.95, 0.68], abs=0.03)


def test_trace_draws_each_chain_of_a_fitted_model(draws):
    ax = plt.subplots()[1]
    assert trace(SimpleNamespace(draws_=draws), ["k", "b[1]"], ax=ax) is ax
    top, bottom = ax.child_axes
    assert (top.get_ylabel(), bottom.get_ylabel(), len(top.lines)) == ("k", "b[1]", 3)
    numbers, values = bottom.lines[2].get_data()
    np.testing.assert_array_equal(values, draws["b"][2, numbers, 1])


@pytest.mark.parametrize("plot", [corner, trace])
def test_constant_and_single_draws_render(plot, draws):
    still = fb.Draws.from_dict({"a": [[0.25]], "n": [[3]]})
    ax = plot(still)
    ax.figure.canvas.draw()
    assert ax.child_axes[-1].has_data()


@pytest.mark.parametrize("plot", [corner, trace])
def test_refusals(plot, draws):
    with pytest.raises(ValueError, match="names"):
        plot(fb.Draws(np.zeros((1, 5, 17))))
    with pytest.raises(KeyError, match="sigma"):
        plot(draws, "sigma")
    with pytest.raises(TypeError, match="draws_"):
        plot(object())
