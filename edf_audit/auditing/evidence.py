"""Gather what the rule needs: the gains on the ladder's last rung, and again with the faults allowed for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

from edf_audit.auditing.rule import Evidence, shortfall
from edf_audit.diagnosing import Diagnosis, diagnose
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.copies import Copies
from edf_audit.diagnosing.dependence import hold_detail
from edf_audit.diagnosing.main_effect import check_main_effect
from edf_audit.diagnosing.obstructions import far_values, with_gains
from edf_audit.diagnosing.predictors import calibrated, later_gains, of_predictor
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.fitting import Fit
from edf_audit.model import thresholds
from edf_audit.model.options import AuditOptions
from edf_audit.model.results import Cycle, FarValue
from edf_audit.model.spec import ModelSpec, Size
from edf_audit.searching.gain import BasisGain, sufficient_sizes
from edf_audit.searching.ladder import Ladder
from edf_audit.searching.limits import KLimits
from edf_audit.searching.resizing import as_written, rougher_optimum

# These misstate how much the rows say, but not where. No detail in a curve looks like them.
_OF_SIZE_ALONE = {"repeated_rows", "sampling_weights", "overdispersion"}


@dataclass(frozen=True, eq=False)
class ModelEvidence:
    smooths: dict[int, Evidence]  # of those that have a k to raise
    diagnosis: Diagnosis
    obstructions: dict[int, FarValue | Cycle]


@dataclass(frozen=True, eq=False)
class _Examined:
    diagnosis: Diagnosis
    plain: dict[int, BasisGain]
    allowing: dict[int, BasisGain]  # for the same smooths
    cycles: dict[int, Cycle]
    far: dict[int, FarValue]
    detailed: frozenset[int] = (
        frozenset()
    )  # smooths whose detail outlasts the faults, though REML's gain does not

    def gains(self, index: int) -> tuple[BasisGain, BasisGain]:
        """With the model's own errors, and allowing for the faults."""
        plain, allowing = self.plain[index], self.allowing[index]
        hidden = self.diagnosis.independent.suspects.get(index)  # a cycle that outliers, say, had masked
        if hidden and hidden.best.by_risk and not plain.material and index not in self.far:
            plain = hidden
        if index in self.far or self.diagnosis.dependence.only_withholds:
            allowing = min(plain, allowing, key=lambda gain: gain.value)
        return plain, allowing


def gather(
    ladder: Ladder, fitted: Fit, rows: RowIndex, copies: Copies, options: AuditOptions
) -> ModelEvidence:
    """A smooth that needs all of its cap gets a higher one, so that the k recommended is itself checked."""
    limits, found = ladder.limits, None
    while True:
        fit, large = ladder.by_reml()
        whole = ResidualContext(fit, ladder.fits[0], calibrated(fit, large), rows, copies, options, {})
        found, rungs = _measure(ladder, fitted, whole, found), len(ladder.fits)
        enough = {i: gain.enough for i, each in found.smooths.items() if (gain := shortfall(each))}
        capped = [index for index, fit in enough.items() if 2 * prod(fit.size) > limits.caps[index]]
        extended = [index for index in capped if limits.extend(index)]
        unreached = {i: fit for i, fit in enough.items() if prod(fit.size) > prod(ladder.last.sizes[i])}
        if extended or unreached:
            ladder.climb(unreached)
        if ladder.failure or not (extended or len(ladder.fits) > rungs):
            return found


def _measure(
    ladder: Ladder, fitted: Fit, whole: ResidualContext, before: ModelEvidence | None
) -> ModelEvidence:
    limits, first = ladder.limits, whole.first
    found = _examine(whole, before.diagnosis if before else None)
    diagnosis, dependence = found.diagnosis, found.diagnosis.dependence
    gains = {index: found.gains(index) for index in found.plain}
    faults = {check.name for check in diagnosis.checks if check.status == "found"}
    gap = thresholds.OTHER_OPTIMUM_EDF_GAP
    rough = {i: p.own for i, (p, a) in gains.items() if min(p.own.edf, a.own.edf) > fitted.edf[i] + gap}
    missed, separated = rougher_optimum(ladder.model, first, rough).held, _separated(first)
    smooths = {
        index: Evidence(
            saturated=limits.saturated(index, limits.own[index]),
            has_room=bool(limits.largest_sizes(index)),
            converged=first.converged,
            separated=separated,
            cut_short=ladder.failure is not None,
            plain=plain,
            allowing=allowing,
            without_field=diagnosis.independent.gains.of(index) if index in dependence.surfaces else None,
            faulty=bool(faults),
            mimicked=not faults <= _OF_SIZE_ALONE or index in found.detailed,
            dependence=dependence.along(index, plain.value > allowing.value),
            enough_rows=True,
            far_value=index in found.far,
            poor_optimum=index in missed,
            by_gcv=first.estimate.problem.method == "GCV",
            first_edf=first.edf[index],
            last_edf=ladder.last_edf(index),
            settled=ladder.stabilised(index),
            tolerance=whole.options.tolerance,
        )
        for index, (plain, allowing) in gains.items()
    }
    needed = {index: gain for index, each in smooths.items() if (gain := shortfall(each))}
    if not _rows_suffice(limits, sufficient_sizes(limits, needed), whole.fit.spec):
        smooths = {index: replace(each, enough_rows=False) for index, each in smooths.items()}
    return ModelEvidence(smooths, diagnosis, {**found.cycles, **found.far})


def _rows_suffice(limits: KLimits, sizes: list[Size], spec: ModelSpec) -> bool:
    """For each smooth to have its k, and for all levels of its term to have at least one more."""
    least = [tuple(map(min, size, [k + 1 for k in own])) for size, own in zip(sizes, limits.own, strict=True)]
    return limits.fewer_than_rows(sizes) and limits.fewer_than_rows(as_written(least, spec))


def _examine(whole: ResidualContext, before: Diagnosis | None) -> _Examined:
    """Faults are looked for in the first linear predictor."""
    first, plain, cycles = _with_all_gains(whole)
    main, mended = check_main_effect(whole)
    net = plain
    if mended is not whole:
        first, net, cycles = _with_all_gains(mended)
    far, ranked = far_values(first)
    diagnosis = diagnose(ranked, main, before)
    if diagnosis.allowing is ranked:
        return _Examined(diagnosis, plain, net, cycles, far)
    _, allowing, cycles = with_gains(diagnosis.allowing, diagnosis.dependence.detailed)
    lost = {i: net[i] for i in allowing if net[i].material and not allowing[i].material and i not in far}
    detailed = frozenset() if diagnosis.allowing.correlated else hold_detail(diagnosis.allowing, lost)
    if detailed:
        _, allowing, cycles = with_gains(diagnosis.allowing, detailed)
    allowing |= later_gains(mended, net, first, diagnosis.allowing)
    return _Examined(diagnosis, plain, allowing, cycles, far, detailed)


def _with_all_gains(whole: ResidualContext) -> tuple[ResidualContext, dict[int, BasisGain], dict[int, Cycle]]:
    """The first linear predictor, the gains in all, and the first one's cycles."""
    if whole.fit.observed.predictors == 1:
        return with_gains(whole)
    first, _, cycles = with_gains(of_predictor(whole, 0))
    return first, replace(whole.gains, cycles=frozenset(cycles)).of_all(), cycles


def _separated(fit: Fit) -> bool:
    observed = fit.observed
    if fit.spec.family.name not in ("binomial", "quasibinomial"):
        return False
    predicted = fit.family.link.mean(fit.linear_predictor) > 0.5
    return bool((predicted == observed.y)[observed.weights > 0].all())
