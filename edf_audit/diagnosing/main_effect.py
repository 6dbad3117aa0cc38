"""A curve for each level of a factor that has no term of its own.

Such curves are centred, so the levels cannot differ in height. A large basis makes up for it by lying high at
one level's covariate values and low between them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.predictors import calibrated
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, MissingMainEffect
from edf_audit.model.frame import Factor
from edf_audit.model.spec import ModelSpec, ParametricSpec, Size


def check_main_effect(context: ResidualContext) -> tuple[Check, ResidualContext]:
    spec = context.spec
    factors = dict.fromkeys(
        s.by for s in spec.smooths if s.by and s.level is not None and not (s.random or s.predictor)
    )
    if not factors:
        return Check("missing_main_effect", "allowed_for", exemption="does_not_apply"), context
    if not (bare := [name for name in factors if not _has_heights(context, name)]):
        return Check("missing_main_effect", "allowed_for", exemption="in_model"), context
    if context.exact:
        return Check("missing_main_effect", "not_checked", exemption="exact_fit"), context
    old, own, needed = context.working, context.gains.limits.own, list[str]()
    working, risk = old, _risk(old, own)
    for name in bare:
        model = Model(with_main_effects(spec, (*needed, name)), old.model.frame, context.fit)
        trial = WorkingModel(model, old.data, old.weights, old.scale)
        if risk - (lower := _risk(trial, own)) > thresholds.DECISIVE:
            working, risk, needed = trial, lower, [*needed, name]
    along = tuple(zip(bare))
    if not needed:
        return Check("missing_main_effect", "not_found", along), context
    found = Check("missing_main_effect", "found", along, measured=MissingMainEffect(tuple(needed)))
    return found, context.on(working) if context.fit.family.linear else _refitted(context, working.model)


def _refitted(context: ResidualContext, model: Model) -> ResidualContext:
    """The rows' weights, and any spread, were those of a mean that was far out."""
    first, last = (model.fit(sizes, "REML") for sizes in (context.first.sizes, context.fit.sizes))
    working = WorkingModel.at(model, last, None)
    gains = calibrated(last, replace(context.gains, working=working, fit=working.refit(last)))
    return replace(context, fit=last, first=first, gains=gains)


def with_main_effects(spec: ModelSpec, factors: tuple[str, ...]) -> ModelSpec:
    return replace(spec, parametric=(*spec.parametric, *(ParametricSpec((name,)) for name in factors)))


def _has_heights(context: ResidualContext, name: str) -> bool:
    """Whether a term of factors alone has this one's levels, or finer ones that are not shrunk."""
    rows, spec = context.rows, context.spec
    fixed = (term.variables for term in spec.parametric if not term.predictor)
    fixed = (names for names in fixed if all(isinstance(rows.frame[each], Factor) for each in names))
    random = [s.variables for s in spec.smooths if s.random] + [part.groups for part in spec.errors.random]
    return (name,) in random or any(rows.count((*names, name)) == rows.count(names) for names in fixed)


def _risk(working: WorkingModel, sizes: Sequence[Size]) -> float:
    """AIC, since REML cannot compare models whose unpenalised terms differ."""
    fit = working.fit(sizes)
    residuals = working.residuals(fit)
    squares = float(residuals @ working.weights.times(residuals))
    misfit = squares / working.scale if working.scale else working.n * np.log(max(squares, 1e-300))
    return float(misfit + 2 * fit.edf_total)
