"""The families by name."""

from typing import Any

from .base import Family
from .binomial import Bernoulli, Binomial
from .categorical import Categorical
from .gaussian import Gaussian
from .multinomial import Multinomial
from .rates import Exponential, Poisson

FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "bernoulli": Bernoulli,
    "binomial": Binomial,
    "categorical": Categorical,
    "multinomial": Multinomial,
    "poisson": Poisson,
    "exponential": Exponential,
}


def resolve_family(family: Any) -> Family:
    """Return the family that an estimator's ``family`` argument stands for."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family in (*FAMILIES, "auto"):
        return FAMILIES.get(family, Gaussian)()
    raise ValueError(
        f"family must be an instance from fb.families or one of {('auto', *FAMILIES)}; "
        f"got {family!r}."
    )
