"""Another basis for a curve that would be left nearly straight beside correlated errors.

A spline's penalty makes fast waves costly, so the likelihood has a second peak at a line, with the waves
left to the errors. gamm starts near that peak and takes no sp. A Matérn basis whose range is half the
spacing of its k functions penalises them all about alike, and has no such peak. Nor has a cyclic P-spline
whose penalty is a ridge. Either can instead hand a large, slow bend to the errors, unless their correlation
is held where the spline left it. That costs accuracy, so a mere risk does not warrant it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import prod

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.fitting import Model
from edf_audit.model.changes import ShortRange
from edf_audit.model.frame import numeric
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import MarginSpec, ModelSpec, SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, held, rounded
from edf_audit.repairing.smoothing import trapped

_SMOOTHEST_MATERN = 5  # in mgcv's numbering
_LEAST_K = 20  # for the range: with a longer one, gamm can still step over the peak


def remedies(own: ModelSpec, outgrown: Mapping[int, int], case: Case) -> list[Remedy]:
    """``outgrown`` has the k that was too small, for each such call.

    Beside a larger k, the code fixes a correlation that the repair added. It leaves the user's ``own`` free.
    """
    smooths, edf = case.spec.smooths, case.fit.edf
    if case.spec == own or not (case.spec.errors.correlated and any(map(can_change, smooths))):
        return []
    # Where another remedy has taken the larger k's place, the curve is meant to be plainer.
    outgrown = {s.call: outgrown[s.call] for s in smooths if prod(s.k) > outgrown.get(s.call, np.inf)}
    calls, at_risk = set(), set()
    if case.spec.errors.function == "gamm":
        model, straight = Model(case.spec, case.columns, case.fit), outgrown if own.errors.function else ()
        calls = {smooths[i].call for i in trapped(model, case.fit, straight)}
        if case.spec.errors.variance:  # which gamm starts as a constant, on a path that we cannot foresee
            at_risk = {*outgrown}
    for call, k in outgrown.items():
        if max((each for s, each in zip(smooths, edf, strict=True) if s.call == call), default=k) < k / 2:
            calls.add(call)
    if not (lost := [smooth for smooth in smooths if smooth.call in calls | at_risk and can_change(smooth)]):
        return []
    margins = {smooth.call: (_short_range(smooth, case),) for smooth in lost}

    def apply(revision: Revision) -> Revision:
        new = (replace(s, margins=margins.get(s.call, s.margins)) for s in revision.spec.smooths)
        return changed(revision, smooths=tuple(new))

    def holding_correlation(revision: Revision) -> Revision:
        return changed(apply(revision), errors=held(revision.spec.errors, case.fit.spec.errors.correlation))

    step = Step(ShortRange(tuple(smooth.label for smooth in lost)))
    ours = case.spec.errors.function and case.spec.errors.correlation != own.errors.correlation
    edits = [apply, holding_correlation] if ours and calls else [apply]
    return [Remedy(step, edit, needed=True, keeps_mean=True) for edit in edits]


def can_change(smooth: SmoothSpec) -> bool:
    margin = smooth.margins[0]
    curve = smooth.kind == "s" and len(smooth.variables) == 1 and not smooth.random
    ends_only = all(len(knots) <= 2 * is_cyclic(margin) for knots in margin.knots)
    plain = ends_only and not (smooth.link or smooth.point)
    return curve and plain and margin.basis not in ("gp", "mrf") and margin.order != (2, 0)


def _short_range(smooth: SmoothSpec, case: Case) -> MarginSpec:
    if is_cyclic(margin := smooth.margins[0]):
        return MarginSpec(margin.variables, "cp", (2, 0), margin.knots)
    span = float(np.ptp(numeric(case.columns, smooth.variables[0])))
    return MarginSpec(
        smooth.variables, "gp", (_SMOOTHEST_MATERN, rounded(span / (2 * max(smooth.k[0], _LEAST_K)), 2))
    )
