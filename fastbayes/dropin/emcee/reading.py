"""The ways of reading stored steps, which a sampler and its backend share."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from . import autocorr


class Readable(ABC):
    @abstractmethod
    def get_value(self, name: str, flat: bool = False, thin: int = 1, discard: int = 0) -> Any:
        """Return every ``thin``-th step after the first ``discard``; ``flat`` joins the walkers."""

    def get_chain(self, **selection: Any) -> NDArray[Any]:
        """Return positions by (step, walker, parameter). It takes flat, thin and discard."""
        return self.get_value("chain", **selection)

    def get_log_prob(self, **selection: Any) -> NDArray[Any]:
        """Return log probabilities by (step, walker). It takes flat, thin and discard."""
        return self.get_value("log_prob", **selection)

    def get_blobs(self, **selection: Any) -> Any:
        """Return blobs by (step, walker, ...), or None. It takes flat, thin and discard."""
        return self.get_value("blobs", **selection)

    def get_autocorr_time(self, discard: int = 0, thin: int = 1, **options: Any) -> NDArray[Any]:
        """Return each parameter's autocorrelation time in steps. See `autocorr.integrated_time`."""
        times = autocorr.integrated_time(self.get_chain(discard=discard, thin=thin), **options)
        return thin * times
