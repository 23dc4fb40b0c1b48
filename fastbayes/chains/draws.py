"""The draws of several chains, by name, with their diagnostics."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import diagnostics
from .arrays import real_array
from .diagnostics import Floats, Trace, traces
from .settings import check_choice


class Text(str):
    """A string that a prompt or a notebook shows as it prints."""

    def __repr__(self) -> str:
        return str(self)


class Draws:
    """Draws from several chains of equal length.

    Parameters
    ----------
    array : array of shape (chain, draw, parameter)
        Every scalar, side by side.
    shapes : dict, optional
        The shape of each variable, in the order of the last axis. The default is one vector, "x".
    converged : bool, optional
        A sampler's own verdict. None applies the standard rule: see `converged`.
    log_density : array of shape (chain, draw), optional
        The log density of each draw.
    info : dict, optional
        Facts about the run, such as its method.

    Attributes
    ----------
    array : ndarray of shape (chain, draw, parameter)
    names : list of str
        The variables. ``draws[name]`` has shape (chain, draw) or (chain, draw, ...).
    labels : list of str
        One label for each scalar, such as ``"beta[2]"``. These index the draws too.
    log_density : ndarray of shape (chain, draw), or None
    info : dict

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> mu, beta = rng.normal(size=(4, 500)), rng.normal(size=(4, 500, 2))
    >>> draws = Draws.from_dict({"mu": mu, "beta": beta})
    >>> draws.labels, draws["beta"].shape, draws.converged
    (['mu', 'beta[0]', 'beta[1]'], (4, 500, 2), True)
    """

    def __init__(
        self,
        array: ArrayLike,
        shapes: Mapping[str, tuple[int, ...]] | None = None,
        *,
        converged: bool | None = None,
        log_density: Floats | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self.array = real_array("array", array)
        if self.array.ndim != 3:
            raise ValueError(
                f"array must have shape (chain, draw, parameter); got {self.array.shape}."
            )
        self._shapes = {"x": self.array.shape[2:]} if shapes is None else dict(shapes)
        size = sum(math.prod(shape) for shape in self._shapes.values())
        if size != self.array.shape[2]:
            raise ValueError(f"shapes holds {size} scalars, but array has {self.array.shape[2]}.")
        self._whole: dict[str, np.dtype[Any]] = {}
        self._converged = None if converged is None else bool(converged)
        self.log_density = log_density
        self.info = dict(info or {})

    @classmethod
    def from_dict(
        cls, variables: Mapping[str, ArrayLike], converged: bool | None = None
    ) -> "Draws":
        """Gather arrays of shape (chain, draw) or (chain, draw, ...). Integers stay integers."""
        arrays = {name: real_array(repr(name), values) for name, values in variables.items()}
        if not arrays:
            raise ValueError("variables must hold at least one array.")
        lead = next(iter(arrays.values())).shape[:2]
        for name, values in arrays.items():
            if values.ndim < 2 or values.shape[:2] != lead:
                raise ValueError(
                    f"{name!r} has shape {values.shape}, but every variable must start with the "
                    "same (chain, draw)."
                )
        shapes = {name: values.shape[2:] for name, values in arrays.items()}
        columns = [arrays[name].reshape(*lead, math.prod(shape)) for name, shape in shapes.items()]
        draws = cls(np.concatenate(columns, axis=2), shapes, converged=converged)
        dtypes = {name: np.asarray(values).dtype for name, values in variables.items()}
        draws._whole = {name: dtype for name, dtype in dtypes.items() if dtype.kind in "biu"}
        return draws

    @property
    def n_chains(self) -> int:
        """The number of chains."""
        return self.array.shape[0]

    @property
    def n_draws(self) -> int:
        """The draws in each chain."""
        return self.array.shape[1]

    @property
    def names(self) -> list[str]:
        """The variables, in the order of the last axis of `array`."""
        return list(self._shapes)

    @property
    def labels(self) -> list[str]:
        """One label for each scalar, such as ``"beta[2]"``."""
        return [
            f"{name}[{', '.join(map(str, index))}]" if shape else name
            for name, shape in self._shapes.items()
            for index in np.ndindex(shape)
        ]

    @property
    def flat(self) -> Floats:
        """The chains one after another, of shape (chain * draw, parameter)."""
        return self.array.reshape(self.n_chains * self.n_draws, self.array.shape[2])

    def keys(self) -> list[str]:
        """Return `names`, so that ``dict(draws)`` works."""
        return self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._shapes)

    def __contains__(self, name: object) -> bool:
        return name in self._shapes or name in self.labels

    def __getitem__(self, name: str) -> NDArray[Any]:
        values = self.array[:, :, self.columns(name)]
        values = values.reshape(*values.shape[:2], *self._shapes.get(name, ()))
        return values.astype(self._whole[name]) if name in self._whole else values

    def columns(self, name: str) -> slice:
        """Return where a variable, or one labelled scalar, lies on the last axis of `array`."""
        first = 0
        for variable, shape in self._shapes.items():
            if variable == name:
                return slice(first, first + math.prod(shape))
            first += math.prod(shape)
        if name not in self:
            raise KeyError(f"There are no draws of {name!r}; the names are {self.names}.")
        first = self.labels.index(name)
        return slice(first, first + 1)

    def mean(self) -> Floats:
        """Return the posterior mean of each scalar."""
        return np.array([trace.mean for trace in traces(self.array)])

    def std(self) -> Floats:
        """Return the posterior standard deviation of each scalar."""
        return np.array([trace.sd for trace in traces(self.array)])

    def ess(self, kind: Literal["bulk", "tail"] = "bulk") -> Floats:
        """Return the effective sample size of each scalar, over all chains."""
        check_choice("kind", kind, ("bulk", "tail"))
        return (diagnostics.ess_bulk if kind == "bulk" else diagnostics.ess_tail)(self.array)

    def rhat(self) -> Floats:
        """Return the rank-normalised split R-hat of each scalar."""
        return diagnostics.rhat(self.array)

    def mcse(self) -> Floats:
        """Return the Monte Carlo standard error of each scalar's mean."""
        return diagnostics.mcse_mean(self.array)

    @property
    def converged(self) -> bool:
        """Whether every R-hat is under 1.01 and every bulk and tail ESS is over 400.

        A scalar that never moved fails, unless it is an integer and another one did move.
        A model with a rule of its own reports that verdict here.
        """
        if self._converged is None:
            self._converged = self._verdict(map(_passes, traces(self.array)))
        return self._converged

    def _verdict(self, passes: Iterable[bool | None]) -> bool:
        """From whether each scalar passes, where None is one that never moved."""
        wholes = (x in self._whole for x in self for _ in range(math.prod(self._shapes[x])))
        moved = False
        for whole, passed in zip(wholes, passes, strict=True):
            if not (whole if passed is None else passed):
                return False
            moved |= passed is not None
        return moved

    def summary(self, level: float = 0.95) -> Text:
        """Return a table of moments, equal-tailed intervals and diagnostics."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(f"level must lie between 0 and 1; got {level!r}.")
        if self.array.size == 0:
            return Text(repr(self))
        levels = [(1 - level) / 2, 0.5, (1 + level) / 2]
        percents = [f"{100 * share:.4g}%" for share in levels]
        rows = [["", "mean", "sd", *percents, "mcse", "ess_bulk", "ess_tail", "rhat"]]
        passes = []
        for label, trace in zip(self.labels, traces(self.array), strict=True):
            rows.append([label, *_summary_cells(trace, levels)])
            passes.append(_passes(trace))
        if self._converged is None:
            self._converged = self._verdict(passes)
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        verdict = "converged" if self.converged else "NOT converged"
        return Text(
            "\n".join([*lines, f"{self.n_chains} chains of {self.n_draws} draws: {verdict}"])
        )

    def to_arviz(self) -> Any:
        """Return an ``InferenceData`` under ArviZ 0.x, and a ``DataTree`` under ArviZ 1.x."""
        import arviz

        groups: Any = {"posterior": {name: self[name] for name in self}}
        if self.log_density is not None:
            groups["sample_stats"] = {"lp": self.log_density}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups)
        return arviz.from_dict(groups)

    def __repr__(self) -> str:
        return f"<Draws: {self.n_chains} chains of {self.n_draws} draws of {', '.join(self)}>"


def _passes(trace: Trace) -> bool | None:
    return None if trace.constant else trace.passes()


def _summary_cells(trace: Trace, levels: list[float]) -> list[str]:
    mean, sd, digits = trace.mean, trace.sd, 3
    # Locations show three digits of the spread, however far from zero they lie.
    if 0 < sd < abs(mean) < math.inf:
        digits += min(14, math.floor(math.log10(abs(mean))) - math.floor(math.log10(sd)))
    elif sd == 0:
        digits = 6
    mean_cell, *quantile_cells = (f"{x:.{digits}g}" for x in (mean, *map(trace.quantile, levels)))
    cells = [mean_cell, f"{sd:.3g}", *quantile_cells, f"{trace.mcse_mean():.2g}"]
    cells += [f"{trace.ess_bulk():.0f}", f"{trace.ess_tail():.0f}", f"{trace.rhat():.3f}"]
    return [cell.replace("nan", "-") for cell in cells]
