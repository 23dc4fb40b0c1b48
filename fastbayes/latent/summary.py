"""From draws of unordered features to one list of components.

A feature and its complement explain the data equally well, since the offset absorbs the
difference. So features are matched across draws up to their sign, and oriented at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ..rows.table import Floats
from .chain import Snapshot

SIMILAR = 0.8  # 2 a.b / (a.a + b.b), in units of the noise
CHECKED_SNAPSHOTS = 16


@dataclass(frozen=True)
class Components:
    """``draws`` is (draw, component, column), and NaN where a draw lacks the component."""

    draws: Floats
    shares: Floats
    noise_sd: Floats
    mean: Floats

    @property
    def loadings(self) -> Floats:
        return np.nanmean(self.draws, axis=0)


def summarise(chains: Sequence[Sequence[Snapshot]]) -> Components:
    """Keep the features that most of the first chain's draws have, and pool the chains that
    agree with it."""
    reference = _typical(chains[0])
    persistent = _presence(reference, chains[0]) >= 0.5
    pooled = [
        snapshot
        for chain in chains
        if chain is chains[0] or chains_agree([chains[0], chain])
        for snapshot in chain
    ]
    draws = np.full((len(pooled), *reference.loadings.shape), np.nan)
    shares = np.full(draws.shape[:2], np.nan)
    for at, snapshot in enumerate(pooled):
        ours, theirs, signs = _match(reference, snapshot)
        draws[at, ours] = signs[:, None] * snapshot.loadings[theirs]
        shares[at, ours] = 0.5 + signs * (snapshot.shares[theirs] - 0.5)
    noise_sd = np.mean([snapshot.noise_sd for snapshot in pooled], axis=0)
    mean = np.mean([snapshot.mean for snapshot in pooled], axis=0)
    shares = np.nanmean(shares[:, persistent], axis=0)
    return Components(draws[:, persistent], shares, noise_sd, mean)


def chains_agree(chains: Sequence[Sequence[Snapshot]]) -> bool:
    """No feature is nearly always in one chain and nearly never in another."""
    for chain in chains:
        reference = _typical(chain)
        presence = np.array([_presence(reference, other) for other in chains])
        if np.any((presence.max(axis=0) > 0.9) & (presence.min(axis=0) < 0.1)):
            return False
    return True


def oriented(components: Components, centre: Floats, n_rows: int) -> Components:
    """Choose between each feature and its complement, and sort the features by falling share.

    ``centre`` is where the standardised zero lies from the user's. If one choice makes the user's
    offset vanish, it is taken.
    Otherwise a feature is the rarer side, or near a tie the side that adds more.
    """
    whitened, shares = components.loadings / components.noise_sd, components.shares
    offset = (centre + components.mean) / components.noise_sd - shares @ whitened
    # Within its error, the offset is minus the sum of the loadings that are to be flipped.
    flips = np.linalg.lstsq(whitened.T, -offset)[0] > 0.5
    variance = (1 + np.sum(np.where(flips, (1 - shares) / shares, shares / (1 - shares)))) / n_rows
    if np.mean((offset + flips @ whitened) ** 2) > 9 * variance + 0.01:
        flips = np.where(np.abs(shares - 0.5) > 0.25, shares > 0.5, whitened.sum(axis=1) < 0)
    shares = np.where(flips, 1 - shares, shares)
    order = np.argsort(-shares)
    draws = components.draws * np.where(flips, -1.0, 1.0)[:, None]
    return replace(components, draws=draws[:, order], shares=shares[order])


def _spread(chain: Sequence[Snapshot]) -> Sequence[Snapshot]:
    return chain[:: max(1, len(chain) // CHECKED_SNAPSHOTS)]


def _typical(chain: Sequence[Snapshot]) -> Snapshot:
    """Of a few draws from the middle, the one that holds the most persistent features."""
    candidates = _spread(chain[len(chain) // 4 :])[::4]
    return max(candidates, key=lambda one: np.maximum(_presence(one, chain) - 0.5, 0).sum())


def _presence(reference: Snapshot, chain: Sequence[Snapshot]) -> Floats:
    found = [_match(reference, snapshot)[0] for snapshot in _spread(chain)]
    return np.bincount(np.concatenate(found), minlength=len(reference.shares)) / len(found)


def _match(
    reference: Snapshot, snapshot: Snapshot
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    a, b = reference.loadings / reference.noise_sd, snapshot.loadings / reference.noise_sd
    similarity = 2 * (a @ b.T) / np.add.outer((a * a).sum(axis=1), (b * b).sum(axis=1))
    ours, theirs = linear_sum_assignment(np.abs(similarity) ** 4, maximize=True)
    paired = similarity[ours, theirs]
    close = np.abs(paired) > SIMILAR
    return ours[close], theirs[close], np.sign(paired[close])
