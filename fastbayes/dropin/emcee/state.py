"""The ensemble at one step."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from ...chains.arrays import real_array

VERSION = "3.1.6"  # the release of emcee whose interface and file layout this follows
MOST_WALKERS = 2**24


class State:
    """The walkers' ``coords``, with their ``log_prob`` and ``blobs``, and the ``random_state``.

    It unpacks as ``coords, log_prob, random_state``, and then ``blobs`` if there are any.

    Examples
    --------
    >>> coords, log_prob, random_state = State([[0.0], [1.0]], log_prob=[0.0, -0.5])
    >>> coords.shape, log_prob
    ((2, 1), [0.0, -0.5])
    """

    __slots__ = ("blobs", "coords", "log_prob", "random_state")

    def __init__(
        self,
        coords: Any,
        log_prob: Any = None,
        blobs: Any = None,
        random_state: Any = None,
        copy: bool = False,
    ) -> None:
        if hasattr(coords, "coords") and hasattr(coords, "log_prob"):
            fields = coords.coords, coords.log_prob, coords.blobs, coords.random_state
        else:
            fields = np.atleast_2d(real_array("coords", coords)), log_prob, blobs, random_state
        self.coords, self.log_prob, self.blobs, self.random_state = (
            deepcopy(fields) if copy else fields
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.coords, self.log_prob, self.random_state, self.blobs)[: len(self)])

    def __len__(self) -> int:
        return 3 if self.blobs is None else 4

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __repr__(self) -> str:
        return f"State({self.coords}, log_prob={self.log_prob}, blobs={self.blobs})"
