"""The values from other libraries that a file may hold, as a tag and some plainer parts."""

import datetime
import decimal
import fractions
import os
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.format import dtype_to_descr

from ..priors.reading import read_distribution
from .container import plain_dtype

BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
MULTIVARIATE = ("dirichlet", "invwishart", "multivariate_normal", "multivariate_t", "wishart")
SPARSE = ("csr_array", "csr_matrix")

_SPELT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "complex": (complex, repr, complex),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "path": (type(pathlib.Path()), os.fspath, pathlib.Path),
}


def take_apart(value: Any) -> tuple[Any, ...] | None:
    """Return None for a value that is not known here."""
    for tag, (kind, spell, _) in _SPELT.items():
        if type(value) is kind:
            return tag, spell(value)
    match value:
        case range():
            return "range", value.start, value.stop, value.step
        case fractions.Fraction():
            return "fraction", value.numerator, value.denominator
        case np.dtype() if not value.hasobject:
            return "dtype", dtype_to_descr(value)
        case np.random.Generator() if _is_standard(state := value.bit_generator.state):
            return "generator", state, value.bit_generator.seed_seq
        case np.random.RandomState() if _is_standard(state := value.get_state(legacy=False)):
            return "random_state", state
        case np.random.SeedSequence():
            return "seed_sequence", value.state
    if type(value).__module__.startswith("scipy.sparse") and type(value).__name__ in SPARSE:
        return "sparse", type(value).__name__, value.data, value.indices, value.indptr, value.shape
    return _take_distribution_apart(value) if "scipy.stats" in sys.modules else None


def _is_standard(state: Any) -> bool:
    return state["bit_generator"] in BIT_GENERATORS


def _take_distribution_apart(value: Any) -> tuple[Any, ...] | None:
    """SciPy's newer classes are stored as the frozen distributions that equal them."""
    from scipy import stats

    if isinstance(value, stats.rv_continuous | stats.rv_discrete):
        own = type(vars(stats).get(value.name)) is type(value)
        return ("distribution_family", value.name) if own else None
    reading = read_distribution(value)
    if reading is None or not reading.parameters:
        return None
    if isinstance(value, stats.distributions.rv_frozen):
        return "distribution", reading.name, value.args, value.kwds
    parameters = {name: array[()] for name, array in reading.parameters.items()}
    if isinstance(getattr(stats, reading.name), stats.rv_discrete):
        del parameters["scale"]
    return "distribution", reading.name, (), parameters


def _distribution_family(name: str) -> Any:
    from scipy import stats

    found = vars(stats).get(name)
    if name not in MULTIVARIATE and not isinstance(found, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name!r} is not a distribution of this SciPy")
    return found


def _bit_generator(state: dict[str, Any], seed: Any = 0) -> Any:
    if not _is_standard(state):
        raise ValueError(f"{state['bit_generator']!r} is not a bit generator")
    # NumPy indexes its buffers by these without a check.
    if not 0 <= state["state"].get("pos", 0) <= 624 or not 0 <= state.get("buffer_pos", 0) <= 4:
        raise ValueError("a generator's position is out of range")
    bits = getattr(np.random, state["bit_generator"])(seed)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    legacy = np.random.RandomState(_bit_generator(state))
    legacy.set_state(state)
    return legacy


def _seed_sequence(state: dict[str, Any]) -> np.random.SeedSequence:
    if state["pool_size"] > 4096:
        raise ValueError("a seed's pool is too large")
    return np.random.SeedSequence(**state)


def _sparse(name: str, data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    matrix = getattr(sparse, SPARSE[SPARSE.index(name)])((data, indices, indptr), shape=shape)
    matrix.check_format()
    return matrix


BUILDERS: dict[str, Callable[..., Any]] = {
    **{tag: parse for tag, (_, _, parse) in _SPELT.items()},
    "distribution": lambda name, args, kwds: _distribution_family(name)(*args, **kwds),
    "distribution_family": _distribution_family,
    "dtype": plain_dtype,
    "fraction": lambda top, bottom: fractions.Fraction(top, bottom),
    "generator": lambda state, seed: np.random.Generator(_bit_generator(state, seed)),
    "random_state": _random_state,
    "range": range,
    "seed_sequence": _seed_sequence,
    "sparse": _sparse,
}
