from collections.abc import Sequence

from ._kernel import Kernel

class ProductKernel(Kernel):
    kernels: tuple[Kernel, ...]
    def __init__(self, kernels: Sequence[Kernel], widths: Sequence[int]) -> None: ...
