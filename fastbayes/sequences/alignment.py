"""Undoing label switching: states are recognised by the anchor steps that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ..rows.table import Floats
from .chain import Snapshot

CHECKED_SNAPSHOTS = 48
SAME_STATE = 0.3  # the Dice coefficient of two sets of anchors


@dataclass(frozen=True)
class Match:
    """``principal`` gives each summary state's counterpart in a draw, or -1. ``columns`` gives each
    state of the draw the summary state that it is, or is most like."""

    principal: NDArray[np.intp]
    columns: NDArray[np.int32]


@dataclass(frozen=True)
class Reference:
    """The summary states, as a label for each anchor. The label ``size`` means none."""

    labels: NDArray[np.intp]
    size: int
    is_fixed: bool

    def match(self, snapshot: Snapshot) -> Match:
        n_states, width = len(snapshot.stats), self.size + 1
        cells = np.bincount(self.labels * n_states + snapshot.labels, minlength=width * n_states)
        shared = cells.reshape(width, n_states)
        dice = 2 * shared[:-1] / (shared[:-1].sum(axis=1)[:, None] + shared.sum(axis=0) + 1e-9)
        ours, theirs = linear_sum_assignment(dice, maximize=True)
        if not self.is_fixed:
            close = dice[ours, theirs] > SAME_STATE
            ours, theirs = ours[close], theirs[close]
        principal = np.full(self.size, -1)
        principal[ours] = theirs
        if len(ours) < n_states:
            # A state without anchors joins the one that it is most often next to.
            traffic = snapshot.sizes[:, None] * snapshot.table[:-1]
            dice = shared[:-1] + 0.0
            dice[ours] += (traffic + traffic.T)[theirs] / (2 * snapshot.sizes.sum())
        columns = dice.argmax(axis=0).astype(np.int32)
        columns[theirs] = ours
        return Match(principal, columns[snapshot.roots])

    def select(self, states: NDArray[np.intp]) -> "Reference":
        """Keep these states, in this order."""
        names = np.full(self.size + 1, len(states))
        names[states] = np.arange(len(states))
        return Reference(names[self.labels], len(states), self.is_fixed)

    def memberships(self, snapshots: Sequence[Snapshot]) -> tuple[Floats, Floats]:
        """Return how often each anchor is in each state, and each state's size in each draw."""
        shares, sizes = np.zeros((len(self.labels), self.size)), []
        anchors = np.arange(len(self.labels))
        for snapshot in snapshots:
            match = self.match(snapshot)
            shares[anchors, match.columns[snapshot.labels]] += 1 / len(snapshots)
            sizes.append(np.append(snapshot.root_sizes, 0.0)[match.principal])
        return shares, np.array(sizes)


def find_reference(
    chains: Sequence[Sequence[Snapshot]], is_fixed: bool, fewest_steps: int
) -> Reference:
    """Start from a draw with the commonest number of states, and keep those that most draws have.

    A tie between numbers goes to the first chain.
    """
    snapshots = [snapshot for chain in chains for snapshot in _spread(chain)]
    counts = np.array([np.sum(snapshot.root_sizes >= fewest_steps) for snapshot in snapshots])
    first = snapshots[np.bincount(counts)[counts].argmax()]
    reference = Reference(first.labels.astype(np.intp), len(first.stats), is_fixed)
    for _ in range(2):
        shares, sizes = reference.memberships(snapshots)
        reference = Reference(shares.argmax(axis=1), reference.size, is_fixed)
        if not is_fixed:
            presence = np.mean(sizes >= fewest_steps, axis=0)
            reference = reference.select(np.flatnonzero(presence >= min(0.5, presence.max())))
    return reference


def disagreement(chains: Sequence[Sequence[Snapshot]], is_fixed: bool, fewest_steps: int) -> float:
    """Return the largest share of the anchors that two chains put in different states, with the
    states named after each chain in turn."""
    worst = 0.0
    for chain in chains:
        reference = find_reference([chain], is_fixed, fewest_steps)
        shares = np.array([reference.memberships(_spread(other))[0] for other in chains])
        worst = max(worst, np.ptp(shares, axis=0).max(axis=1).mean())
    return float(worst)


def _spread(chain: Sequence[Snapshot]) -> Sequence[Snapshot]:
    return chain[:: -max(1, len(chain) // CHECKED_SNAPSHOTS)]
