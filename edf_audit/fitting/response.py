"""The response columns of a frame, checked against the family."""

from __future__ import annotations

import numpy as np

from edf_audit.engine.likelihoods.families import Beta, Binomial, Family, family_for
from edf_audit.engine.response import Response
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Factor, Frame, numeric
from edf_audit.model.spec import ModelSpec

_BETA_EDGE = 100 * float(np.finfo(float).eps)  # where betar truncates responses of 0 and 1


def read_response(spec: ModelSpec, frame: Frame) -> Response:
    family = family_for(spec.family)
    y, trials = _outcome(spec.response, frame, family)
    impossible = ~family.allows(y)
    if impossible.any():
        raise DataError(
            f"the response '{spec.response}' has the value {y[impossible][0]:g}, but under the "
            f"{family.name} family it must be {family.support}"
        )
    if isinstance(family, Beta):
        y = np.clip(y, _BETA_EDGE, 1 - _BETA_EDGE)
    prior = np.ones(len(y)) if spec.weights is None else numeric(frame, spec.weights)
    copies = prior if (trials > 1).any() else None
    return Response(
        family, y, trials * prior, read_offset(spec, frame, len(y)), _known_scale(spec, family), copies
    )


def read_offset(spec: ModelSpec, frame: Frame, rows: int) -> Array:
    return sum((numeric(frame, name) for name in spec.offsets), np.zeros(rows))


def _outcome(name: str, frame: Frame, family: Family) -> tuple[Array, Array]:
    """The response, and each row's number of trials."""
    column = frame[name]
    counted = isinstance(family, Binomial) and not isinstance(family, Beta)
    if isinstance(column, Factor):
        if not counted:
            raise DataError(f"the response '{name}' is categorical, which only the binomial family can have")
        return (column.codes > 0).astype(float), np.ones(len(column))
    if column.ndim == 1 or column.shape[1] == 1:
        return column.ravel(), np.ones(len(column))
    if not counted or column.shape[1] != 2:
        raise DataError(f"the response '{name}' has several columns; only binomial counts may have two")
    if (column < 0).any():
        raise DataError(f"the response '{name}' has a negative count")
    trials = column.sum(axis=1)
    return column[:, 0] / np.where(trials > 0, trials, 1), trials


def _known_scale(spec: ModelSpec, family: Family) -> float | None:
    """A likelihood that has no scale cannot be given one, so under REML and ML mgcv ignores ``scale``."""
    if (
        family.unit_scale
        and not family.quasi
        and (spec.scale == 0 or spec.method in ("REML", "ML") or family.extended)
    ):
        return 1.0
    return spec.scale if spec.scale > 0 else None
