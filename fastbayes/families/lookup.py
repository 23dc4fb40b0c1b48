"""The families by name."""

from collections.abc import Mapping
from typing import Any

from .automatic import Automatic
from .base import Family
from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .gaussian import Gaussian, StudentT
from .multinomial import Multinomial
from .rates import Exponential, Poisson

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "student_t": StudentT,
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "categorical": Categorical,
    "multinomial": Multinomial,
    "poisson": Poisson,
    "exponential": Exponential,
}


def resolve_family(family: Any, gaussian: Family | None = None) -> Family:
    """Return the family that an estimator's ``family`` argument stands for.

    ``gaussian`` is what the name "gaussian" and the automatic choice give to numbers, if set.
    """
    if isinstance(family, Mapping):
        given = {key: _named(each, gaussian) for key, each in family.items() if each != "auto"}
        return Automatic(given, gaussian)
    if isinstance(family, str) and family == "auto":
        return Automatic({}, gaussian)
    return _named(family, gaussian)


def _named(family: Any, gaussian: Family | None) -> Family:
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family in FAMILIES:
        return gaussian if gaussian and family == "gaussian" else FAMILIES[family]()
    raise ValueError(
        f"family must be an instance from fb.families, one of {('auto', *FAMILIES)}, or a dict of "
        f"those by column; got {family!r}."
    )
