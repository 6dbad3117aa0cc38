"""A term for the heights of a factor's levels, beside their curves."""

from __future__ import annotations

from dataclasses import replace

from edf_audit.diagnosing.main_effect import with_main_effects
from edf_audit.model.changes import MainEffect
from edf_audit.model.checks import MissingMainEffect
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.repairing.remedies.remedy import Case, Remedy


def remedies(missing: MissingMainEffect, _: Case) -> list[Remedy]:
    def apply(revision: Revision) -> Revision:
        return replace(revision, spec=with_main_effects(revision.spec, missing.factors))

    return [Remedy(Step(MainEffect(missing.factors), "missing_main_effect"), apply)]
