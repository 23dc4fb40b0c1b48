"""The result of `fb.posterior`, whichever route made it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..chains.draws import Draws, Text
from ..chains.intervals import check_level
from ..chains.outcome import check_room
from ..chains.settings import check_choice, check_count
from ..core.seeding import RandomState, stream_keys
from .arguments import as_floats, finite_vector
from .beliefs import Belief, Marginal, shortest_interval
from .estimate import Estimate
from .space.blocks import labels
from .tables import aligned
from .weights import Floats

MOST_SUMMARY_ROWS = 40


class Posterior(ABC):
    """A normalized posterior distribution.

    An estimate is a float for one scalar parameter, an array for one vector parameter, and
    otherwise a dict by name.

    Attributes
    ----------
    method : {"conjugate", "quadrature", "mcmc"}
    labels : list of str
        One for each entry of the flat vector of parameters.
    draws : Draws or None
        The chains and their diagnostics, on the "mcmc" route.
    distribution : SciPy distribution, or a dict of them
        The posterior, or each parameter's marginal. None unless the route is "conjugate".

    Examples
    --------
    >>> import fastbayes as fb
    >>> from scipy import stats
    >>> post = fb.posterior(lambda t: -2 * (t[0] - 1) ** 2, prior=stats.norm())
    >>> round(post.map(), 4), round(post.std() ** 2, 4)
    (0.8, 0.2)
    """

    draws: Draws | None = None

    def __init__(
        self, method: str, shapes: dict[str, tuple[int, ...]], belief: Belief, evidence: Estimate
    ) -> None:
        self.method, self._shapes, self._belief, self._evidence = method, shapes, belief, evidence
        self._size = sum(map(math.prod, shapes.values()))

    @property
    def labels(self) -> list[str]:
        """A name for each entry of the flat vector of parameters, such as ``"beta[2]"``."""
        return labels(self._shapes)

    @property
    def distribution(self) -> Any:
        """SciPy's distribution, or a dict of marginals; None unless the route is "conjugate"."""
        return None

    def mean(self) -> Any:
        """Return the posterior mean. One that does not exist is infinite or NaN."""
        return self._named(self._moments[0])

    def lms(self) -> Any:
        """Return the least-mean-squares estimate, which is the posterior mean."""
        return self.mean()

    def std(self) -> Any:
        """Return the posterior standard deviation."""
        return self._named(self._moments[1])

    def median(self) -> Any:
        """Return each parameter's posterior median."""
        return self._named(
            np.array([self._belief.marginal(at).ppf(0.5) for at in range(self._size)])
        )

    def map(self) -> Any:
        """Return the joint mode of the density in the parameters as you wrote them."""
        return self._named(self._map)

    def mle(self) -> Any:
        """Return the maximum-likelihood estimate, among the values that the prior allows."""
        return self._named(self._mle)

    def interval(self, level: float = 0.95, kind: Literal["equal", "hdi"] = "equal") -> Any:
        """Return ``(low, high)`` for each parameter.

        "equal" leaves the same probability on both sides. "hdi" is the shortest interval, which is
        the region of highest density when there is one mode.
        """
        check_level(level)
        check_choice("kind", kind, ("equal", "hdi"))
        ends = np.array([self._interval(at, level, kind) for at in range(self._size)])
        low, high = map(self._named, ends.T)
        return (
            {name: (low[name], high[name]) for name in low}
            if len(self._shapes) > 1
            else (low, high)
        )

    def marginal(self, parameter: str | None = None) -> Marginal:
        """Return the ``pdf`` and ``ppf`` of one of ``labels``. The default is the first."""
        own = self._belief.marginal(self._entry(parameter))

        def ppf(shares: Any) -> Any:
            shares = as_floats("shares", shares)
            if not ((shares >= 0) & (shares <= 1)).all():
                raise ValueError(f"ppf takes probabilities from 0 to 1; got {shares}.")
            return own.ppf(shares)

        def pdf(values: Any) -> Any:
            with np.errstate(all="ignore"):
                return own.pdf(as_floats("values", values))

        return Marginal(ppf, pdf, own.discrete)

    def prior_pdf(self, values: Any, parameter: str | None = None) -> Floats | None:
        """Return one parameter's prior density; None if that is improper or has no formula."""
        with np.errstate(all="ignore"):
            return self._prior_density(self._entry(parameter), finite_vector("values", values))

    def logpdf(self, theta: Any) -> Any:
        """Return the log of the normalized joint density.

        ``theta`` is a number or an array of them for one scalar parameter. Otherwise it is a flat
        vector, an array whose last axis is one, or a dict by name.
        """
        rows, lead = self._rows(theta)
        with np.errstate(all="ignore"):
            if rows.size and np.isfinite(rows).all():
                logs = self._log_density(rows)
            else:
                logs = np.where(np.isnan(rows).any(axis=1), np.nan, -np.inf)
                if (finite := np.isfinite(rows).all(axis=1)).any():
                    logs[finite] = self._log_density(rows[finite])
        return logs.reshape(lead) if lead else float(logs[0])

    def pdf(self, theta: Any) -> Any:
        """Return the normalized joint density; see `logpdf`."""
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(theta))

    def sample(self, n: int = 1, random_state: RandomState = None) -> Any:
        """Return ``n`` draws along the first axis. The "mcmc" route resamples its own."""
        check_count("n", n, low=0, optional=False)
        check_room(1, int(n), self._size)
        return self._named(
            self._belief.sample(n, np.random.default_rng(stream_keys(random_state, 1)))
        )

    def log_evidence(self) -> Estimate:
        """Return the log marginal likelihood of all the data so far, with its error."""
        return self._evidence

    @abstractmethod
    def update(self, data: Any, **per_row: Any) -> "Posterior":
        """Return a new posterior, given these further, independent observations too."""

    @property
    @abstractmethod
    def predictive(self) -> Any:
        """The distribution of a new observation. It needs a family as the likelihood."""

    def summary(self, level: float = 0.95) -> Text:
        """Return a table of estimates and equal-tailed intervals, and the evidence."""
        check_level(level)
        ends = [f"{50 * (1 + side * level):.4g}%" for side in (-1, 1)]
        rows = [["", "MAP", "mean", "sd", *ends, *["mcse"] * (self.draws is not None)]]
        errors = np.empty(0) if self.draws is None else self.draws.mcse()
        for at, label in enumerate(self.labels[:MOST_SUMMARY_ROWS]):
            (mean, sd), (low, high) = (
                (m[at] for m in self._moments),
                self._interval(at, level, "equal"),
            )
            # Enough digits to show the spread, however far from zero it lies.
            ratio = max(abs(low), abs(high)) / (high - low) if 0 < high - low < math.inf else 1
            digits = 4 + min(12, max(0, int(math.log10(ratio))))
            cells = [f"{value:.{digits}g}" for value in (self._map[at], mean, low, high)]
            rows.append(
                [
                    label,
                    *cells[:2],
                    f"{sd:.4g}",
                    *cells[2:],
                    *(f"{e:.2g}" for e in errors[at : at + 1]),
                ]
            )
        lines = [f"Posterior ({self.method})", aligned(rows)]
        if self._size > MOST_SUMMARY_ROWS:
            lines.append(f"... and {self._size - MOST_SUMMARY_ROWS} more")
        if self.draws is not None:
            verdict = "converged" if self.draws.converged else "NOT converged"
            lines.append(f"{self.draws.n_chains} chains of {self.draws.n_draws} draws: {verdict}")
        return Text("\n".join([*lines, f"log evidence {self._evidence}"]))

    def __repr__(self) -> str:
        return f"<Posterior of {', '.join(self._shapes)} ({self.method})>"

    @property
    @abstractmethod
    def _map(self) -> Floats: ...

    @property
    @abstractmethod
    def _mle(self) -> Floats: ...

    @abstractmethod
    def _log_density(self, theta: Floats) -> Floats: ...

    @abstractmethod
    def _prior_density(self, entry: int, values: Floats) -> Floats | None:
        """One parameter's marginal prior, or None if it is improper."""

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self._belief.moments()

    def _interval(self, entry: int, level: float, kind: str) -> tuple[float, float]:
        marginal = self._belief.marginal(entry)
        if kind == "hdi":
            return shortest_interval(marginal, max(float(level), 1e-12))
        low, high = marginal.ppf(np.array([1 - level, 1 + level], float) / 2).tolist()
        return low, high

    def _named(self, flat: Floats) -> Any:
        """Split the last axis by name."""
        named, start = {}, 0
        for name, shape in self._shapes.items():
            part = flat[..., start : (start := start + math.prod(shape))]
            values = part.reshape(flat.shape[:-1] + shape)
            named[name] = values.copy() if values.ndim else float(values)
        return named if len(named) > 1 else named.popitem()[1]

    def _entry(self, parameter: str | None) -> int:
        if parameter is None:
            return 0
        if not isinstance(parameter, str) or parameter not in (known := self.labels):
            raise ValueError(f"parameter must be one of {self.labels}; got {parameter!r}.")
        return known.index(parameter)

    def _rows(self, theta: Any) -> tuple[Floats, tuple[int, ...]]:
        """Return rows of parameters, and the shape that they came in."""
        shapes = self._shapes
        if isinstance(theta, Mapping):
            if set(theta) != set(shapes):
                raise ValueError(f"theta must have the names {list(shapes)}; got {list(theta)}.")
            parts = [as_floats(f"theta[{name!r}]", theta[name]) for name in shapes]
            cores = list(shapes.values())
        else:
            parts, cores = [as_floats("theta", theta)], [(self._size,)]
            own = next(iter(shapes.values()))
            if self._size == 1:
                cores = [own if parts[0].shape[parts[0].ndim - len(own) :] == own else ()]
            elif len(shapes) == 1 and parts[0].shape[-len(own) :] == own:
                cores = [own]
        leads = [
            part.shape[: part.ndim - len(core)] for part, core in zip(parts, cores, strict=True)
        ]
        for part, core, lead in zip(parts, cores, leads, strict=True):
            if lead + core != part.shape:
                raise ValueError(f"theta must end in shape {core}; got shape {part.shape}.")
        if len(parts) == 1:
            return parts[0].reshape(-1, self._size), leads[0]
        try:
            lead = np.broadcast_shapes(*leads)
        except ValueError:
            raise ValueError(
                f"theta's entries hold different numbers of points: {leads}."
            ) from None
        columns = [
            np.broadcast_to(part, lead + core).reshape(-1, math.prod(core))
            for part, core in zip(parts, cores, strict=True)
        ]
        return np.hstack(columns), lead
