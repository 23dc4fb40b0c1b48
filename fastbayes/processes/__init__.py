"""Random partitions, measures and feature allocations: the priors, apart from any likelihood."""

from .buffet import IndianBuffet
from .dirichlet import DirichletProcess, RandomMeasure
from .restaurant import ChineseRestaurant
from .sticks import StickBreaking
from .urn import PolyaUrn

__all__ = [
    "ChineseRestaurant",
    "DirichletProcess",
    "IndianBuffet",
    "PolyaUrn",
    "RandomMeasure",
    "StickBreaking",
]
