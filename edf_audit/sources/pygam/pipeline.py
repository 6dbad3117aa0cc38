"""What the steps of a scikit-learn Pipeline do to the features before the GAM sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.sources.containers.pickle.objects import attributes, class_name, floats, sequence, text


@dataclass(frozen=True, eq=False)
class Scaling:
    """The GAM saw ``x * slope + shift``, if no step is ``opaque``."""

    slope: Array | float = 1.0
    shift: Array | float = 0.0
    names: tuple[str, ...] = ()  # of the columns that the Pipeline was fitted to
    opaque: str | None = None  # the class of a step that is code

    @property
    def active(self) -> bool:
        return bool(np.any(self.slope != 1) or np.any(self.shift))

    def apply(self, features: Array) -> Array:
        return features * self.slope + self.shift if self.active else features

    def undo(self, values: Sequence[float], feature: int) -> tuple[float, ...]:
        slope, shift = (
            part if np.ndim(part) == 0 else np.asarray(part)[feature] for part in (self.slope, self.shift)
        )
        return tuple(float((value - shift) / slope) for value in values)


def read_scaling(steps: Sequence[Any], features: int) -> Scaling:
    slope: Array | float = 1.0
    shift: Array | float = 0.0
    acting = [step for step in steps if not (step is None or isinstance(step, str))]  # "passthrough"
    for step in acting:
        affine = _affine(step, features)
        if affine is None:
            return Scaling(opaque=class_name(step))
        slope, shift = slope * affine[0], shift * affine[0] + affine[1]
    names = attributes(acting[0]).get("feature_names_in_", ()) if acting else ()
    return Scaling(slope, shift, tuple(text(name) for name in sequence(names, features)))


def _affine(step: Any, features: int) -> tuple[Array | float, Array | float] | None:
    fields = attributes(step)

    def fitted(name: str, otherwise: float) -> Array | float:
        return otherwise if fields.get(name) is None else floats(fields[name], (features,))

    match class_name(step):
        case "MinMaxScaler":
            return fitted("scale_", 1.0), fitted("min_", 0.0)
        case "StandardScaler":
            centre = fitted("mean_", 0.0) if fields["with_mean"] else 0.0
        case "RobustScaler" | "MaxAbsScaler":
            centre = fitted("center_", 0.0)
        case _:
            return None
    scale = fitted("scale_", 1.0)
    return 1 / scale, -centre / scale
