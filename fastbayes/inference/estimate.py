"""A log evidence with its error, and what decides whether it can be compared with another."""

from dataclasses import dataclass

from .fingerprint import Fingerprint


@dataclass(frozen=True)
class Estimate:
    """A log evidence, log p(data), and its standard error.

    Attributes
    ----------
    value : float
    error : float
        One standard error, or a bound on the error of a quadrature; 0 when exact.
    method : str
        How it was computed, such as ``"exact"``, ``"quadrature"`` or ``"bridge sampling"``.
    improper : tuple of str
        The improper factors of the prior, such as ``"flat(intercept)"``. Each has an arbitrary
        constant, which cancels only against a model with the same factor.
    data : Fingerprint or None
        Identifies the data that were modelled, where they are known.
    remark : str
        Anything else that the value is conditional on.

    Examples
    --------
    >>> import fastbayes as fb
    >>> print(fb.Estimate(-257.23261, 0.0042, "bridge sampling"))
    -257.2326 +- 0.0042 (bridge sampling)
    """

    value: float
    error: float = 0.0
    method: str = "exact"
    improper: tuple[str, ...] = ()
    data: Fingerprint | None = None
    remark: str = ""

    def __post_init__(self) -> None:
        for name in ("value", "error"):
            try:
                object.__setattr__(self, name, float(getattr(self, name)))
            except (TypeError, ValueError):
                raise TypeError(f"{name} must be a number; got {getattr(self, name)!r}.") from None
        object.__setattr__(self, "improper", tuple(sorted(self.improper)))
        if self.value != self.value or not self.error >= 0:
            raise ValueError(
                f"An estimate needs a value and an error of at least 0; got {self.value} "
                f"and {self.error}."
            )

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Estimate({self})"

    def __str__(self) -> str:
        notes = [self.method]
        if self.improper:
            notes.append(f"up to the constants of {', '.join(self.improper)}")
        if self.remark:
            notes.append(self.remark)
        error = f" +- {self.error:.2g}" if self.error else ""
        return f"{self.value:.4f}{error} ({'; '.join(notes)})"
