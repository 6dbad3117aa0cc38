"""From the findings to each smooth's verdict, with its reason in words."""

from __future__ import annotations

from dataclasses import replace

from edf_audit.auditing.causes.roughness import leftover_peak
from edf_audit.auditing.findings import Findings
from edf_audit.auditing.needs import Need, sufficient_sizes
from edf_audit.auditing.thresholds import DISCREPANT, ELSEWHERE, ROOMY_GAIN
from edf_audit.model.results import TermAudit, Verdict
from edf_audit.model.spec import Size, SmoothSpec

_TELLING = 2.0  # the least fall in AIC that is worth quoting
_LEAST_EDF = 1.0  # Δ is relative to at least this, or a smooth shrunk to nothing would make it explode


def decide(findings: Findings, index: int, tolerance: float) -> tuple[Verdict, str, Size | None]:
    """The verdict on a smooth that has a k to raise, the reason, and the smallest sufficient k."""
    ladder, room = findings.ladder, findings.ladder.room
    smooth, own = ladder.model.spec.smooths[index], room.own[index]
    if room.saturated(index, own):
        return "at_limit", _at_limit(smooth), own
    if not room.horizons(index):
        return "unresolved", f"--max-k {room.max_k} leaves no room above its own k; raise that limit.", None
    if not ladder.fits[0].converged:
        return "unresolved", "The fit at its own k did not converge, so nothing can be concluded.", None
    if need := findings.shortfall(index):
        return _too_small(findings, index, need)
    if ladder.failure:
        return (
            "unresolved",
            f"The refit was cut short: {ladder.failure}. Simplify the model and audit it again.",
            None,
        )
    if findings.plain[index].material:
        return "unresolved", _explained_otherwise(findings, index), None
    verdict, reason = _enough(findings, index, tolerance)
    return verdict, reason + _smoothed_away(findings, index), own


def with_held_lambda(term: TermAudit, edf: float, fitted_edf: float, sp: tuple[float, ...]) -> TermAudit:
    """For a smooth whose best λ, which gives ``edf``, mgcv's search misses."""
    remedy = f"Hold sp at {', '.join(f'{value:.3g}' for value in sp)}, which gives an edf of {edf:.1f}."
    if term.verdict == "too_small":
        return replace(term, reason=f"{term.reason} There the search for λ stops at a poor optimum. {remedy}")
    if term.verdict == "unresolved" or edf < fitted_edf + ELSEWHERE:
        return term
    reason = f"k has room, but the search for λ stopped at a poor optimum. {remedy} Then audit again."
    return replace(term, verdict="unresolved", reason=reason, recommended_k=None)


def describe(size: Size) -> str:
    return str(size[0]) if len(size) == 1 else f"({', '.join(map(str, size))})"


def _at_limit(smooth: SmoothSpec) -> str:
    return (
        f"k already reaches the number of distinct values of {' and '.join(smooth.variables)}, so it cannot "
        "be raised: the smooth can be as free as a factor."
    )


def _too_small(findings: Findings, index: int, need: Need) -> tuple[Verdict, str, Size | None]:
    room, smooth = findings.ladder.room, findings.ladder.model.spec.smooths[index]
    size = need.enough.size
    short = {other: found for other in room.growable if (found := findings.shortfall(other))}
    if not room.fewer_than_rows(sufficient_sizes(room, short)):
        reason = (
            f"k = {describe(size)} fits better, but the model would then have more coefficients than rows. "
            "Drop or shrink other terms, or collect more data."
        )
        return "unresolved", reason, None
    allowing = f", also after allowing for {_found(findings)}" if findings.allowing else ""
    reason = f"A larger basis fits materially better ({_evidence(need)}){allowing}. "
    reason += f"Use k = {describe(size)}"
    if len(size) > 1:
        raised = [m for m, k, own in zip(smooth.margins, size, smooth.k, strict=True) if k > own]
        reason += f": it is {' and '.join(', '.join(m.variables) for m in raised)} that needs more"
    if not room.steps(index, size) and not room.saturated(index, size):
        reason += "; that is the largest k tried, so audit the new model again"
    return "too_small", reason + ".", size


def _evidence(need: Need) -> str:
    if need.aic_fall >= _TELLING:
        return f"AIC falls by {need.aic_fall:.0f}"
    return "a close call: the curve's estimated error falls, but AIC cannot tell"


def _explained_otherwise(findings: Findings, index: int) -> str:
    assert findings.allowing is not None
    plain, allowing = findings.plain[index], findings.allowing[index]
    return (
        f"A larger basis seems to fit better ({_evidence(plain)}, edf {plain.best.edf:.1f}), "
        f"but {_found(findings)} explains that as well: allowing for it, AIC falls by "
        f"{allowing.aic_fall:.1f} and the edf is {allowing.best.edf:.1f}. Do not just raise k; "
        "mend that first and audit again."
    )


def _enough(findings: Findings, index: int, tolerance: float) -> tuple[Verdict, str]:
    ladder, need = findings.ladder, findings.plain[index]
    first, last = ladder.fits[0].edf[index], ladder.limit.edf[index]
    furthest = describe(max(ladder.room.horizons(index)))

    def rises(before: float, after: float) -> bool:
        return after - before > max(DISCREPANT * max(before, _LEAST_EDF), tolerance)

    if not rises(first, last):
        return "adequate", f"A larger basis, up to k = {furthest}, changes nothing that matters."
    if (
        ladder.limit.estimate.problem.method == "GCV"
        and not rises(need.own.edf, need.best.edf)
        and last > 1.5 * need.best.edf
    ):
        return "adequate", (
            f"Under the model's own criterion edf jumps to {last:.1f}, as GCV and UBRE can by chance. "
            f"Under REML it stays near {need.best.edf:.1f} and the fit does not improve; prefer REML."
        )
    outcome = "but the fit does not improve"
    if need.aic_fall >= ROOMY_GAIN:
        outcome = f"and AIC falls by {need.aic_fall:.0f}, but the curve's estimated error hardly does"
    return "understated", (
        f"With a larger basis edf rises from {first:.1f} to {last:.1f}, {outcome}. Report the larger edf."
    )


def _smoothed_away(findings: Findings, index: int) -> str:
    """With few rows the penalty can hide a fast cycle at every k, so that raising k is no remedy."""
    peak = None if findings.allowing else leftover_peak(findings.view, index)
    if peak is None:
        return ""
    return (
        f" The residuals do hold a pattern near basis function {peak}, which REML smooths away at every k "
        "tried. If a cycle is plausible, give it a term of its own."
    )


def _found(findings: Findings) -> str:
    names = [cause.name.replace("_", " ") for cause in findings.causes if cause.status == "found"]
    return " with ".join(name.replace("cyclic ends", "the cycle's end points") for name in names)
