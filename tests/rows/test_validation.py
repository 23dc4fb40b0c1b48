import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from fastbayes.rows import cells
from fastbayes.rows.validation import read_table

COLUMNS = {
    "size": [1.5, None, 3.0, 4.0],
    "count": [3, 1, 2, 2],
    "kind": ["b", "a", None, "b"],
    "flag": [True, False, True, True],
}
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS),
    "objects": pd.DataFrame(COLUMNS, dtype=object),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "declared": pd.DataFrame(COLUMNS).astype({"kind": "category", "count": "u1", "size": "f2"}),
    "polars": pl.DataFrame(COLUMNS),
    "polars declared": pl.DataFrame(COLUMNS).cast({"kind": pl.Categorical}),
}


@pytest.mark.parametrize("most_copied", [0, 100])
@pytest.mark.parametrize("name", FRAMES)
def test_every_kind_of_frame_gives_the_same_table(name, most_copied, monkeypatch):
    monkeypatch.setattr(cells, "MOST_COPIED_ROWS", most_copied)
    expected = [[1.5, np.nan, 3, 4], [3, 1, 2, 2], [1, 0, np.nan, 1], [1, 0, 1, 1]]
    table = read_table(BaseEstimator(), FRAMES[name], reset=True)
    assert_array_equal(table.columns, expected)
    assert {j: list(each) for j, each in table.categories.items()} == {2: [*"ab"], 3: [False, True]}
    numbers = read_table(BaseEstimator(), FRAMES[name][["size", "count"]], reset=True)
    assert_array_equal(numbers.columns, expected[:2])


@pytest.mark.parametrize("names", [["a", "b"], [2020, 2021], [0, 1]])
def test_columns_that_changed_places_are_refused(names):
    estimator, frame = BaseEstimator(), pd.DataFrame(np.eye(2), columns=names)
    read_table(estimator, frame, reset=True)
    assert read_table(estimator, frame, reset=False).names == tuple(names)
    with pytest.raises(ValueError, match="order"):
        read_table(estimator, frame[names[::-1]], reset=False)
    read_table(estimator, np.eye(3), reset=True)
    assert vars(estimator) == {"n_features_in_": 3}


def test_a_sparse_matrix_is_left_as_it_was():
    matrix = sparse.csr_array(([1, 2], [2, 0], [0, 2]), (1, 3))
    assert read_table(BaseEstimator(), matrix, reset=True).total.tolist() == [2, 0, 1]
    assert matrix.indices.tolist() == [2, 0] and matrix.dtype.kind == "i"


def test_columns_need_their_own_names():
    with pytest.raises(ValueError, match="several columns named 'a'"):
        read_table(BaseEstimator(), pd.DataFrame(np.eye(2), columns=["a", "a"]), reset=True)


def test_tables_and_families_need_neither_scikit_learn_nor_scipy():
    script = """
import sys, numpy as np
from fastbayes.families.lookup import resolve_family
from fastbayes.rows.cells import table_of_cells
table = table_of_cells(np.array([[1.5, "a"], [2.5, "b"], [4, "a"]], object))
model, _ = resolve_family("auto").prepare(table, None)
model.kernel(model.rows(table))
assert not {"sklearn", "scipy", "narwhals"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
