"""The two public mixtures. They differ only in the prior on the weights."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any, Literal

from ..chains.settings import check_choice, check_count, check_positive
from ..core.seeding import RandomState
from ._truncated import TruncatedSticks
from ._weights import FiniteWeights, WeightPrior
from .base import Mixture

MOST_COMPONENTS = 100_000
LARGEST_CONCENTRATION = 1e9
SMALLEST_CONCENTRATION = 1e-100


def _check_concentration(name: str, value: Any, optional: bool) -> None:
    check_positive(name, value, optional)
    if value is not None and not SMALLEST_CONCENTRATION <= value <= LARGEST_CONCENTRATION:
        raise ValueError(
            f"{name} must lie between {SMALLEST_CONCENTRATION:g} and {LARGEST_CONCENTRATION:g}; "
            f"got {value!r}."
        )


def _check_limit(name: str, value: Any) -> None:
    check_count(name, value)
    if value is not None and value > MOST_COMPONENTS:
        raise ValueError(f"{name} is limited to {MOST_COMPONENTS:,}; None leaves it open.")


class DirichletProcessMixture(Mixture):
    """Clusters a table without being told how many clusters there are.

    Parameters
    ----------
    family : "auto", a name, an instance from ``fb.families``, or a dict of them by column
        "auto" models numbers as jointly Gaussian, text and truth values as categorical, and a
        sparse matrix as multinomial counts. Missing cells are integrated out.
    prior : optional
        The prior of a component's parameters, in the data's own units. None learns one.
    alpha : float, optional
        The concentration. None learns it, from a Gamma(1, 1) prior.
    discount : float in [0, 1)
        Above 0 this is a Pitman-Yor mixture, with more small components.
    sampler : "auto", "collapsed" or "blocked"
        "auto" is collapsed up to 5,000 rows. Both have the same posterior.
    truncation : int, optional
        Cuts the stick-breaking prior off at this many sticks, which is a different model.
    clusters : "modes" or "components"
        "modes" fuses the components that form one hill of the density.
    screen : "auto", True or False
        Whether blocked sweeps skip the rows that are settled. The posterior is the same.
    checkpoint : path, optional
        The run is saved there as it goes, and the same call resumes it.
    warm_start : bool
        Whether a second ``fit`` starts from the first one's components.
    n_chains, n_warmup, n_draws : int, optional
        A draw is one sweep. None sizes the run by the data and the diagnostics.
    max_time : float, optional
        Seconds of sampling.
    n_jobs : int, optional
        Threads; None uses every core. It never changes the result.
    progress : "auto", True or False
    random_state : int, Generator, RandomState or None

    Attributes
    ----------
    labels_, n_clusters_
        The summary partition, numbered by falling size. It equals ``predict(X)``.
    weights_, means_, covariances_
        One entry per cluster. A categorical column counts as its value if its categories are
        numbers, and otherwise as the position among them. Past 1,000 columns and categories,
        ``covariances_`` holds only the variances.
    categories_, category_probabilities_ : dict
        For each categorical column, its categories and their (cluster, category) probabilities.
    map_labels_
        The components of the most probable state visited.
    n_clusters_posterior_, n_components_posterior_ : dict
        From a count to its probability.
    draws_ : Draws
        Traces of ``n_components``, ``alpha``, ``log_joint`` and ``log_density``.
    converged_ : bool
    sampler_ : str

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> model = fb.DirichletProcessMixture(random_state=0).fit(load_iris().data)
    >>> model.n_clusters_, model.converged_
    (3, True)
    """

    def __init__(
        self,
        family: Any = "auto",
        prior: Any = None,
        alpha: float | None = None,
        discount: float = 0.0,
        sampler: str = "auto",
        truncation: int | None = None,
        clusters: str = "modes",
        *,
        screen: bool | str = "auto",
        checkpoint: str | os.PathLike[str] | None = None,
        warm_start: bool = False,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.family, self.prior, self.sampler, self.clusters = family, prior, sampler, clusters
        self.alpha, self.discount, self.truncation = alpha, discount, truncation
        self.screen, self.n_jobs, self.progress = screen, n_jobs, progress
        self.n_chains, self.n_warmup, self.n_draws = n_chains, n_warmup, n_draws
        self.max_time, self.random_state = max_time, random_state
        self.checkpoint, self.warm_start = checkpoint, warm_start

    def _weight_prior(self) -> Callable[[], WeightPrior]:
        _check_concentration("alpha", self.alpha, optional=True)
        _check_limit("truncation", self.truncation)
        if not isinstance(self.discount, Real) or not 0 <= self.discount < 1:
            raise ValueError(f"discount must be at least 0 and below 1; got {self.discount!r}.")
        if self.truncation is None:
            return partial(WeightPrior, self.alpha, self.discount)
        return partial(TruncatedSticks, self.truncation, self.alpha, self.discount)

    def _fuses(self) -> bool:
        check_choice("clusters", self.clusters, ("modes", "components", "auto"))
        return self.clusters != "components"

    def _must_block(self) -> bool:
        return super()._must_block() or self.truncation is not None

    def _warnings(self) -> Iterator[Warning]:
        yield from super()._warnings()
        if self._last_stick_weight > max(1e-3, 1 / len(self.labels_)):
            yield UserWarning(
                f"The last of the {self.truncation} sticks holds {self._last_stick_weight:.1%} of "
                "the weight, so the truncation shapes the result. Raise it, or set it to None."
            )


class FiniteMixture(Mixture):
    """A mixture of a given number of components, or of an unknown finite number.

    Parameters
    ----------
    n_components : int, optional
        None learns it, from a geometric prior with mean 10.
    weight_concentration : float
        Of the symmetric Dirichlet prior on the weights.
    clusters : "auto", "modes" or "components"
        "auto" is "components" when ``n_components`` is given, and otherwise "modes".

    The other parameters and the attributes are those of `DirichletProcessMixture`, without alpha.

    Examples
    --------
    >>> import fastbayes as fb
    >>> from sklearn.datasets import load_iris
    >>> fb.FiniteMixture(2, random_state=0).fit(load_iris().data).weights_.round(1)
    array([0.7, 0.3])
    """

    def __init__(
        self,
        n_components: int | None = None,
        family: Any = "auto",
        prior: Any = None,
        weight_concentration: float = 1.0,
        sampler: str = "auto",
        clusters: str = "auto",
        *,
        screen: bool | str = "auto",
        checkpoint: str | os.PathLike[str] | None = None,
        warm_start: bool = False,
        n_chains: int | None = None,
        n_warmup: int | None = None,
        n_draws: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        progress: bool | Literal["auto"] = "auto",
        random_state: RandomState = None,
    ) -> None:
        self.family, self.prior, self.sampler, self.clusters = family, prior, sampler, clusters
        self.n_components, self.weight_concentration = n_components, weight_concentration
        self.screen, self.n_jobs, self.progress = screen, n_jobs, progress
        self.n_chains, self.n_warmup, self.n_draws = n_chains, n_warmup, n_draws
        self.max_time, self.random_state = max_time, random_state
        self.checkpoint, self.warm_start = checkpoint, warm_start

    def _weight_prior(self) -> Callable[[], WeightPrior]:
        _check_limit("n_components", self.n_components)
        _check_concentration("weight_concentration", self.weight_concentration, optional=False)
        return partial(FiniteWeights, self.n_components, self.weight_concentration)

    def _fuses(self) -> bool:
        check_choice("clusters", self.clusters, ("auto", "modes", "components"))
        return self.clusters == "modes" or (self.clusters == "auto" and self.n_components is None)
