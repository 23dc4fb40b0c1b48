"""Pictures of fitted models; needs the ``plot`` extra. Each takes ``ax`` and returns it."""

from .draws import corner, trace

__all__ = ["corner", "trace"]
