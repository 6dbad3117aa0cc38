"""Things along one covariate that no choice of k mends."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.engine.detail import Residuals
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import Array, numeric
from edf_audit.model.results import Cycle, FarValue
from edf_audit.model.spec.family import OF_EVENTS
from edf_audit.searching.gain import BasisGain, Gains

_BATCHES = 50
_LONG_TAILED = 6.0  # a kurtosis above which single rows, such as rare events, make peaks


def far_values(context: ResidualContext) -> tuple[dict[int, FarValue], ResidualContext]:
    """Where a covariate is crowded in part of its range, try its ranks. The context gets any that win."""
    found, smooths = dict[int, FarValue](), context.spec.smooths
    for name in context.rows.numeric(context.covariates):
        distinct = context.rows.distinct(name)
        users = [index for index in context.gains.limits.growable if name in smooths[index].variables]
        if not users or not _crowded(context, name):
            continue
        with suppress(EdfAuditError):
            ranked = _with_ranks(context, name)
            if _least_value(context.gains, users) - _least_value(ranked.gains, users) > thresholds.DECISIVE:
                low, high = np.quantile(distinct, [0.02, 0.98], method="nearest")
                distances = np.abs(distinct - (low + high) / 2)
                bulk, context = distinct[distances <= min(high - low, np.sort(distances)[-2])], ranked
                far = FarValue(name, float(distinct[distances.argmax()]), (float(bulk[0]), float(bulk[-1])))
                found |= dict.fromkeys(users, far)
    return found, context


def _crowded(context: ResidualContext, name: str) -> bool:
    """Whether most values lie in a corner of the range, and the model's own k leaves a pattern along them."""
    distinct = context.rows.distinct(name)
    low, high = np.quantile(distinct, [0.1, 0.9], method="nearest")
    if len(distinct) < 10 or high - low > thresholds.CROWDED_SHARE * np.ptp(distinct):
        return False
    residuals = context.own_residuals[context.rows.order(name)]
    sums = np.add.reduceat(residuals, np.arange(0, len(residuals), max(len(residuals) // _BATCHES, 2)))
    return bool(sums @ sums > (1 + 2 * np.sqrt(2 / len(sums))) * (residuals @ residuals))


def _with_ranks(context: ResidualContext, name: str) -> ResidualContext:
    """The ranks keep the covariate's range, so that knots at its ends still hold."""
    rows, old, before = context.rows, context.working, context.gains
    distinct = rows.distinct(name)
    ranks = np.linspace(distinct[0], distinct[-1], len(distinct))[rows.groups((name,)).index]
    model = Model(context.spec, {**old.model.frame, name: ranks}, context.fit)
    working, sizes = WorkingModel(model, old.data, old.weights, old.scale), list(before.fit.sizes)
    first = Gains(working, working.fit(sizes), before.limits)
    for index in (i for i in before.limits.growable if name in context.spec.smooths[i].variables):
        sizes[index] = max(sizes[index], first.of(index).enough.size)
    gains = first if tuple(sizes) == first.fit.sizes else replace(first, fit=working.fit(sizes))
    return with_gains(replace(context, gains=gains, rows=rows.with_column(name, ranks)))[0]


def _least_value(gains: Gains, indices: list[int]) -> float:
    """-2 REML with each of these smooths at its best k."""
    falls = (gains.at(i, gains.fit.sizes[i]).reml - gains.look_ahead(i).reml for i in indices)
    return gains.fit.value - sum(max(fall, 0) for fall in falls)


def squares_of_cycles(context: ResidualContext) -> float:
    """The residuals' sum of squares that lies in steady cycles, which are part of the curves."""
    found = dict[tuple[str, str | None], float]()
    for index in context.suspects:
        if (peak := _leftover_peak(context, index)) and peak[1]:
            smooth = context.spec.smooths[index]
            noise = np.mean(context.residuals[context.rows.of(smooth) & context.used] ** 2)
            found[peak[0].variable, smooth.level] = peak[0].evidence * max(noise, context.working.scale or 0)
    return float(sum(found.values()))


def with_gains(
    context: ResidualContext, detailed: frozenset[int] = frozenset()
) -> tuple[ResidualContext, dict[int, BasisGain], dict[int, Cycle]]:
    """Each smooth's gain, and any cycle that it leaves. A smooth with either is a suspect.

    Under correlated errors the periodogram is no guide, and the smooths known to be ``detailed`` stand in.
    """
    growable = context.gains.limits.growable
    peaks = {index: peak for index in growable if (peak := _leftover_peak(context, index))}
    cycles = {index: cycle for index, (cycle, steady) in peaks.items() if steady}
    doubted = (i for i in growable if i not in cycles and (i in peaks or not _is_curve(context, i)))
    hidden = (index for index in doubted if _smoothed_away(context, index))
    gains = replace(context.gains, cycles=detailed.union(cycles, hidden))
    found = gains.of_all()
    suspects = {
        index: gain
        for index, gain in found.items()
        if gain.material or (index in cycles and gain.best.size != gain.own.size)
    }
    return replace(context, gains=gains, suspects=suspects), found, cycles


def _is_curve(context: ResidualContext, index: int) -> bool:
    """Surfaces, maps and many curves in one smooth have no periodogram of their own."""
    names = context.spec.smooths[index].variables
    return len(names) == len(context.rows.numeric(names)) == 1


def _smoothed_away(context: ResidualContext, index: int) -> bool:
    """Whether a rougher λ than REML's predicts far better, as where detail has no one frequency."""
    if context.exact or context.coloured:
        return False
    by_reml, by_risk = (replace(context.gains, cycles=frozenset(each)) for each in ([], [index]))
    sizes = context.gains.limits.largest_sizes(index)
    saved = max((by_reml.at(index, k).risk - by_risk.at(index, k).risk for k in sizes), default=0)
    return saved > thresholds.FEATURE_COST and not _long_tailed(context)


def _leftover_peak(context: ResidualContext, index: int) -> tuple[Cycle, bool] | None:
    """The peak of the residuals' periodogram, if it is plainly more than noise, and whether it is steady."""
    smooth, rows = context.spec.smooths[index], context.rows
    if len(rows.numeric(smooth.variables)) != 1 or context.exact or context.coloured:
        return None
    (name,), own = rows.numeric(smooth.variables), rows.of(smooth) & context.used
    fit, roots = context.gains.fit, np.sqrt(context.weights[own])
    best = context.working.profile(fit, index, fit.sizes[index])  # the fit may be at a lesser optimum of REML
    missed = fit.smooth_values(index) - best.term.block.times(best.coefficients)
    residuals = context.residuals[own] + roots * (missed[own] - missed[own].mean())
    x = numeric(rows.frame, name)[own]
    along = Residuals(x, roots**2, residuals / roots, smooth.k[0])
    cycles, squares = along.strongest_cycle()
    evidence = squares / max(np.mean(residuals**2), context.working.scale or 1e-300)
    if evidence < thresholds.FEATURE_COST or not cycles:
        return None
    period = along.extent / cycles
    steady = _in_batches(x / period, roots, residuals) > thresholds.FEATURE_COST
    return Cycle(name, period, float(evidence)), steady


def _in_batches(turns: Array, roots: Array, residuals: Array) -> float:
    """The evidence for a cycle, with its noise taken from how stretches of the covariate disagree about it.

    A peak that comes from correlated errors, a few rows or one noisy stretch then counts for little.
    The F statistic is given as the chi-squared that is as rare.
    """
    waves = roots[:, None] * np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    left = residuals - waves @ np.linalg.lstsq(waves, residuals)[0]
    count = min(_BATCHES, len(turns) // 2)
    starts = np.arange(count) * len(turns) // count
    noise = np.sum(np.add.reduceat((waves * left[:, None])[np.argsort(turns)], starts) ** 2)
    return float(2 * (count - 1) * np.log1p(np.sum((residuals @ waves) ** 2) / (count * noise + 1e-300)))


def _long_tailed(context: ResidualContext) -> bool:
    """The working model tempers rare events, so those are taken from the fit itself."""
    if context.spec.family.name == "cox.ph":  # an early event's squared residual has no finite mean
        return True
    estimate, of_events = context.fit.estimate, context.spec.family.name in OF_EVENTS
    residuals = (estimate.response.pearson(estimate.eta) if of_events else context.residuals)[context.used]
    return bool(np.mean(residuals**4) > _LONG_TAILED * np.mean(residuals**2) ** 2)
