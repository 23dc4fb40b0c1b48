"""Awkward tables that come with a family and a prior, most of which suit them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import strategies as st
from scipy import sparse, stats

import fastbayes as fb
from tests import awkward

F = fb.families
sizes = st.floats(0.05, 20) | st.sampled_from([1e-300, 1e-99, 1e-29, 1e-8, 1e8, 1e14, 1e99])
rarely = st.sampled_from([False, False, False, False, True])

wisharts = st.builds(
    lambda mean, kappa, dof, scale: fb.priors.NormalInverseWishart(mean, kappa, 17 + dof, scale),
    *[sizes] * 4,
)
inverse_gammas = st.builds(fb.priors.NormalInverseGamma, *[sizes] * 4)
normals = st.builds(stats.norm, sizes, sizes)
independents = st.fixed_dictionaries(
    {"mean": normals, "variance": st.builds(stats.invgamma, sizes, scale=sizes)}
)
betas, gammas = st.builds(stats.beta, sizes, sizes), st.builds(stats.gamma, sizes, scale=sizes)
dirichlets = st.builds(stats.dirichlet, st.lists(sizes, min_size=2, max_size=3))

# Families, their priors, and the largest count that they take (None for any number).
KINDS = [
    (st.sampled_from(["full", "tied"]).map(F.Gaussian), wisharts | independents, None),
    (st.sampled_from(["diag", "spherical"]).map(F.Gaussian), inverse_gammas, None),
    (st.builds(F.Gaussian, sd=sizes), normals, None),
    (st.sampled_from([0.1, 1, 4, 1e9]).map(F.StudentT), wisharts, None),
    (st.just("bernoulli"), betas, 1),
    (st.sampled_from([5, 600, 2**53]).map(F.Binomial), betas, 5),
    (st.just("categorical"), dirichlets, 1),
    (st.just("multinomial"), dirichlets, 2**53),
    (st.just("poisson"), gammas, 2**53),
    (st.just("exponential"), gammas, np.inf),
]
COLUMNS = [
    [0.5, 1.25, 3.0, -2.0, 7.5],
    [0, 1, 2, 10**15],
    [True, False],
    ["a", "b", " ", "é"],
    ["1", "2.5", "inf"],
    ["only"],
    [b"x", b"y"],
    [1, "a", 2.5],
    [pd.Timestamp("2020-01-01")],
    [(1, 2), [3]],
    [1j],
]


@dataclass
class Problem:
    """``new`` has the same columns as ``X``, and other values."""

    X: Any
    new: Any
    family: Any = "auto"
    prior: Any = None
    per_row: dict = field(default_factory=dict)


@st.composite
def _counts(draw, n, d, most):
    rng = np.random.default_rng(draw(awkward.seeds))
    X = rng.poisson(draw(st.sampled_from([0, 0.3, 4, 1e6, 1e15])), (n, d)).clip(0, most)
    X = X * draw(st.sampled_from([1, 1, 1e-300, 0.5, 1e120])) if most == np.inf else X
    if draw(rarely):
        X = np.where(rng.random((n, draw(st.sampled_from([1, d])))) < 0.3, np.nan, X)
    forms = [sparse.csr_array, sparse.coo_matrix, pd.DataFrame]
    return draw(st.sampled_from(forms) | awkward.layouts)(X)


@st.composite
def _numbers(draw, n, d):
    X = draw(awkward.arrays(n, d))
    if draw(rarely):
        holes = np.random.default_rng(draw(awkward.seeds)).random((n, d)) < 0.3
        X = np.ma.masked_array(np.asarray(X), holes, fill_value=0)
    return X


@st.composite
def _frame(draw, n, kinds):
    rng = np.random.default_rng(draw(awkward.seeds))
    gappy = draw(st.sampled_from([0, 0, 0.3, 1]))
    cells = {
        f"c{j}": [None if rng.random() < gappy * (j % 2) else values[rng.integers(len(values))]
                  for _ in range(n)]
        for j, values in enumerate(kinds)
    }  # fmt: skip
    forms = [
        lambda: pd.DataFrame(cells),
        lambda: pd.DataFrame(cells, dtype=object),
        lambda: pd.DataFrame(cells).convert_dtypes(),
        lambda: pd.DataFrame(cells).apply(_declared),
        lambda: pl.DataFrame(cells, strict=False) if _are_plain(kinds) else pd.DataFrame(cells),
    ]
    return draw(st.sampled_from(forms))()


def _are_plain(kinds):
    return all(COLUMNS.index(values) < 7 for values in kinds)


def _declared(column):
    return column.astype("category") if column.map(type).eq(str).any() else column


@st.composite
def problems(draw):
    n, d = max(draw(awkward.row_counts), 1), max(draw(awkward.column_counts), 1)
    if draw(rarely):
        columns = st.sampled_from(COLUMNS[:4]) | st.sampled_from(COLUMNS)
        kinds = draw(st.lists(columns, min_size=1, max_size=4))
        given = st.sampled_from(["poisson", "categorical", "student_t", "bernoulli", "multinomial"])
        family = draw(st.just("auto") | st.fixed_dictionaries({"c0": given}))
        return Problem(draw(_frame(n, kinds)), draw(_frame(n, kinds)), family)
    families, priors, most = draw(st.sampled_from(KINDS))
    cells = _numbers(n, d) if most is None or draw(rarely) else _counts(n, d, most)
    family, prior, per_row = draw(families), draw(st.none() | priors), {}
    if draw(rarely) and getattr(family, "per_row", None):
        per_row[family.per_row] = draw(awkward.arrays(n) | st.just(np.arange(n) + 5))
    if draw(rarely) and not per_row:
        family, prior = {0: family}, None if prior is None else {0: prior}
    return Problem(draw(cells), draw(cells), family, prior, per_row)
