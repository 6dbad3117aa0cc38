"""Several linear predictors: faults are looked for in the first one's residuals, and allowed for in all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.engine.stacked import CoupledWeights
from edf_audit.fitting import Fit
from edf_audit.fitting.one_predictor import one_predictor, smooths_of
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.spec.family import WITH_SPREAD
from edf_audit.searching.gain import BasisGain, Gains
from edf_audit.searching.limits import KLimits


def calibrated(fit: Fit, gains: Gains) -> Gains:
    """With the information cut for any later predictor whose scores vary more than it says.

    The scores of a spread or a shape do so under tails that are heavier than the family's, and a larger basis
    then seems to find detail in them. So do those of a starved smooth, until the ladder has climbed.
    """
    old, later = gains.working, [i for i in gains.limits.growable if fit.spec.smooths[i].predictor]
    if not isinstance(old.weights, CoupledWeights) or not any(gains.of(i).material for i in later):
        return gains
    score, count = fit.estimate.response.working(fit.estimate.eta).score, old.weights.count
    dispersions = (score**2 / np.maximum(old.weights.values, 1e-300)).reshape(count, -1).mean(axis=1)
    excess = (np.arange(count) > 0) & (dispersions > thresholds.LEAST_DISPERSION)
    if not excess.any() or fit.family.name not in WITH_SPREAD:  # the others' later outcomes are binary
        return gains
    roots = np.sqrt(np.where(excess, dispersions, 1))
    cut = {pair: own.values / roots[list(pair)].prod() for pair, own in old.weights.pairs.items()}
    working = WorkingModel(old.model, old.data, CoupledWeights(cut, count), old.scale)
    return replace(gains, working=working, fit=working.fit(gains.fit.sizes, gains.fit.lambdas))


def of_predictor(whole: ResidualContext, predictor: int) -> ResidualContext:
    """Its smooths are numbered from 0, so those of the first predictor keep their numbers."""
    large, indices = whole.gains, smooths_of(whole.spec, predictor)
    working = one_predictor(whole.working, whole.fit, predictor)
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
