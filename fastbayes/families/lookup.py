"""The families by name."""

import re
from collections.abc import Mapping
from typing import Any

from .. import families
from .automatic import Automatic
from .base import Family

# Each public class, by its name in snake case.
FAMILIES: dict[str, type[Family]] = {
    re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower(): getattr(families, name)
    for name in families.__all__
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
