"""The end points of a cyclic smooth."""

from __future__ import annotations

from dataclasses import replace

from edf_audit.bases.registry import is_cyclic
from edf_audit.model.changes import NewEnds
from edf_audit.model.checks import CyclicEnds
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import MarginSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed


def remedies(cycle: CyclicEnds, case: Case) -> list[Remedy]:
    if (ends := cycle.better) is None:
        return []

    def moved(margin: MarginSpec) -> MarginSpec:
        if cycle.variable not in margin.variables or not is_cyclic(margin):
            return margin
        return replace(
            margin, knots=tuple(ends if name == cycle.variable else () for name in margin.variables)
        )

    def apply(revision: Revision) -> Revision:
        smooths = (replace(s, margins=tuple(map(moved, s.margins))) for s in revision.spec.smooths)
        return changed(revision, smooths=tuple(smooths))

    return [Remedy(Step(NewEnds(cycle.variable, ends), "cyclic_ends"), apply)]
