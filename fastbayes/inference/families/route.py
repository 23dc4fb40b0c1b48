"""A family's posterior: in closed form if the prior allows, and otherwise numerically."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ... import families
from ...chains.settings import check_count, check_positive
from ...families.explicit import name_of
from ...families.lookup import FAMILIES
from ..arguments import within_range
from ..estimate import Estimate
from ..numerical import NumericalPosterior, Options
from ..result import Posterior
from ..space.parameters import Space
from ..space.problem import Likelihood, Problem
from ..weights import Floats
from .counts import Rates, Shares, Successes
from .gaussians import HeavyTailed, KnownSpread, UnknownSpread
from .observed import Conjugate, Observed
from .predictive import Averaged

OBSERVED: dict[type, Any] = {
    families.Bernoulli: Successes,
    families.Binomial: Successes,
    families.Categorical: Shares,
    families.Exponential: Rates,
    families.Gaussian: UnknownSpread,
    families.Multinomial: Shares,
    families.Poisson: Rates,
    families.StudentT: HeavyTailed,
}


def family_posterior(likelihood: Any, data: Any, prior: Any, options: Options) -> Posterior:
    family = (
        FAMILIES[likelihood]()
        if isinstance(likelihood, str) and likelihood in FAMILIES
        else likelihood
    )
    if type(family) not in OBSERVED:
        raise TypeError(
            f"likelihood must be a function, an instance from fb.families or one of "
            f"{tuple(FAMILIES)}; got {likelihood!r}."
        )
    kind = OBSERVED[type(family)] if getattr(family, "sd", None) is None else KnownSpread
    return _solved(lambda: kind(family, data, prior), options)


def _solved(read: Callable[[], Observed], options: Options) -> Posterior:
    with within_range():
        observed = read()
        closed = observed.conjugate() if options.method in ("auto", "conjugate") else None
    if closed is not None:
        return ConjugatePosterior(observed, closed, options)
    if options.method == "conjugate":
        raise ValueError(
            f"{name_of(observed.prior)} is not a conjugate prior for {observed.family}; leave "
            'method="auto".'
        )
    return FamilyPosterior(observed, options)


class OfFamily(Posterior):
    _observed: Observed
    _options: Options

    @property
    def categories(self) -> Any:
        """The categories that the entries of ``p`` stand for, if the family is categorical."""
        return self._observed.categories

    def update(self, data: Any, **per_row: Any) -> Posterior:
        takes = {self._observed.family.per_row} & set(self._observed.per_row)
        for name in set(per_row) - takes:
            raise TypeError(f"{name} was given, but {self._observed.family} has no use for it.")
        for name in takes - set(per_row):
            if np.ndim(own := getattr(self._observed.family, name)) and np.shape(own)[:-1] != (1,):
                raise ValueError(f"The family has {name} for each row; pass {name}= for these too.")
        return _solved(lambda: self._observed.extended(data, per_row), self._options)

    @cached_property
    def predictive(self) -> Any:
        return self.predictive_for()

    def predictive_for(self, **per_row: Any) -> Any:
        """Return the predictive for a new row with this ``sd`` or these ``trials``."""
        for name, value in per_row.items():
            if name not in self._observed.per_row:
                raise TypeError(f"{name} was given, but {self._observed.family} has no use for it.")
            (check_positive if name == "sd" else check_count)(name, value, optional=False)
        return self._predictive({**self._observed.per_row, **per_row})

    @abstractmethod
    def _predictive(self, per_row: dict[str, Any]) -> Any: ...


class ConjugatePosterior(OfFamily):
    def __init__(self, observed: Observed, closed: Conjugate, options: Options) -> None:
        evidence = Estimate(closed.log_evidence, improper=closed.improper, data=observed.data)
        super().__init__("conjugate", observed.shapes, closed.posterior, evidence)
        self._observed, self._closed, self._options = observed, closed, options

    @property
    def distribution(self) -> Any:
        return self._closed.posterior.distribution

    @property
    def _map(self) -> Floats:
        return self._closed.posterior.mode()

    @property
    def _mle(self) -> Floats:
        return self._observed.mle()

    def _log_density(self, theta: Floats) -> Floats:
        return self._closed.posterior.log_density(theta)

    def _prior_density(self, entry: int, values: Floats) -> Floats | None:
        marginal = self._closed.prior and self._closed.prior.marginal(entry)
        return marginal.pdf(values) if marginal else None

    def _predictive(self, per_row: dict[str, Any]) -> Any:
        return self._observed.predictive(self._closed.posterior, **per_row)


class FamilyPosterior(OfFamily, NumericalPosterior):
    def __init__(self, observed: Observed, options: Options) -> None:
        likelihood = Likelihood(observed.log_likelihood, ((),), vectorize=True)
        problem = Problem(Space(observed.numerical_prior()), likelihood)
        NumericalPosterior.__init__(self, problem, observed.data, options)
        self._observed = observed

    def _predictive(self, per_row: dict[str, Any]) -> Any:
        return Averaged(self._observed, self._belief, per_row)
