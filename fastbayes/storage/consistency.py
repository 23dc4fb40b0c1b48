"""A checksum shows that a file is as it was written, not that fastbayes wrote it.

Kernels size their loops by a model's arrays and trust them to agree, so a loaded model is checked.
"""

from dataclasses import fields
from typing import Any

import numpy as np

from ..families.base import Model
from ..families.beta import BetaModel
from ..families.categorical import CategoricalModel
from ..families.continuous import ContinuousModel
from ..families.multinomial import MultinomialModel
from ..families.rates import RateModel


def checked(model: Model) -> Model:
    d = len(model.scaling.kept)
    for name, shape in _shapes(model, d).items():
        if (found := np.shape(getattr(model, name))) != shape:
            raise ValueError(f"{name} has shape {found}, and should have {shape}")
    if model.kernel().n_columns != d:
        raise ValueError(f"the kernel is not for {d} columns")
    return model


def _shapes(model: Any, d: int) -> dict[str, tuple[int, ...]]:
    match model:
        case CategoricalModel():
            n_groups, n_outcomes = len(model.labels), int(model.sizes.sum())
            return {"strength": (n_groups,), "unseen": (n_groups,), "shares": (n_outcomes,)}
        case BetaModel():
            return {"strength": (d,), "shares": (d, 2)}
        case MultinomialModel():
            return {"strength": (1,), "shares": (d,)}
        case RateModel() | ContinuousModel():
            names = [field.name for field in fields(model) if field.name != "sd"]
            return {name: (d,) * np.ndim(getattr(model, name)) for name in names}
    return {}
