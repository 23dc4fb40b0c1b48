import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fastbayes.inference.fingerprint import fingerprint, fingerprint_of_arguments


@given(st.lists(st.floats(), min_size=2, max_size=80), st.randoms())
def test_batches_add_up_in_any_order(values, random):
    shuffled = random.sample(values, len(values))
    assert fingerprint(values) == fingerprint(shuffled[:1]) + fingerprint(shuffled[1:])


def test_small_changes_are_seen():
    counts = [[a, b, c] for a in range(20) for b in range(a + 1) for c in range(b + 1)]
    assert len({fingerprint(row) for row in counts}) == len(counts)
    assert not fingerprint([1.0]).matches(fingerprint([np.nextafter(1, 2)]))
    assert not fingerprint([1.0]).matches(fingerprint([1.0, 0.0]))


def test_storage_does_not_matter():
    table = np.arange(12).reshape(6, 2)
    assert fingerprint(table) == fingerprint(*table.T.astype("f4")) == fingerprint(table.tolist())
    frame = pd.DataFrame({"a": [0.0, 2.0], "b": ["x", "y"]})
    assert fingerprint(frame) == fingerprint([-0.0, 2], ["y", "x"])


def test_covariates_may_differ_between_functions():
    x, z, y, other = np.random.default_rng(0).normal(size=(4, 9))
    assert fingerprint_of_arguments((x, y)).matches(fingerprint_of_arguments({"z": z, "y": y}))
    assert fingerprint_of_arguments((x, y)).matches(fingerprint(y))
    assert not fingerprint_of_arguments((x, y)).matches(fingerprint(other))
    assert not fingerprint_of_arguments(y).matches(fingerprint_of_arguments(other))
    assert fingerprint_of_arguments(object()) is None
