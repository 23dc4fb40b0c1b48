"""Pairing the unordered parts of many draws with those of one reference, which some may lack."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from .diagnostics import Floats

Stack = TypeVar("Stack", bound=NDArray[Any])


def best_pairs(likeness: Floats, least: float) -> NDArray[np.intp]:
    """From (draw, reference part, part of the draw), return each reference part's partner, or -1.

    The pairs have the greatest total likeness, and those not above ``least`` are then dropped.
    """
    partners = np.where(likeness.max(axis=2) > least, likeness.argmax(axis=2), -1)
    ordered = np.sort(partners, axis=1)
    # Where no two parts have the same first choice, those choices are the best pairs.
    is_contested = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    for draw in np.flatnonzero(is_contested.any(axis=1)):
        ours, theirs = linear_sum_assignment(likeness[draw], maximize=True)
        partners[draw] = -1
        partners[draw, ours] = np.where(likeness[draw, ours, theirs] > least, theirs, -1)
    return partners


def spread(draws: Stack, count: int) -> Stack:
    """Return at least this many evenly spaced draws, if there are so many, from the last back."""
    return draws[:: -max(1, len(draws) // count)]  # type: ignore[return-value]
