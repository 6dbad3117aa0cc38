"""The smoothing parameters of a repaired model: which of the user's to keep, and which to give a library."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from edf_audit.engine.response import Response
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.one_predictor import one_predictor, smooths_of
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.frame import Array, Frame
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.revised import key, positions

OWN_SPREAD = ("gaulss", "scat")

_ROUGH_EDF = 6.0
_LEVEL = 0.01  # the rise in -2 REML, for a step of the scan, below which a search can stall
_STRAIGHT = 1e8  # times λ
_EDF_TOLERANCE = 0.02
_MOST_STEPS = 25
_LONGEST_STEP = 3.0  # in log λ


def with_authors_df(spec: ModelSpec, own: ModelSpec, too_small: Collection[int]) -> ModelSpec:
    """A smooth keeps the fx or sp that its author gave it, unless its call is ``too_small`` or its basis new.

    gamm takes no sp, not even one that an audit would hold.
    """
    if spec.errors.function:
        spec = replace(spec, smooths=tuple(replace(smooth, sp=()) for smooth in spec.smooths))
    fixed = {key(s): s for s in own.smooths if s.unpenalised or (s.sp and not spec.errors.function)}
    pairs = ((smooth, fixed.get(key(smooth), smooth)) for smooth in spec.smooths)
    smooths = (old if old.margins == new.margins and new.call not in too_small else new for new, old in pairs)
    return replace(spec, smooths=tuple(smooths))


def as_rough(model: Model, fit: Fit, before: Fit) -> tuple[Model, Fit]:
    """With a new family or errors a search can end at a line, so it is also begun at the λ of ``before``."""
    old, smooths = positions(before.spec), fit.spec.smooths
    same = {i: old[key(s)] for i, s in enumerate(smooths) if s in before.spec.smooths and not s.random}
    lost = {i: j for i, j in same.items() if before.edf[j] > _ROUGH_EDF and fit.edf[i] < before.edf[j] / 2}
    alike = (fit.spec.family, fit.spec.errors) == (before.spec.family, before.spec.errors)
    if not lost or alike or fit.spec.smooths != model.spec.smooths:
        return model, fit
    units = fit.scale / before.scale
    start = [[units * v for v in before.sp[lost[i]]] if i in lost else sp for i, sp in enumerate(fit.sp)]
    other = model.fit(start=start)
    if fit.spec.errors.correlated and not fit.family.linear:  # whose scores are of different pseudo-data
        return model, other if other.converged else fit
    return model, min(fit, other, key=lambda each: (not each.converged, each.score))


def trapped(model: Model, fit: Fit, straight: Collection[int] = ()) -> list[int]:
    """The rough smooths whose REML has a dip or a shelf, where a search from a straight line would stop.

    The errors, or their spread, are as they would be if the calls in ``straight`` were such lines.
    """
    smooths = fit.spec.smooths
    of_mean = smooths_of(fit.spec, 0)
    rough = [i for i in of_mean if fit.edf[i] > _ROUGH_EDF and not (smooths[i].random or smooths[i].sp)]
    if not rough:
        return []
    start = fit
    if lines := [i for i in rough if smooths[i].call in straight]:
        start = model.fit(
            fit.sizes,
            sp=[np.multiply(sp, _STRAIGHT ** (i in lines)).tolist() for i, sp in enumerate(fit.sp)],
            near=fit,
        )
    working = WorkingModel.at(model, start)
    if fit.observed.predictors > 1:
        working = one_predictor(working, start, 0)
    if fit.spec.family.name in OWN_SPREAD:  # which grows as the curve is straightened
        working = WorkingModel(working.model, working.data, working.weights, None)
    refitted = working.fit([fit.sizes[i] for i in of_mean], [np.array(fit.sp[i]) for i in of_mean])

    def has_trap(index: int) -> bool:
        scan = working.profile(refitted, of_mean.index(index), fit.sizes[index]).scan
        smoother = (
            scan.values[(scan.edfs > scan.edfs[-1] + 0.5) & (scan.edfs < fit.edf[index] / 2)]
            if scan
            else np.empty(0)
        )
        return bool((np.diff(smoother) < _LEVEL).any())

    return list(filter(has_trap, rough))


def prediction_gain(new: Fit, new_frame: Frame, old: Fit, old_frame: Frame) -> float:
    """The fall in leave-one-out deviance, in its standard errors, with the old fit's family and weights."""
    response = old.estimate.response
    falls = _left_out(old, old_frame, response) - _left_out(new, new_frame, response)
    return float(falls.sum() / max(np.sqrt(len(falls)) * falls.std(), 1e-300))


def _left_out(fit: Fit, frame: Frame, response: Response) -> Array:
    """Each row's squared deviance residual, were it left out: r² / (1 - h)² (Allen 1974)."""
    eta = fit.estimate.eta
    leverage = fit.predict(frame)[1] ** 2 / fit.scale * fit.estimate.response.working(eta).expected
    return np.asarray((response.deviance_residuals(eta) / np.maximum(1 - leverage, 1e-3)) ** 2)


def with_edf(model: Model, wanted: Mapping[int, float]) -> Fit:
    """The fit in which the given smooths have these edf, and the others the λ that the criterion chooses.

    Each λ takes Newton steps in its logarithm, with the slope of the last step.
    """
    fit = model.fit()
    start, smooths, goal = fit.sp, list(wanted), np.array(list(wanted.values()))
    logs, slopes = np.zeros(len(smooths)), -np.maximum(goal / 4, 0.25)
    for _ in range(_MOST_STEPS):
        edf = np.take(fit.edf, smooths)
        steps = np.clip((goal - edf) / slopes, -_LONGEST_STEP, _LONGEST_STEP) * (
            abs(goal - edf) > _EDF_TOLERANCE
        )
        if not steps.any():
            break
        logs += steps
        factors = dict(zip(smooths, np.exp(logs).tolist(), strict=True))
        fit = model.fit(
            sp=[[value * factors.get(j, 1.0) for value in sp] for j, sp in enumerate(start)], near=fit
        )
        moves = np.take(fit.edf, smooths) - edf
        slopes = np.where(steps != 0, np.minimum(moves / np.where(steps != 0, steps, 1), -1e-3), slopes)
    return fit
