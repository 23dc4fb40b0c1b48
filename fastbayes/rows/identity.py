"""The fingerprint of a table, without turning its categories back into text row by row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inference.fingerprint import Fingerprint, fingerprint
from .labels import Labels
from .table import Table


def fingerprint_of_table(X: Any, table: Table) -> Fingerprint:
    """``X`` is what the table was read from. A sparse matrix counts as one column of entries."""
    if table.sparse is not None:
        entries = table.sparse.data != 0
        return fingerprint((table.sparse.data + np.pi * table.sparse.indices)[entries])
    if type(X) is np.ndarray and X.dtype.kind in "biuf":
        return fingerprint(X)
    parts = [
        fingerprint_of_codes(column, table.categories[j])
        if j in table.categories
        else fingerprint(column)
        for j, column in enumerate(table.columns)
    ]
    return Fingerprint(tuple(part.columns[0] for part in parts))


def fingerprint_of_codes(codes: NDArray[Any], labels: Labels) -> Fingerprint:
    """A column's digest is the sum of its cells', so each label's is needed once."""
    places = np.fmin(codes, len(labels)).astype(np.intp) if codes.dtype.kind == "f" else codes
    counts = np.bincount(places, minlength=len(labels) + 1).tolist()
    digests = fingerprint(labels[None, :], [np.nan]).columns
    return Fingerprint(
        (sum(n * digest for n, digest in zip(counts, digests, strict=True)) % 2**64,)
    )
