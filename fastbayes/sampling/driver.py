"""`sample`: from a log density and a start to checked draws."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..chains.diagnostics import Floats
from ..chains.draws import Draws
from ..chains.outcome import check_room, draws_attached, warn_unconverged
from ..chains.run import Budget, run_chains
from ..chains.settings import RunSettings, check_choice
from ..core.seeding import RandomState, stream_keys
from ._bounds import Bounds, Inside, Unconstrained
from ._density import Density, Sum
from ._walkers import Walkers
from .adaptive import AdaptiveMetropolis, Automatic
from .arguments import (
    Names,
    check_inside,
    off_the_bounds,
    start_heights,
    start_points,
    variable_shapes,
)
from .density import as_density
from .methods import Ensemble, OwnProposal, Slices
from .record import Record
from .team import Indices, Team
from .tempering import Tempering
from .warm_up import Method, Plan

METHODS: dict[str, type[Method]] = {
    "auto": Automatic,
    "metropolis": AdaptiveMetropolis,
    "gibbs": Slices,
    "ensemble": Ensemble,
    "tempering": Tempering,
}
DEFAULT_CHAINS = 4
MOST_DIMS = {"auto": 500, "ensemble": 500, "metropolis": 2000, "tempering": 2000}
FIRST_DRAWS = 4000
MOST_KEPT_VALUES = 2**25


def sample(
    log_density: Any,
    start: ArrayLike,
    *,
    args: Iterable[Any] = (),
    method: Literal["auto", "metropolis", "gibbs", "ensemble", "tempering"] = "auto",
    bounds: Any = None,
    names: Names = None,
    vectorize: bool = False,
    proposal: Callable[[Floats, np.random.Generator], tuple[ArrayLike, float]] | None = None,
    n_chains: int | None = None,
    n_warmup: int | None = None,
    n_draws: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    random_state: RandomState = None,
) -> Draws:
    """Draw from any density that is known up to a constant.

    Parameters
    ----------
    log_density : callable, numba.njit function or scipy.LowLevelCallable
        ``log_density(point, *args)`` takes a float64 vector and returns a number, or -inf outside
        the support. A ``LowLevelCallable`` has the signature ``double (int, double *, void *)``.
        Compiled densities run without the GIL.
    start : array of shape (parameter,) or (chain, parameter)
        One point, or one for each chain. Starts in different modes make those modes known.
    args : tuple
        Further arguments of the density.
    method : {"auto", "metropolis", "gibbs", "ensemble", "tempering"}
        "metropolis" fits its proposals in warm-up. "gibbs" takes slice steps, one coordinate at a
        time. "ensemble" uses stretch and differential-evolution moves. "tempering" adds hot copies
        that look for distant modes. "auto" shares the work between Metropolis moves and slice
        steps by how far each one jumps; above 500 parameters it is "gibbs".
    bounds : sequence of (low, high), optional
        A pair for each parameter, or one pair for all. None is no bound. Write the density in your
        own parameters: the Jacobian of the transform is added for you.
    names : list of str, or dict of name to shape, optional
        The default is one vector, "x".
    vectorize : bool
        Whether the density takes an array of shape (n, parameter) and returns n values.
    proposal : callable, optional
        Your own move: ``proposal(point, rng)`` returns the new point and
        ``log q(point | new) - log q(new | point)``.
    n_chains : int, optional
        The default is the rows of ``start``, or 4; for "ensemble", every walker.
    n_warmup : int, optional
        Draws per chain that tune the moves and are dropped. None goes on until they are tuned.
    n_draws : int, optional
        Draws kept per chain. None goes on until every R-hat is under 1.01 and every bulk and tail
        effective sample size is over 400, and any thinly proposed places have been well visited,
        or until a fixed number of evaluations is spent. Where a chain is slow, a draw is several
        steps: see ``info["steps_per_draw"]``.
    max_time : float, optional
        Seconds, of which warm-up gets at most half.
    n_jobs : int, optional
        Threads. None is every core for a compiled density, and one for Python.
    progress : bool or "auto"
    random_state : int, Generator, RandomState or None

    Returns
    -------
    Draws
        With ``log_density``, the density's value at each draw, and ``info`` about the run.

    Warns
    -----
    ConvergenceWarning
        If the draws fail their diagnostics.

    Notes
    -----
    An error in the density, or a NaN, stops the run. The exception has the offending ``point``
    and the ``draws`` so far as attributes.

    Examples
    --------
    >>> def log_density(x):
    ...     return 2 * np.log(x[0]) - x[0]  # Gamma(3)
    >>> draws = sample(log_density, [1.0], bounds=[(0, None)], names=["rate"], random_state=0)
    >>> draws.converged, round(float(draws["rate"].mean()))
    (True, 3)
    """
    settings = RunSettings(n_chains, n_warmup, n_draws, max_time, n_jobs, progress)
    n_chains, n_warmup, n_draws = settings.n_chains, settings.n_warmup, settings.n_draws
    check_choice("method", method, tuple(METHODS))
    check_choice("vectorize", vectorize, (True, False))
    starts = start_points(start, n_chains)
    n_dims = starts.shape[1]
    method = _resolved(method, n_dims, proposal)
    shapes, box = variable_shapes(names, n_dims), Bounds(bounds, n_dims)
    check_inside(starts, box)
    n_chains = n_chains or (len(starts) if len(starts) > 1 else None)
    sizes = _ensemble_sizes(n_chains, n_dims) if method == "ensemble" else None
    n_chains = n_chains or (sum(sizes) if sizes else DEFAULT_CHAINS)
    first = max(100, math.ceil(FIRST_DRAWS / n_chains))
    check_room(n_chains, n_draws or first, n_dims)
    master, *keys = stream_keys(random_state, 1 + max(2, n_chains))

    density = as_density(
        log_density, n_dims, args if isinstance(args, tuple | list) else (args,), vectorize
    )
    heights = start_heights(density, starts)
    asked_for_threads = n_jobs is not None and not density.compiled and not density.vectorized
    threaded = settings.n_threads > 1 and (asked_for_threads or density.suits_threads(starts))
    transform = None if box.is_free or proposal else box
    if transform is not None:
        density, starts = Unconstrained(density, box), box.unconstrain(off_the_bounds(starts, box))
        heights = start_heights(density, starts)
    elif not box.is_free:
        density = Sum(Inside(box), density)

    n_threads = settings.n_threads if threaded else 1
    if sizes:
        blocks, kept = _ensembles(density, starts, heights, keys, sizes, n_chains)
    else:
        blocks, kept = _chains(density, starts, heights, keys[:n_chains], n_threads)
    most_evaluations = (8 if density.compiled else 1) * (1_000_000 + 50_000 * n_dims)
    open_ended = n_warmup is None and n_draws is None and max_time is None
    team = Team(blocks, n_threads)
    plan = Plan(n_warmup, n_draws, most_evaluations // 4, may_start_again=open_ended)
    rng = np.random.default_rng(master)
    mover = OwnProposal(team, plan, rng, proposal) if proposal else METHODS[method](team, plan, rng)
    record = Record(mover, kept, transform, shapes, _advice(settings, method))

    budget = Budget(first, max(first, MOST_KEPT_VALUES // (n_chains * n_dims)))
    with draws_attached(record.draws_so_far):
        converged = run_chains(
            [record],
            settings,
            budget,
            record.converged,
            spent=lambda: team.n_evaluations > most_evaluations / 2,
            n_reporting=team.n_walkers,
        )
    if not converged:
        warn_unconverged(record.draws, record.doubt or record.advice)
    return record.draws


def _resolved(method: str, n_dims: int, proposal: Any) -> Any:
    if proposal is not None:
        if not callable(proposal):
            raise TypeError(f"proposal must be a function of (point, rng); got {proposal!r}.")
        if method not in ("auto", "metropolis"):
            raise ValueError(f'proposal needs method="metropolis"; got method={method!r}.')
        return "metropolis"
    if n_dims > MOST_DIMS.get(method, n_dims):
        if method == "auto":
            return "gibbs"
        raise ValueError(
            f"method={method!r} takes at most {MOST_DIMS[method]} parameters, and start has "
            f'{n_dims}. Use method="gibbs".'
        )
    return method


def _chains(
    density: Density, starts: Floats, heights: Floats, keys: list[int], n_threads: int
) -> tuple[list[Walkers], Indices]:
    chains = np.arange(len(keys))
    blocks = []
    for block in np.array_split(chains, min(n_threads, len(keys))):
        rows = block % len(starts)
        blocks.append(Walkers(density, starts[rows], heights[rows], [keys[k] for k in block]))
    return blocks, chains


def _ensemble_sizes(n_chains: int | None, n_dims: int) -> tuple[int, int]:
    """Two ensembles that never meet, so that R-hat has something independent to compare."""
    fewest, n_chains = max(8, 2 * n_dims + 2), n_chains or 0
    return max(fewest, (n_chains + 1) // 2), max(fewest, n_chains // 2)


def _ensembles(
    density: Density,
    starts: Floats,
    heights: Floats,
    keys: list[int],
    sizes: tuple[int, int],
    n_chains: int,
) -> tuple[list[Walkers], Indices]:
    """The chains are dealt to the ensembles in turn. Any further walkers only help."""
    blocks = []
    for side, size in enumerate(sizes):
        rows = (side + 2 * np.arange(size)) % len(starts)
        blocks.append(Walkers(density, starts[rows], heights[rows], keys[side : side + 1]))
    chains = np.arange(n_chains)
    return blocks, chains // 2 + chains % 2 * sizes[0]


def _advice(settings: RunSettings, method: str) -> str:
    if settings.max_time is not None:
        return "Raise max_time."
    if settings.n_draws is not None:
        return "Raise n_draws, or leave it None to run until they converge."
    modes = "" if method == "tempering" else ', try method="tempering" if it has several modes'
    return f"Check that the density is proper{modes}, reparameterise it, or set a larger n_draws."
