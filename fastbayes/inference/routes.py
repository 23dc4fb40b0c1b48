"""`posterior`: from a likelihood and a prior to the best route."""

from typing import Any, Literal

from scipy import LowLevelCallable

from ..chains.settings import RunSettings, check_choice
from ..core.seeding import RandomState, stream_keys
from .fingerprint import fingerprint_of_arguments
from .numerical import NumericalPosterior, Options
from .result import Posterior
from .space.parameters import Space
from .space.problem import Likelihood, Problem


def posterior(
    likelihood: Any,
    data: Any = None,
    *,
    prior: Any,
    method: Literal["auto", "conjugate", "quadrature", "mcmc"] = "auto",
    vectorize: bool = False,
    n_chains: int | None = None,
    n_warmup: int | None = None,
    n_draws: int | None = None,
    max_time: float | None = None,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    random_state: RandomState = None,
) -> Posterior:
    """Return the normalized posterior of a model's parameters.

    Parameters
    ----------
    likelihood : family, its name, or a function
        A function ``f(theta)``, or ``f(theta, data)`` when data is given, returns the total log
        likelihood. ``theta`` is one flat float64 vector, in the order of the prior's dict. It may
        be plain Python, ``numba.njit``, or a ``scipy.LowLevelCallable`` of
        ``double (int, double *, void *)``.
    data : optional
        A family's observations, or anything that the function takes.
    prior : SciPy distribution, instance from fb.priors, or a dict of those by name
        Array parameters give a vector of independent entries.
    method : {"auto", "conjugate", "quadrature", "mcmc"}
        "auto" is a closed form where there is one, quadrature up to three parameters, and MCMC.
    vectorize : bool
        Whether the function takes an array of shape (n, parameter) and returns n values.
    n_chains, n_warmup, n_draws, max_time, n_jobs, progress, random_state
        For the MCMC route, as in `fb.sample`. The other routes use no random numbers.

    Returns
    -------
    Posterior

    Raises
    ------
    ValueError
        If the posterior is improper, or the likelihood is NaN where the posterior has mass.

    Examples
    --------
    >>> import fastbayes as fb
    >>> import numpy as np
    >>> from scipy import stats
    >>> def log_likelihood(theta, x):  # a lighthouse's position, from where its flashes land
    ...     return -np.log1p((x - theta[0]) ** 2).sum()
    >>> post = fb.posterior(log_likelihood, np.array([0.4, 1.0, 1.6]), prior=fb.priors.Flat())
    >>> post.method, round(post.mean(), 6)
    ('quadrature', 1.0)
    """
    check_choice("method", method, ("auto", "conjugate", "quadrature", "mcmc"))
    check_choice("vectorize", vectorize, (True, False))
    settings = RunSettings(n_chains, n_warmup, n_draws, max_time, n_jobs, progress)
    options = Options(method, settings, stream_keys(random_state, 1)[0])
    if isinstance(likelihood, type) or not (
        callable(likelihood) or isinstance(likelihood, LowLevelCallable)
    ):
        from .families.route import family_posterior

        return family_posterior(likelihood, data, prior, options)
    if method == "conjugate":
        raise ValueError('method="conjugate" needs a family as the likelihood.')
    terms = Likelihood(likelihood, (() if data is None else (data,),), vectorize)
    known = None if data is None else fingerprint_of_arguments(data)
    return NumericalPosterior(Problem(Space(prior), terms), known, options)
