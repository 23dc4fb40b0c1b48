"""From a user's ``random_state`` to the keys of the compiled random streams."""

from numbers import Integral
from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def stream_keys(random_state: RandomState, count: int) -> list[int]:
    """Return independent 64-bit keys. The first ones do not depend on ``count``.

    A generator is advanced, so that two calls with it differ.
    """
    entropy: int | None
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        entropy = int.from_bytes(random_state.bytes(16), "little")
    elif random_state is None or (isinstance(random_state, Integral) and random_state >= 0):
        entropy = random_state
    else:
        raise ValueError(
            "random_state must be a non-negative integer, a NumPy Generator or RandomState, "
            f"or None; got {random_state!r}."
        )
    return np.random.SeedSequence(entropy).generate_state(count, np.uint64).tolist()
