from typing import Any

class Screen:
    slack: float
    share: float
    forced: bool
    n_builds: int
    n_sweeps: int
    @property
    def pays(self) -> bool: ...
    def state(self) -> tuple[list[float], list[Any]]: ...
    def restore(self, numbers: list[float], arrays: list[Any]) -> None: ...
