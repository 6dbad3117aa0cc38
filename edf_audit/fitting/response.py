"""The response columns of a frame, checked against the family."""

from __future__ import annotations

import numpy as np

from edf_audit.engine.likelihoods.beta import Beta
from edf_audit.engine.likelihoods.cnorm import CensoredNormal
from edf_audit.engine.likelihoods.cox import CoxResponse, RiskSets
from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.density_response import DensityResponse
from edf_audit.engine.likelihoods.families import Binomial, Family, ProportionalHazards, family_for
from edf_audit.engine.response import Response
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame, numeric
from edf_audit.model.spec import ModelSpec
from edf_audit.model.spec.family import BETA_EDGE


def read_response(spec: ModelSpec, frame: Frame) -> Response:
    family = family_for(spec.family)
    rows = len(frame[spec.response])
    prior = np.ones(rows) if spec.weights is None else numeric(frame, spec.weights)
    offset = read_offset(spec, frame, rows)
    if isinstance(family, ProportionalHazards):
        return _survival(spec, frame, family, prior, offset)
    if isinstance(family, Density):
        return _with_density(spec, frame, family, prior, offset)
    y, trials = _outcome(spec.response, frame, family)
    _check_support(spec.response, y, family.allows(y), family)
    if isinstance(family, Beta):
        edge = dict(spec.family.settings).get("eps", BETA_EDGE)
        y = np.clip(y, edge, 1 - edge)
    copies = prior if (trials > 1).any() else None
    return Response(family, y, trials * prior, offset, _known_scale(spec, family), copies)


def check_informative(spec: ModelSpec, response: Response) -> None:
    """For rows that are to be fitted, as against scored."""
    if isinstance(response, CoxResponse):
        if response.events.sum() < 3:
            raise DataError(f"only {response.events.sum():g} rows have an event, too few to fit")
        return
    name, used = spec.response, response.y[response.weights > 0]
    if len(used) < 3:
        raise DataError(f"only {len(used)} rows have a response and a weight, too few to fit")
    if np.ptp(used) == 0:
        raise DataError(f"the response '{name}' is {used[0]:g} in every row")
    if spec.family.name in ("gaulss", "shash") and used.std() < (floor := spec.family.setting("b")):
        raise DataError(
            f"the standard deviation of '{name}' is {used.std():.2g}, but {spec.family.name} has "
            f"none below b = {floor:g}; change its units, or lower b"
        )


def read_offset(spec: ModelSpec, frame: Frame, rows: int) -> Array:
    """Of each linear predictor, end to end."""
    return np.concatenate(
        [sum((numeric(frame, name) for name in part.offsets), np.zeros(rows)) for part in spec.formulas]
    )


def _check_support(name: str, y: Array, allowed: Array, family: Family) -> None:
    if not allowed.all():
        raise DataError(
            f"the response '{name}' has the value {y[~allowed][0]:g}, but under the "
            f"{family.name} family it must be {family.support}"
        )


def _survival(spec: ModelSpec, frame: Frame, family: Family, events: Array, offset: Array) -> CoxResponse:
    """As in mgcv, the weights mark the events, and a second column of the response numbers the strata."""
    time, *strata = _columns(spec.response, frame, family, 2)
    if not np.isin(events, (0, 1)).all():
        raise DataError(
            f"the weights have the value {events[~np.isin(events, (0, 1))][0]:g}, but under cox.ph they must "
            "be 1 for an event and 0 for a censored time"
        )
    sets = RiskSets(time, events, strata[0] if strata else np.zeros(len(time)))
    return CoxResponse(family, time, np.ones(len(time)), offset, 1.0, events=events, sets=sets)


def _with_density(spec: ModelSpec, frame: Frame, family: Density, prior: Array, offset: Array) -> Response:
    if spec.family.general and spec.weights is not None:
        raise UnsupportedError(f"mgcv ignores weights under the {family.name} family; leave them out")
    if isinstance(family, CensoredNormal):
        y, *other = _columns(spec.response, frame, family, 2)
        outcome, prior = family.limits(y, other[0] if other else y, prior), (prior > 0).astype(float)
    else:
        y = outcome = _columns(spec.response, frame, family, 1)[0]
    _check_support(spec.response, y, family.allows(outcome), family)
    return DensityResponse(family, y, prior, offset, 1.0, outcome=outcome)


def _columns(name: str, frame: Frame, family: Family, most: int) -> list[Array]:
    column = frame[name]
    if isinstance(column, Factor):
        raise DataError(
            f"the response '{name}' is categorical, but under {family.name} it must be {family.support}"
        )
    columns = list(column.reshape(len(column), -1).T)
    if len(columns) > most:
        raise DataError(
            f"the response '{name}' has {len(columns)} columns; the {family.name} family takes {most}"
        )
    return columns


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
