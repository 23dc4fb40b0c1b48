"""The lowest density between two components, against a fine grid."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from fastbayes.mixture._ridgeline import Landscape


@given(gap=st.floats(4, 40), log_width=st.floats(0, 8), swapped=st.booleans())
def test_a_valley_is_found_between_any_widths(gap, log_width, swapped):
    order = slice(None, None, -1 if swapped else 1)
    means, sds = np.array([0.0, gap])[order], np.exp([0.0, log_width])[order]
    landscape = Landscape(np.zeros(2), means[:, None], sds[:, None, None] ** 2)
    (saddle,) = landscape.saddles(np.array([0]), np.array([1]))
    heights = special.logsumexp(
        stats.norm(means, sds).logpdf(np.linspace(0, gap, 9999)[:, None]), 1
    )
    found, expected = landscape.peaks().max() - saddle, np.ptp(heights)
    assert 0.6 * expected < found < expected + 0.01
