"""What a user asks for: a family, a prior on the weights and a sampler, each checked."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

from ..chains.settings import check_choice, check_count, check_positive
from ..families.lookup import resolve_family
from ..rows._source import Rows
from ..rows.table import Table
from ._truncated import TruncatedSticks
from ._weights import FiniteWeights, WeightPrior
from .plan import MOST_COLLAPSED_ROWS, Plan

MOST_COMPONENTS = 100_000
LARGEST_CONCENTRATION = 1e9
SMALLEST_CONCENTRATION = 1e-100


def _check_concentration(name: str, value: Any, optional: bool) -> None:
    check_positive(name, value, optional)
    if value is not None and not SMALLEST_CONCENTRATION <= float(value) <= LARGEST_CONCENTRATION:
        raise ValueError(
            f"{name} must lie between {SMALLEST_CONCENTRATION:g} and {LARGEST_CONCENTRATION:g}; "
            f"got {value!r}."
        )


@dataclass(frozen=True)
class Sticks:
    """The weights of a Dirichlet or Pitman-Yor process. A call makes one chain's prior."""

    alpha: float | None = None
    discount: float = 0.0
    truncation: int | None = None

    title: ClassVar[str] = "DirichletProcessMixture"

    def __post_init__(self) -> None:
        _check_concentration("alpha", self.alpha, optional=True)
        check_count("truncation", self.truncation, high=MOST_COMPONENTS)
        if not isinstance(self.discount, Real) or not 0 <= self.discount < 1:
            raise ValueError(f"discount must be at least 0 and below 1; got {self.discount!r}.")

    def __call__(self) -> WeightPrior:
        if self.truncation is None:
            return WeightPrior(self.alpha, self.discount)
        return TruncatedSticks(self.truncation, self.alpha, self.discount)


@dataclass(frozen=True)
class Dirichlet:
    """The weights of a finite mixture. A call makes one chain's prior."""

    n_components: int | None = None
    concentration: float = 1.0

    title: ClassVar[str] = "FiniteMixture"
    truncation: ClassVar[None] = None

    def __post_init__(self) -> None:
        check_count("n_components", self.n_components, high=MOST_COMPONENTS)
        _check_concentration("weight_concentration", self.concentration, optional=False)

    def __call__(self) -> WeightPrior:
        return FiniteWeights(self.n_components, self.concentration)


@dataclass(frozen=True)
class Specification:
    """The estimators' arguments of the same names. ``fuses`` is their ``clusters="modes"``."""

    family: Any = "auto"
    prior: Any = None
    weights: Sticks | Dirichlet = Sticks()
    fuses: bool = True
    sampler: str = "auto"
    screen: bool | str = "auto"

    def __post_init__(self) -> None:
        resolve_family(self.family)
        check_choice("sampler", self.sampler, ("auto", "collapsed", "blocked"))
        check_choice("screen", self.screen, ("auto", True, False))
        if self.sampler == "collapsed" and self._must_block:
            raise ValueError('truncation and screen=True need sampler="blocked" or "auto".')

    @property
    def _must_block(self) -> bool:
        return self.screen is True or self.weights.truncation is not None

    def plan(self, table: Table, n_warmup: int | None = None) -> tuple[Plan, Rows]:
        """Return the plan, and all the table's rows. The plan leaves out exact copies."""
        if self.family == "auto" and table.sparse is not None and not table.whole.all():
            raise ValueError(
                'With family="auto", sparse input must hold counts. For other values choose '
                'family="multinomial" or "gaussian".'
            )
        model, originals = resolve_family(self.family).prepare(table, self.prior)
        rows = model.rows(table)
        fitted = rows if originals is None else rows.take(originals)
        collapsible = model.kernel(fitted).collapsible
        if self.sampler == "collapsed" and not collapsible:
            raise ValueError(
                "This model cannot be collapsed: it has independent priors, Student-t tails, or "
                'missing cells under a full covariance. Use sampler="blocked" or "auto".'
            )
        interleaved = (
            self.sampler == "auto"
            and collapsible
            and fitted.count <= MOST_COLLAPSED_ROWS
            and not self._must_block
        )
        collapsed = interleaved or self.sampler == "collapsed"
        plan = Plan(
            model, fitted, self.weights, collapsed, self.screen, n_warmup, interleaved, originals
        )
        return plan, rows
