"""What a sampler of a user's model says when it stops short."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from .diagnostics import LEAST_ESS, MOST_RHAT
from .draws import Draws
from .run import ConvergenceWarning

MOST_VALUES = 2**31


def check_room(n_chains: int, n_draws: int, n_values: int) -> None:
    """Refuse a run whose draws could not be held."""
    if n_chains * n_draws * n_values > MOST_VALUES:
        raise ValueError(
            f"{n_chains} chains of {n_draws} draws of {n_values} values pass the limit of "
            f"{MOST_VALUES:,} values (16 GiB). Lower n_draws or n_chains."
        )


@contextmanager
def draws_attached(draws_so_far: Callable[[], Draws]) -> Iterator[None]:
    """Give any error, Ctrl-C included, a ``draws`` attribute."""
    try:
        yield
    except BaseException as error:
        # A frozen exception takes no attributes, and the error may be that the draws are unusable.
        with suppress(AttributeError, ValueError):
            error.draws = draws = draws_so_far()  # type: ignore[attr-defined]
            error.add_note(f"The error's .draws holds the {draws.n_draws} draws per chain so far.")
        raise


def warn_unconverged(draws: Draws, advice: str) -> None:
    """Warn the caller's caller, and name the worst scalars."""
    rhat = np.nan_to_num(draws.rhat(), nan=np.inf, posinf=np.inf)
    ess = np.nan_to_num(np.minimum(draws.ess("bulk"), draws.ess("tail")))
    labels = draws.labels
    warnings.warn(
        f"The chains have not converged after {draws.n_draws} draws each. R-hat reaches "
        f"{rhat.max():.3f} at {labels[rhat.argmax()]} (it should be under {MOST_RHAT}), and the "
        f"effective sample size falls to {ess.min():.0f} at {labels[ess.argmin()]} (it should be "
        f"over {LEAST_ESS}). {advice}",
        ConvergenceWarning,
        stacklevel=3,
    )
