"""Several linear predictors: faults are looked for in the first one's residuals, and allowed for in all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.auditing.gain import BasisGain, Gains
from edf_audit.auditing.limits import KLimits
from edf_audit.fitting.one_predictor import one_predictor, smooths_of
from edf_audit.fitting.working_model import WorkingModel


def of_predictor(whole: ResidualContext, predictor: int) -> ResidualContext:
    """Its smooths are numbered from 0, so those of the first predictor keep their numbers."""
    large, indices = whole.gains, smooths_of(whole.spec, predictor)
    working = one_predictor(whole.working.model, whole.fit, predictor)
    limits = KLimits(working.model, large.limits.max_k)
    limits.caps = {own: large.limits.caps[indices[own]] for own in limits.caps}
    fit = working.fit([large.fit.sizes[i] for i in indices], [large.fit.lambdas[i] for i in indices])
    return replace(whole, gains=Gains(working, fit, limits))


def later_gains(
    whole: ResidualContext, plain: dict[int, BasisGain], first: ResidualContext, allowing: ResidualContext
) -> dict[int, BasisGain]:
    """The gains in the later predictors, given the weights and the correlation that the first was given."""
    gains = {index: gain for index, gain in plain.items() if whole.spec.smooths[index].predictor}
    suspects = [index for index, gain in gains.items() if gain.material and allowing is not first]
    factors = np.divide(allowing.weights, first.weights, out=np.zeros(whole.rows.n), where=first.used)
    for predictor in {whole.spec.smooths[index].predictor for index in suspects}:
        own = of_predictor(whole, predictor)
        weights = allowing.with_variances(own.weights * factors)
        found = own.on(WorkingModel(own.working.model, own.working.data, weights, 1.0)).gains
        indices = smooths_of(whole.spec, predictor)
        gains |= {index: found.of(indices.index(index)) for index in suspects if index in indices}
    return gains
