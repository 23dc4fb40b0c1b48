"""The model of Gaussian columns whose standard deviation is known."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..rows._source import Rows
from ..rows.profile import SAMPLE_SIZE
from ..rows.scaling import SMALLEST_SPREAD, Scaling
from ..rows.table import LARGEST_VALUE, Floats, Table, spread_sample
from ._kernel import Kernel
from ._known_sd import KnownSdKernel
from .base import refuse_per_row
from .continuous import ContinuousModel
from .explicit import normal_prior, prior_for

LARGEST_RATIO = 1e30


@dataclass(frozen=True)
class KnownSdModel(ContinuousModel):
    """The unit is the known sd, or the median one. ``sd`` is the family's own, if it has one."""

    prior_variance: Floats
    per_row: bool
    sd: Floats | None

    def rows(self, table: Table) -> Rows:
        if not self.per_row:
            return super().rows(table)
        refuse_per_row(table, "sd")
        return self.scaling.rows(table, _ratios(_sd_of_rows(table, self.sd), self.scaling.scale[0]))

    def _array_shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        return {name: shape for name, shape in super()._array_shapes(d).items() if name != "sd"}

    def _kernel(self) -> Kernel:
        return KnownSdKernel(self.prior_variance, self.per_row)

    def describe(self) -> str:
        return "Gaussian, known sd" + (" per row" if self.per_row else "")


def _ratios(spreads: Floats, unit: float) -> Floats:
    for spread in (spreads.min(), spreads.max()):
        if abs(math.log(spread) - math.log(unit)) > math.log(LARGEST_RATIO):
            raise ValueError(
                f"sd is typically {unit:g}, so other rows' sd, the data's range and the prior's sd "
                f"must lie within a factor of {LARGEST_RATIO:g} of that; got {spread:g}."
            )
    return spreads / unit


def checked_sd(sd: Any) -> Floats:
    values = np.asarray(sd)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or values.size == 0:
        raise ValueError(f"sd must be a number, or one number per row; got {sd!r}.")
    with np.errstate(over="ignore"):
        values = values.astype(np.float64)
    if not ((values >= SMALLEST_SPREAD) & (values <= LARGEST_VALUE)).all():
        raise ValueError(f"sd must be positive: between {SMALLEST_SPREAD:g} and {LARGEST_VALUE:g}.")
    return values


def _sd_of_rows(table: Table, own: Any) -> Floats:
    given = table.per_row.get("sd", own)
    if given is None:
        raise ValueError("The model was fitted with an sd per row; pass sd= for these rows too.")
    sd = checked_sd(given)
    if sd.ndim and len(sd) != table.n_rows:
        raise ValueError(
            f"sd has {len(sd)} values for {table.n_rows} rows; pass sd= for these rows."
        )
    return np.broadcast_to(sd, table.n_rows)


def known_sd_model(table: Table, prior: Any, own_sd: Any) -> KnownSdModel:
    sd = _sd_of_rows(table, own_sd)
    unit = float(np.median(sd[spread_sample(table.n_rows, SAMPLE_SIZE)]))
    if prior is None:
        table.refuse_empty_columns()
        centre = table.total / table.n_seen
        # A quarter of the range covers rare groups that the standard deviation would miss.
        spread = np.maximum((table.high - table.low) / 4, unit)
    else:
        prior = prior_for("mean", prior)
        centre, covariance = normal_prior(prior, table.n_columns, "With a known sd, the prior")
        spread = np.sqrt(np.diag(covariance))
        if np.count_nonzero(covariance) > len(spread):
            raise ValueError("With a known sd, the prior's covariance must be diagonal.")
    per_row = "sd" in table.per_row or np.ndim(own_sd) > 0
    own = None if own_sd is None else checked_sd(own_sd)
    return KnownSdModel(Scaling.of_all(centre, unit), _ratios(spread, unit) ** 2, per_row, own)
