"""Strategies for awkward input, and the promise that every public call keeps when given it.

The promise: a finite result, or an error that was written for the user. It leaves the input as it
was, and lets no NumPy warning escape.
"""

import linecache
import traceback
import warnings
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

import fastbayes as fb

ROOT = Path(__file__).parents[1]
REFUSED = object()

EXTREMES = [0.0, -0.0, 5e-324, 1e-300, 1e-8, 1e8, 1e38, 1e149, -1e300, np.inf, -np.inf, np.nan]
DTYPES = ["f8", "f8", "f8", "f4", "f2", ">f8", "i8", "i1", "u8", "?", "O", "g"]

seeds = st.integers(0, 2**32 - 1)
# For any numeric argument: mostly usable, now and then extreme or of the wrong type.
numbers = st.floats(0.01, 10) | st.sampled_from([*EXTREMES, -1, 1, 2, 2**63, True, None, "1"])
counts = st.integers(1, 6) | st.sampled_from([0, -1, 1.5, 2**63, np.int8(3), True, None, "2"])


def _misaligned(values):
    if values.dtype.hasobject:
        return values
    moved = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    moved[...] = values
    return moved


def _read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


# The same values, held in memory in other ways.
layouts = st.sampled_from(
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda values: np.repeat(values, 2, axis=-1)[..., ::2],
        lambda values: np.flip(np.flip(values).copy()),
        _misaligned,
        _read_only,
        np.ndarray.tolist,
    ]
)
# Around the kernels' tile and vector widths.
row_counts = st.integers(0, 5) | st.sampled_from([7, 16, 31, 32, 33, 65, 100])
column_counts = st.integers(1, 4) | st.sampled_from([0, 8, 9, 17])


@st.composite
def arrays(draw, *sizes):
    """An array of any kind of values, units, dtype and layout. A size is a number or a strategy."""
    shape = tuple(size if isinstance(size, int) else draw(size) for size in sizes)
    rng = np.random.default_rng(draw(seeds))
    kinds = [
        lambda: rng.normal(size=shape) + 5 * rng.integers(2, size=shape),
        lambda: rng.standard_cauchy(shape),
        lambda: rng.exponential(size=shape),
        lambda: rng.poisson(3, shape),
        lambda: rng.integers(2, size=shape),
        lambda: np.broadcast_to(rng.normal(size=shape[1:]), shape),
    ]
    values = np.array(draw(st.sampled_from(kinds))(), dtype=float)
    with np.errstate(all="ignore"):
        values *= draw(st.sampled_from([1, 1, 1, 1e-300, 1e-100, 1e-8, 1e8, 1e100, 1e300]))
        values += draw(st.sampled_from([0, 0, 0, 1e9]))
        if values.size and draw(st.booleans()):
            for extreme in draw(st.lists(st.sampled_from(EXTREMES), max_size=3)):
                values.flat[rng.integers(values.size)] = extreme
        return draw(layouts)(values.astype(draw(st.sampled_from(DTYPES))))


def tables(rows=row_counts, columns=column_counts):
    return arrays(rows, columns)


def _was_written_for_the_user(error):
    """Whether a ``raise`` of ours, or of scikit-learn's input checks, made the error."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    path = ROOT / frame.filename
    is_check = path.is_relative_to(ROOT / "fastbayes") or "sklearn" in path.parts
    return is_check and linecache.getline(str(path), frame.lineno).lstrip().startswith("raise ")


def attempt(call, *arguments, **keywords):
    """The call's result, or REFUSED if it gave a clear error. Anything else fails the test."""
    given = [value for value in [*arguments, *keywords.values()] if isinstance(value, np.ndarray)]
    before = [value.tobytes() for value in given]
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", fb.ConvergenceWarning)
        try:
            result = call(*arguments, **keywords)
        except (ValueError, TypeError, MemoryError) as error:
            if not _was_written_for_the_user(error):
                raise
            result = REFUSED
    assert [value.tobytes() for value in given] == before, "the input was changed"
    return result


def assert_finite(*results):
    """Every number in the results is finite, through tuples, lists and dicts. REFUSED passes."""
    for result in results:
        if isinstance(result, dict):
            assert_finite(*result.values())
        elif isinstance(result, tuple | list):
            assert_finite(*result)
        elif result is not REFUSED:
            assert np.isfinite(np.asarray(result, dtype=float)).all(), result
