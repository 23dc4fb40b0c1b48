import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastbayes.families import _records as records
from fastbayes.families._inverse_gamma import DiagonalKernel
from fastbayes.rows._source import Rows
from fastbayes.rows._sparse import compress
from fastbayes.rows.table import Table

tables = given(
    n=st.integers(1, 1100),
    d=st.integers(1, 21),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.sampled_from("CF"),
)


def cells(n, d, dtype, order):
    rng = np.random.default_rng([n, d])
    X = np.where(rng.random((n, d)) < 0.2, np.nan, (10 * rng.normal(size=(n, d))).round(d % 2))
    X[0] = -3
    return np.array(X, dtype, order=order)


@tables
def test_a_table_knows_its_columns(n, d, dtype, order):
    X = cells(n, d, dtype, order)
    table, wide = Table.from_columns(tuple(X.T)), X.astype(float)
    assert_array_equal([table.low, table.high], [np.nanmin(X, axis=0), np.nanmax(X, axis=0)])
    assert_array_equal(table.whole, ~(wide % 1 > 0).any(axis=0))
    for each in (table, Table.from_sparse(sparse.coo_array(wide))):
        assert_allclose(each.total, np.nansum(wide, axis=0), atol=1e-9)
        assert_array_equal(each.n_missing, np.isnan(X).sum(axis=0))


@tables
def test_tiles_hold_the_scaled_cells_in_both_layouts(n, d, dtype, order):
    X, centres, scales = cells(n, d, dtype, order), np.arange(d) / 3, np.arange(d) + 1.0
    chosen = np.random.default_rng(n).integers(n, size=45)
    rows, scaled = Rows(tuple(X.T), centres, scales).take(chosen), (X[chosen] - centres) / scales
    plain, kernel = Rows(tuple(np.asfortranarray(scaled).T)), DiagonalKernel(np.zeros(d))
    stats = records.statistics(kernel, plain)
    assert_allclose(records.statistics(kernel, rows), stats, atol=1e-9)
    predictive = records.predictives(kernel, stats)
    assert_allclose(*(records.scores(kernel, each, predictive, True) for each in (rows, plain)))
    assert_allclose(rows.log_jacobians(), -(~np.isnan(scaled) @ np.log(scales)), atol=1e-12)


@tables
def test_compressing_keeps_every_cell(n, d, dtype, order):
    X = cells(n, d, dtype, order) * (np.arange(n) > n // 2)[:, None]
    starts, columns, values = compress(Rows(tuple(X.T)))
    assert values.all()
    assert_array_equal(sparse.csr_array((values, columns, starts), X.shape).toarray(), X)


def test_sparse_cells_may_be_out_of_order_or_stored_twice():
    matrix = sparse.csr_array(([1.0, 2.0, 0.5, 0.5], [2, 0, 1, 1], [0, 2, 4]), (2, 3))
    table = Table.from_sparse(matrix)
    assert table.high.tolist() == [2, 1, 1] and table.whole.all() and matrix.nnz == 4
    matrix.indices[0] = 3
    with pytest.raises(ValueError, match="no column 3"):
        Table.from_sparse(matrix)
