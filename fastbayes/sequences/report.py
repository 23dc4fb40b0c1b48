"""The table that `HiddenMarkovModel.summary` prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..chains.intervals import equal_tails
from .summary import Summary

MOST_COLUMNS = 4


def state_table(summary: Summary, names: Sequence[Any], level: float) -> list[str]:
    """Return a line for each state: its share, its chance of staying, and its first parameters."""
    name, values = next(iter(summary.parameters.items()))
    shown = {name: values.reshape(*values.shape[:2], -1)}
    if "covariance" in summary.parameters:
        shown["sd"] = np.sqrt(np.diagonal(summary.parameters["covariance"], axis1=2, axis2=3))
    elif "variance" in summary.parameters and name != "variance":
        shown["sd"] = np.sqrt(summary.parameters["variance"])
    width = shown[name].shape[2]
    labels = names if len(names) == width else range(width)
    columns = {"P(stay)": np.diagonal(summary.tables, axis1=1, axis2=2)}
    for j in range(min(width, MOST_COLUMNS // len(shown))):
        for title, draws in shown.items():
            if draws.shape[2:] == (width,):
                columns[f"{title}[{labels[j]}]"] = draws[:, :, j]
    table = [
        ["state", *map(str, range(len(summary.shares)))],
        ["share", *(f"{share:.3f}" for share in summary.shares)],
    ]
    for title, draws in columns.items():
        cells = zip(np.nanmean(draws, axis=0), *equal_tails(draws, level), strict=True)
        form = "{:.3f} ({:.3f}, {:.3f})" if title == "P(stay)" else "{:.4g} ({:.4g}, {:.4g})"
        table.append([title, *(form.format(*cell) for cell in cells)])
    padded = ([cell.rjust(max(map(len, column))) for cell in column] for column in table)
    return ["  ".join(row) for row in zip(*padded, strict=True)]
