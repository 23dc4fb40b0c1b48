"""Deep equality of saved and loaded values, by type and by bits."""

from functools import cached_property

import numpy as np
from scipy import sparse, stats


def state(value):
    cached = {name for name, each in vars(type(value)).items() if isinstance(each, cached_property)}
    return {name: each for name, each in sorted(vars(value).items()) if name not in cached}


def assert_same(a, b, where="value"):
    assert type(a) is type(b), where
    if isinstance(a, np.ndarray | np.generic):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), where
        if a.dtype.hasobject or a.dtype.names:
            assert_same(a.tolist(), b.tolist(), where)
        else:
            assert a.tobytes() == b.tobytes(), where
    elif isinstance(a, dict):
        assert_same(list(a), list(b), f"keys of {where}")
        for key, ours, theirs in zip(a, a.values(), b.values(), strict=True):
            assert_same(ours, theirs, f"{where}[{key!r}]")
    elif isinstance(a, list | tuple):
        assert len(a) == len(b), where
        for at, (ours, theirs) in enumerate(zip(a, b, strict=True)):
            assert_same(ours, theirs, f"{where}[{at}]")
    elif isinstance(a, float):
        assert repr(a) == repr(b), where
    elif sparse.issparse(a):
        assert_same(a.toarray(), b.toarray(), where)
    elif isinstance(a, np.random.Generator):
        assert_same(a.bit_generator.state, b.bit_generator.state, where)
    elif isinstance(a, stats.distributions.rv_frozen):
        assert_same((a.dist.name, a.args, a.kwds), (b.dist.name, b.args, b.kwds), where)
    elif type(a).__module__.startswith("fastbayes."):
        assert_same(state(a), state(b), where)
    else:
        assert a == b, where
