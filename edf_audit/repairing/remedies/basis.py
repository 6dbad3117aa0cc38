"""Another basis for a curve that gamm would leave nearly straight.

A spline's penalty makes fast waves costly, so the likelihood has a second peak at a line, with the waves
left to the errors. gamm starts near that peak and takes no sp. A Matérn basis whose range is half the
spacing of its k functions penalises them all about alike, and has no such peak.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.fitting import Model
from edf_audit.model.changes import ShortRange
from edf_audit.model.frame import numeric
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import MarginSpec, ModelSpec, SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, rounded
from edf_audit.repairing.smoothing import trapped

_SMOOTHEST_MATERN = 5  # in mgcv's numbering
_LEAST_K = 20  # for the range: with a longer one, gamm can still step over the peak


def remedies(own: ModelSpec, outgrown: Mapping[int, int], case: Case) -> list[Remedy]:
    """``outgrown`` has the k that was too small, for each such call.

    Beside a larger k, the code fixes a correlation that the repair added. It leaves the user's ``own`` free.
    """
    smooths, edf = case.spec.smooths, case.fit.edf
    if case.spec.errors.function != "gamm" or not any(map(can_change, smooths)):
        return []
    model = Model(case.spec, case.columns, case.fit)
    free = own.errors.function or case.spec.errors.variance
    calls = {smooths[i].call for i in trapped(model, case.fit, outgrown if free else ())}
    for call, k in outgrown.items():
        if max((each for s, each in zip(smooths, edf, strict=True) if s.call == call), default=k) < k / 2:
            calls.add(call)
    if not (lost := [smooth for smooth in smooths if smooth.call in calls and can_change(smooth)]):
        return []
    margins = {smooth.call: (_short_range(smooth, case),) for smooth in lost}

    def apply(revision: Revision) -> Revision:
        new = (replace(s, margins=margins.get(s.call, s.margins)) for s in revision.spec.smooths)
        return changed(revision, smooths=tuple(new))

    labels = tuple(smooth.label for smooth in lost)
    return [Remedy(Step(ShortRange(labels), smooths=labels), apply, needed=True)]


def can_change(smooth: SmoothSpec) -> bool:
    margin = smooth.margins[0]
    curve = smooth.kind == "s" and len(smooth.variables) == 1 and not smooth.random
    plain = not (smooth.link or smooth.point or any(margin.knots) or is_cyclic(margin))
    return curve and plain and margin.basis not in ("gp", "mrf")


def _short_range(smooth: SmoothSpec, case: Case) -> MarginSpec:
    span = float(np.ptp(numeric(case.columns, smooth.variables[0])))
    return MarginSpec(
        smooth.variables, "gp", (_SMOOTHEST_MATERN, rounded(span / (2 * max(smooth.k[0], _LEAST_K)), 2))
    )
