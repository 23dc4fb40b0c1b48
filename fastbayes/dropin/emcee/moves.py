"""emcee's moves. The built-in ones run compiled; a subclass runs through its Python methods."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...chains.arrays import real_array
from ...chains.diagnostics import Floats
from ...chains.settings import check_choice, check_count, check_positive
from ...sampling import _ensemble, _metropolis
from ...sampling._bounds import Bounds, Inside
from ...sampling._walkers import Walkers
from ...sampling.fitting import lower_factor
from .model import Model
from .state import MOST_WALKERS, State

__all__ = [
    "DEMove",
    "DESnookerMove",
    "GaussianMove",
    "KDEMove",
    "MHMove",
    "Move",
    "RedBlueMove",
    "StretchMove",
    "WalkMove",
]

Mask = NDArray[np.bool]


class Move:
    """The base of every move. A subclass defines ``propose(model, state) -> (state, accepted)``.

    Examples
    --------
    >>> class Reflect(Move):  # for a density that is symmetric about zero
    ...     def propose(self, model, state):
    ...         flip = model.random.rand(len(state.coords)) < 0.5
    ...         state.coords[flip] *= -1
    ...         return state, flip
    """

    def propose(self, model: Model, state: State) -> tuple[State, Mask]:
        """Take one step, and return the state and which walkers moved."""
        raise NotImplementedError(f"{type(self).__name__} must define propose.")

    def tune(self, state: State, accepted: Mask) -> None:
        """Called after each step of a run with ``tune=True``."""

    def update(
        self, old_state: State, new_state: State, accepted: Mask, subset: Mask | None = None
    ) -> State:
        """Copy in the accepted rows of ``new_state``, which holds the walkers of ``subset``."""
        walkers = np.arange(len(accepted)) if subset is None else np.flatnonzero(subset)
        rows = np.flatnonzero(accepted[walkers])
        old_state.coords[walkers[rows]] = new_state.coords[rows]
        old_state.log_prob[walkers[rows]] = new_state.log_prob[rows]
        if new_state.blobs is not None:
            if old_state.blobs is None:
                raise ValueError("A State that has log_prob must have its blobs too.")
            old_state.blobs = old_state.blobs.astype(
                np.result_type(old_state.blobs, new_state.blobs)
            )
            old_state.blobs[walkers[rows]] = new_state.blobs[rows]
        return old_state

    def _test(
        self, model: Model, state: State, subset: Mask, proposal: tuple[Floats, Floats]
    ) -> Mask:
        coords, log_ratios = proposal
        log_prob, blobs = model.compute_log_prob_fn(coords)
        accepted, thresholds = subset.copy(), -model.random.standard_exponential(len(coords))
        with np.errstate(invalid="ignore"):
            accepted[subset] = log_prob - state.log_prob[subset] + log_ratios > thresholds
        self.update(state, State(coords, log_prob, blobs), accepted, subset)
        return accepted


class MHMove(Move):
    """Metropolis-Hastings, with ``proposal_function(coords, random) -> (coords, log ratios)``.

    Examples
    --------
    >>> move = MHMove(lambda x, random: (x + random.randn(*x.shape), np.zeros(len(x))))
    """

    def __init__(
        self, proposal_function: Callable[..., tuple[Floats, Floats]], ndim: int | None = None
    ) -> None:
        self.get_proposal, self.ndim = proposal_function, ndim

    def propose(self, model: Model, state: State) -> tuple[State, Mask]:
        self._check(*state.coords.shape)
        proposal = self.get_proposal(state.coords.copy(), model.random)
        return state, self._test(model, state, np.ones(len(state.coords), bool), proposal)

    def _check(self, nwalkers: int, ndim: int) -> None:
        if self.ndim not in (None, ndim):
            raise ValueError(
                f"The move is for {self.ndim} parameters, and the walkers have {ndim}."
            )


class GaussianMove(MHMove):
    """A Gaussian random walk.

    Parameters
    ----------
    cov : float, vector of variances, or matrix
    mode : {"vector", "random", "sequential"}
        Move every coordinate, a random one, or each in turn. A matrix needs "vector".
    factor : float, optional
        Each step is scaled by a log-uniform number between 1 / factor and factor.

    Examples
    --------
    >>> move = GaussianMove([0.1, 0.5], mode="random")
    """

    def __init__(self, cov: ArrayLike, mode: str = "vector", factor: float | None = None) -> None:
        cov = real_array("cov", cov)
        if cov.ndim > 2 or not cov.size or len(set(cov.shape)) > 1 or not np.isfinite(cov).all():
            raise ValueError(f"cov must be a finite number, vector or square matrix; got {cov}.")
        check_choice("mode", mode, ("vector", "random", "sequential")[: 1 if cov.ndim == 2 else 3])
        check_positive("factor", factor)
        if factor is not None and factor < 1:
            raise ValueError(f"factor must be at least 1; got {factor!r}.")
        if (np.diagonal(cov) if cov.ndim == 2 else cov).min() < 0:
            raise ValueError(f"cov must not hold negative variances; got {cov}.")
        self.scale = _semidefinite_factor(cov) if cov.ndim == 2 else np.sqrt(cov)
        self.mode, self.jitter, self.n_steps = mode, math.log(factor or 1), 0
        super().__init__(self._walked, len(cov) if cov.ndim else None)

    def _compiled(self, walkers: Walkers) -> _metropolis.RandomWalk:
        self._check(walkers.n_walkers, walkers.n_dims)
        scale = self.scale if self.scale.ndim else np.full(walkers.n_dims, self.scale)
        if self.mode == "vector":
            return _metropolis.RandomWalk(walkers, scale, jitter=self.jitter)
        first = self.n_steps if self.mode == "sequential" else None
        return _metropolis.CoordinateWalk(walkers, scale, self.jitter, first)

    def _walked(self, coords: Floats, random: np.random.RandomState) -> tuple[Floats, Floats]:
        walkers = _free_walkers(coords, random)
        self._compiled(walkers).apply()
        self.n_steps += 1
        return walkers.points, np.zeros(len(coords))


class RedBlueMove(Move):
    """Moves each of ``nsplits`` groups of walkers in turn, given the others.

    A subclass defines ``get_proposal(group, other_groups, random) -> (coords, log ratios)``.

    Parameters
    ----------
    nsplits : int
    randomize_split : bool
        Deal the groups afresh at every step.
    live_dangerously : bool
        Allow fewer walkers than twice the parameters.

    Examples
    --------
    >>> class Jump(RedBlueMove):
    ...     def get_proposal(self, group, others, random):
    ...         a, b = random.permutation(np.concatenate(others))[:2]
    ...         return group + (a - b), np.zeros(len(group))
    """

    def __init__(
        self, nsplits: int = 2, randomize_split: bool = True, live_dangerously: bool = False
    ) -> None:
        check_count("nsplits", nsplits, low=2, optional=False, high=MOST_WALKERS)
        self.nsplits, self.randomize_split = nsplits, randomize_split
        self.live_dangerously = live_dangerously

    def setup(self, coords: Floats) -> None:
        """Called before each step."""

    def get_proposal(
        self, sample: Floats, complement: list[Floats], random: np.random.RandomState
    ) -> tuple[Floats, Floats]:
        """Return proposals for one group given the others, and their log Hastings ratios."""
        walkers = _free_walkers(np.concatenate([sample, *complement]), random)
        return self._engine(walkers, self.nsplits, False).propose_first(len(sample))

    def propose(self, model: Model, state: State) -> tuple[State, Mask]:
        self._check(*state.coords.shape)
        self.setup(state.coords)
        groups = np.arange(len(state.coords)) % self.nsplits
        if self.randomize_split:
            model.random.shuffle(groups)
        masks = [groups == group for group in range(groups.max() + 1)]
        accepted = np.zeros(len(groups), bool)
        for mask in masks:
            others = [state.coords[other] for other in masks if other is not mask]
            proposal = self.get_proposal(state.coords[mask], others, model.random)
            accepted |= self._test(model, state, mask, proposal)
        return state, accepted

    def _check(self, nwalkers: int, ndim: int) -> None:
        if nwalkers < 2 * ndim and not self.live_dangerously:
            raise RuntimeError(
                f"{nwalkers} walkers are too few for {ndim} parameters: use at least {2 * ndim}, "
                "or give the move live_dangerously=True."
            )

    def _compiled(self, walkers: Walkers) -> _ensemble.EnsembleMove:
        self._check(walkers.n_walkers, walkers.n_dims)
        return self._engine(walkers, self.nsplits, self.randomize_split)

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        raise NotImplementedError(f"{type(self).__name__} must define get_proposal.")


class StretchMove(RedBlueMove):
    """Goodman and Weare's stretch move, with scales between 1 / a and a.

    Examples
    --------
    >>> move = StretchMove(a=1.5)
    """

    def __init__(self, a: float = 2.0, **splitting: Any) -> None:
        check_positive("a", a, optional=False)
        super().__init__(**splitting)
        self.a = a

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        return _ensemble.Stretch(walkers, self.a, *groups)


class WalkMove(RedBlueMove):
    """Goodman and Weare's walk move, with the covariance of ``s`` other walkers (None: all).

    Examples
    --------
    >>> move = WalkMove(s=3)
    """

    def __init__(self, s: int | None = None, **splitting: Any) -> None:
        check_count("s", s, low=2, high=MOST_WALKERS)
        super().__init__(**splitting)
        self.s = s

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        return _ensemble.Walk(walkers, self.s, *groups)


class DEMove(RedBlueMove):
    """Differential evolution, with a scale of ``gamma0`` that varies by a relative ``sigma``.

    The default ``gamma0`` is 2.38 / sqrt(2 ndim).

    Examples
    --------
    >>> moves = [(DEMove(), 0.9), (DEMove(gamma0=1.0), 0.1)]
    """

    def __init__(self, sigma: float = 1e-5, gamma0: float | None = None, **splitting: Any) -> None:
        _check_finite(sigma=sigma, gamma0=1.0 if gamma0 is None else gamma0)
        super().__init__(**splitting)
        self.sigma, self.gamma0 = sigma, gamma0

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        return _ensemble.Differential(walkers, self.gamma0, self.sigma, *groups)


class DESnookerMove(RedBlueMove):
    """Ter Braak and Vrugt's snooker move, with a scale of ``gammas``.

    Examples
    --------
    >>> moves = [(DEMove(), 0.8), (DESnookerMove(), 0.2)]
    """

    def __init__(self, gammas: float = 1.7, **splitting: Any) -> None:
        _check_finite(gammas=gammas)
        splitting.setdefault("nsplits", 4)
        super().__init__(**splitting)
        self.gammas = gammas

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        return _ensemble.Snooker(walkers, self.gammas, *groups)


class KDEMove(RedBlueMove):
    """Draws from a kernel density estimate of the other walkers, of which it needs many.

    ``bw_method`` is as in ``scipy.stats.gaussian_kde``; a function is asked once for each run.

    Examples
    --------
    >>> move = KDEMove(bw_method="silverman")
    """

    def __init__(self, bw_method: Any = None, **splitting: Any) -> None:
        if isinstance(bw_method, str):
            check_choice("bw_method", bw_method, ("scott", "silverman"))
        elif not callable(bw_method):
            check_positive("bw_method", bw_method)
        super().__init__(**splitting)
        self.bw_method = bw_method

    def _engine(self, walkers: Walkers, *groups: Any) -> _ensemble.EnsembleMove:
        rule, ndim = self.bw_method or "scott", walkers.n_dims
        if callable(rule):
            from scipy.stats import gaussian_kde

            helpers = walkers.points[math.ceil(walkers.n_walkers / self.nsplits) :]
            rule = gaussian_kde(helpers.T, rule).factor
        elif isinstance(rule, str):
            counts = np.maximum(1, np.arange(walkers.n_walkers))
            rule = (counts * ((ndim + 2) / 4 if rule == "silverman" else 1)) ** (-1 / (ndim + 4))
        return _ensemble.KernelDensity(walkers, rule, *groups)


COMPILED = (GaussianMove, StretchMove, WalkMove, DEMove, DESnookerMove, KDEMove)


def _check_finite(**numbers: Any) -> None:
    for name, value in numbers.items():
        if not isinstance(value, Real) or not math.isfinite(value):
            raise ValueError(f"{name} must be a finite number; got {value!r}.")


def _free_walkers(coords: Floats, random: np.random.RandomState) -> Walkers:
    """Walkers on a flat density, where every symmetric proposal is accepted."""
    flat = Inside(Bounds(None, coords.shape[1]))
    return Walkers(flat, coords, np.zeros(len(coords)), [int(random.random_sample() * 2**53)])


def _semidefinite_factor(cov: Floats) -> Floats:
    scales = np.sqrt(np.diagonal(cov))
    units = np.where(scales > 0, scales, 1.0)
    variances, axes = np.linalg.eigh(cov / np.outer(units, units))
    if variances[0] < -1e-8:
        raise ValueError("cov must be positive semidefinite.")
    return lower_factor((axes * np.sqrt(np.maximum(variances, 0))).T * scales)
