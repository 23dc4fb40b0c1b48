"""The two public mixtures. They differ only in the prior on the weights."""

import os
from typing import Any, Literal

from ..core.seeding import RandomState
from .base import Mixture
from .specification import Dirichlet, Sticks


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
        "auto" interleaves the two up to 5,000 rows, and is blocked beyond. All have the same
        posterior.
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
    sampler_ : "collapsed", "blocked" or "interleaved"
    posterior_ : MixturePosterior
        All of the above, for the plots, the evidence and the command line.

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

    def _weights(self) -> Sticks:
        return Sticks(self.alpha, self.discount, self.truncation)

    def _fuses(self) -> bool:
        return self.clusters != "components"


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

    def _weights(self) -> Dirichlet:
        return Dirichlet(self.n_components, self.weight_concentration)

    def _fuses(self) -> bool:
        return self.clusters == "modes" or (self.clusters == "auto" and self.n_components is None)
