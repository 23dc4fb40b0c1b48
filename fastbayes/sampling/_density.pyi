from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..chains._control import Control

class Density:
    n_dims: int
    compiled: bool
    vectorized: bool
    def __init__(self, n_dims: int) -> None: ...
    def __call__(self, points: ArrayLike, strict: bool = True) -> NDArray[np.float64]: ...
    def probe(self, points: NDArray[np.float64], control: Control) -> NDArray[np.float64]: ...
    def suits_threads(self, points: NDArray[np.float64]) -> bool: ...
    def refuse(self, point: NDArray[np.float64], value: float) -> NoReturn: ...

class PythonDensity(Density):
    def __init__(
        self,
        function: Callable[..., Any],
        n_dims: int,
        args: Iterable[Any] = (),
        convert: Callable[[Any], float] = ...,
    ) -> None: ...

class VectorizedDensity(Density):
    def __init__(
        self, function: Callable[..., Any], n_dims: int, args: Iterable[Any] = ()
    ) -> None: ...

class CompiledDensity(Density):
    def __init__(self, low_level_callable: Any, n_dims: int) -> None: ...

class Sum(Density):
    first: Density
    second: Density
    def __init__(self, first: Density, second: Density) -> None: ...

class UnraisableHook:
    def __init__(self, previous: Callable[[Any], Any]) -> None: ...
    def __call__(self, report: Any) -> None: ...

def blame(error: Exception, point: NDArray[np.float64]) -> Exception: ...
def as_number(value: Any) -> float: ...
