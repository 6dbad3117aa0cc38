"""Rows that count for more than they are worth: copies of each other, or carriers of sampling weights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.outliers import check_outliers
from edf_audit.engine.likelihoods.families import Binomial
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, RepeatedRows, SamplingWeights
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import Array, numeric
from edf_audit.model.spec import ErrorSpec

_POWERS = np.linspace(-0.25, 1, 6)
_OVERFITTED = 0.1  # edf for each row
_NAME = "(weights)"


def check_repeats(context: ResidualContext) -> tuple[Check, ResidualContext]:
    copies = context.copies
    if not copies.mask.any():
        return Check("repeated_rows", "not_found"), context
    measured = RepeatedRows(context.rows.names(copies.mask), copies.time, copies.series)
    allowing = _refitted(context, _prior(context) * ~copies.mask) or context
    allowing = allowing.reweighted(allowing.weights * ~copies.mask, free_scale=context.spec.scale > 0)
    return Check("repeated_rows", "found", measured=measured), allowing


def _prior(context: ResidualContext) -> Array:
    name = context.spec.weights
    return numeric(context.rows.frame, name) if name else np.ones(context.rows.n)


def _refitted(context: ResidualContext, prior: Array) -> ResidualContext | None:
    """With other weights, where a large basis has followed single rows so closely as to spoil theirs."""
    old, fit = context.working, context.fit
    plain = (
        fit.observed.predictors == 1 and context.spec.errors == ErrorSpec() and fit.family.name != "cox.ph"
    )
    if fit.family.linear or not plain or context.gains.fit.edf_total < _OVERFITTED * np.count_nonzero(prior):
        return None
    try:
        model = Model(replace(context.spec, weights=_NAME), {**old.model.frame, _NAME: prior}, fit)
        fit = model.fit(fit.sizes, "REML")
    except EdfAuditError:
        return None
    new = WorkingModel.at(model, fit)
    return replace(context, fit=fit).on(WorkingModel(old.model, new.data, new.weights, new.scale))


def check_weights(context: ResidualContext) -> tuple[Check, ResidualContext]:
    """A precision makes a row's variance 1/w. Under a sampling weight it is the same for all rows."""
    prior = _prior(context)
    if np.ptp(prior[prior > 0]) == 0 or _frequencies(context, prior):
        return Check("sampling_weights", "allowed_for", exemption="does_not_apply"), context
    prior = np.where(prior > 0, prior, 1)
    even = _refitted(context, 1.0 * context.used)
    given = even.reweighted(even.weights * prior / prior.mean(), free_scale=True) if even else context
    check, allowing = _examined(given, prior)
    return check, allowing if check.status == "found" else context


def _examined(context: ResidualContext, prior: Array) -> tuple[Check, ResidualContext]:
    check, allowing = _measured(context, prior)
    if check.status == "found" and (rest := check_outliers(allowing)[1]) is not allowing:
        # An outlier that happens to have a large weight would decide the matter.
        without = _measured(context.reweighted(context.weights * rest.used), prior)[0]
        return (check, allowing) if without.status == "found" else (without, context)
    return check, allowing


def _measured(context: ResidualContext, prior: Array) -> tuple[Check, ResidualContext]:
    misfits = [context.variance_misfit(prior ** (1 - power)) for power in _POWERS]
    power = float(_POWERS[np.argmin(misfits)])
    if power > 0.5 or misfits[-1] - min(misfits) < thresholds.DECISIVE:
        return Check("sampling_weights", "not_found", measured=SamplingWeights(power)), context
    allowing = context.reweighted(context.weights * prior ** (power - 1), free_scale=True)
    # The first fit followed the heaviest rows, and so understated their variance.
    again = float(
        min(_POWERS[power >= _POWERS], key=lambda p: allowing.variance_misfit(prior ** (power - p)))
    )
    if again != power:
        allowing = context.reweighted(context.weights * prior ** (again - 1), free_scale=True)
    return Check("sampling_weights", "found", measured=SamplingWeights(again)), allowing


def _frequencies(context: ResidualContext, prior: Array) -> bool:
    """Whether the weights count the trials of proportions, or cases in a table of covariates by outcome."""
    rows, y = context.rows, context.fit.observed.y
    if isinstance(context.fit.family, Binomial) and (y % 1).any():
        return bool(np.allclose(y * prior, (y * prior).round(), atol=0.05))
    tabulated = len(np.unique(rows.hash_of(context.covariates))) < 0.7 * rows.n
    return context.working.scale is not None and tabulated and not (prior % 1).any()
