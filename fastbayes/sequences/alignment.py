"""Undoing label switching: states are recognised by the anchor steps that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..chains.matching import best_pairs, spread
from ..rows.table import Floats
from ._alignment import overlaps, visits
from .chain import Snapshots

CHECKED_SNAPSHOTS = 48
SAME_STATE = 0.3  # the Dice coefficient of two sets of anchors


@dataclass(frozen=True)
class Match:
    """For each draw, ``principal`` gives each summary state's counterpart in it, or -1, and
    ``columns`` gives each of its states the summary state that it is, or is most like."""

    principal: NDArray[np.intp]
    columns: NDArray[np.int32]


@dataclass(frozen=True)
class Reference:
    """The summary states, as a label for each anchor. The label ``size`` means none."""

    labels: NDArray[np.int32]
    size: int
    is_fixed: bool

    def match(self, snapshots: Snapshots) -> Match:
        sizes, draws = snapshots["stats"][..., 0], np.arange(len(snapshots))[:, None]
        shared = overlaps(snapshots["labels"], self.labels, self.size + 1, sizes.shape[1])
        named = shared[:, :-1]
        dice = 2 * named / (named[:1].sum(axis=2)[..., None] + shared.sum(axis=1)[:, None] + 1e-9)
        principal = best_pairs(dice, -1.0 if self.is_fixed else SAME_STATE)
        if self.is_fixed:
            return Match(principal, np.argsort(principal, axis=1).astype(np.int32))
        # A state without anchors joins the one that it is most often next to.
        traffic = sizes[..., None] * snapshots["table"][:, :-1] / (2 * sizes[0].sum())
        traffic = traffic[draws, principal] + traffic[draws, :, principal]
        columns = np.argmax(named + traffic * (principal >= 0)[..., None], axis=1).astype(np.int32)
        at, ours = np.nonzero(principal >= 0)
        columns[at, principal[at, ours]] = ours
        return Match(principal, columns[draws, snapshots["roots"]])

    def select(self, states: NDArray[np.intp]) -> "Reference":
        """Keep these states, in this order."""
        names = np.full(self.size + 1, len(states), np.int32)
        names[states] = np.arange(len(states))
        return Reference(names[self.labels], len(states), self.is_fixed)

    def memberships(self, snapshots: Snapshots, match: Match) -> Floats:
        """Return how often each anchor is in each state."""
        return visits(snapshots["labels"], match.columns, self.size) / len(snapshots)


def find_reference(chains: Sequence[Snapshots], is_fixed: bool, fewest_steps: int) -> Reference:
    """Start from a draw with the commonest number of states, and keep those that most draws have.

    A tie between numbers goes to the first chain.
    """
    snapshots = np.concatenate([spread(chain, CHECKED_SNAPSHOTS) for chain in chains])
    is_counted = snapshots["root_sizes"] >= fewest_steps
    counts, draws = is_counted.sum(axis=1), np.arange(len(snapshots))[:, None]
    first = snapshots["labels"][np.bincount(counts)[counts].argmax()]
    reference = Reference(first.astype(np.int32), is_counted.shape[1], is_fixed)
    for _ in range(2):
        match = reference.match(snapshots)
        labels = reference.memberships(snapshots, match).argmax(axis=1).astype(np.int32)
        reference = Reference(labels, reference.size, is_fixed)
        if not is_fixed:
            presence = np.mean(is_counted[draws, match.principal] & (match.principal >= 0), axis=0)
            reference = reference.select(np.flatnonzero(presence >= min(0.5, presence.max())))
    return reference


def disagreement(chains: Sequence[Snapshots], is_fixed: bool, fewest_steps: int) -> float:
    """Return the largest share of the anchors that two chains put in different states, with the
    states named after each chain in turn."""
    worst, chains = 0.0, [spread(chain, CHECKED_SNAPSHOTS) for chain in chains]
    for chain in chains:
        reference = find_reference([chain[::-1]], is_fixed, fewest_steps)
        shares = [reference.memberships(other, reference.match(other)) for other in chains]
        worst = max(worst, np.ptp(shares, axis=0).max(axis=1).mean())
    return float(worst)
