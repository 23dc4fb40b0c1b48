"""From draws of unordered features to one list of components.

A feature and its complement explain the data equally well, since the offset absorbs the
difference. So features are matched across draws up to their sign, and oriented at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..chains.matching import best_pairs, spread
from ..rows.table import Floats

SIMILAR = 0.8  # 2 a.b / (a.a + b.b), in units of the noise
CHECKED_SNAPSHOTS = 16

# Stacked results of Sampler.snapshot, each filled up with lines of zeros.
Snapshots = Floats


@dataclass(frozen=True)
class Components:
    """``draws`` is (draw, component, column), and NaN where a draw lacks the component.
    ``loadings`` is their mean."""

    draws: Floats
    loadings: Floats
    shares: Floats
    noise_sd: Floats
    mean: Floats

    @property
    def offset(self) -> Floats:
        return self.mean - self.shares @ self.loadings


def stacked(snapshots: Sequence[Floats]) -> Snapshots:
    stack = np.zeros((len(snapshots), max(3, *map(len, snapshots)), snapshots[0].shape[1]))
    for lines, snapshot in zip(stack, snapshots, strict=True):
        lines[: len(snapshot)] = snapshot
    return stack


def summarise(chains: Sequence[Sequence[Floats]]) -> Components:
    """Keep the features that most of the first chain's draws have, and pool the chains that
    agree with it."""
    first = stacked(chains[0])
    reference = _typical(first)
    persistent = _presence(reference, first) >= 0.5
    agreeing = [chain for chain in chains[1:] if disputed([first, stacked(chain)]) == 0]
    pooled = stacked([snapshot for chain in (chains[0], *agreeing) for snapshot in chain])
    partners, signs = _match(reference, pooled)
    partners, signs = partners[:, persistent], signs[:, persistent]
    lines = pooled[np.arange(len(pooled))[:, None], 2 + partners]
    lines[partners < 0] = np.nan
    draws = signs[..., None] * lines[..., :-1]
    shares = np.nanmean(0.5 + signs * (lines[..., -1] - 0.5), axis=0)
    noise_sd, mean = pooled[:, :2, :-1].mean(axis=0)
    return Components(draws, np.nanmean(draws, axis=0), shares, noise_sd, mean)


def disputed(chains: Sequence[Snapshots]) -> int:
    """Count the features that are nearly always in one chain and nearly never in another."""
    count = 0
    for reference in map(_typical, chains):
        presence = np.array([_presence(reference, other) for other in chains])
        count += np.sum((presence.max(axis=0) > 0.9) & (presence.min(axis=0) < 0.1))
    return int(count)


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
    order, signs = np.argsort(-shares), np.where(flips, -1.0, 1.0)[:, None]
    draws, loadings = (components.draws * signs)[:, order], (components.loadings * signs)[order]
    return replace(components, draws=draws, loadings=loadings, shares=shares[order])


def _typical(chain: Snapshots) -> Floats:
    """Of a few later draws, the one that holds the most persistent features."""
    candidates = spread(chain[len(chain) // 4 :], 4)
    best = max(candidates, key=lambda one: np.maximum(_presence(one, chain) - 0.5, 0).sum())
    return best[: 2 + np.count_nonzero(best[2:, -1])]


def _presence(reference: Floats, chain: Snapshots) -> Floats:
    return np.mean(_match(reference, spread(chain, CHECKED_SNAPSHOTS))[0] >= 0, axis=0)


def _match(reference: Floats, snapshots: Snapshots) -> tuple[NDArray[np.intp], Floats]:
    """Return each reference feature's partner in each draw, or -1, and the sign between them."""
    a, b = (each[..., 2:, :-1] / reference[0, :-1] for each in (reference, snapshots))
    norms = np.vecdot(a, a)[:, None] + np.vecdot(b, b)[:, None]
    similarity = 2 * (a @ b.swapaxes(1, 2)) / np.where(norms, norms, 1.0)
    partners = best_pairs(np.square(np.square(similarity)), SIMILAR**4)
    return partners, np.sign(np.take_along_axis(similarity, partners[..., None], 2)[..., 0])
