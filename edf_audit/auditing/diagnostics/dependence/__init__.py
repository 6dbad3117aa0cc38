"""Errors that depend on each other in time, in groups or in space: one mechanism for all three."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np

from edf_audit.auditing import thresholds
from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.auditing.diagnostics.dependence.candidates import Candidate, Kind, screen
from edf_audit.auditing.rows import ROW_ORDER
from edf_audit.model.checks import Check, Measurement
from edf_audit.model.errors import FitError

KINDS: tuple[Kind, ...] = get_args(Kind)
_LEAST_ROWS = 25
_MOST_CANDIDATES = 4


@dataclass(frozen=True, eq=False)
class DependenceFound:
    checks: tuple[Check, ...]
    allowing: ResidualContext | None = None  # if any was found
    surfaces: frozenset[int] = frozenset()  # smooths over the sites of a spatial field
    undecided: frozenset[int] = frozenset()  # smooths whose roughness may equally be correlation
    only_withholds: bool = False  # it may cast doubt on a gain, but not reveal one


def check_dependence(context: ResidualContext) -> DependenceFound:
    if context.working.n < _LEAST_ROWS:
        return DependenceFound(tuple(Check(k, "not_checked", exemption="few_rows") for k in KINDS))
    candidates = screen(context)
    cost = thresholds.DEPENDENCE_COST + float(np.log(max(len(candidates), 1)))
    worth = [c for c in candidates if not c.in_model and (c.absorbed or c.score > np.sqrt(cost))]
    worth = sorted(worth, key=lambda c: -max(c.score, c.own_score))[:_MOST_CANDIDATES]
    absent = DependenceFound(_checks(candidates, {}))
    if not worth:
        return absent
    from edf_audit.auditing.diagnostics.dependence.measurements import design_effect, measurements
    from edf_audit.auditing.diagnostics.dependence.search import Search

    try:
        search = Search(context, worth, next((c for c in candidates if c.declared), None))
        if (best := search.best(cost)) is None:
            return absent
        errors = search.on_all_rows(best)
        if not (
            context.suspects or context.correlated or design_effect(best, errors) > thresholds.DESIGN_EFFECT
        ):
            return absent
        allowing = context.with_errors(errors)
    except FitError:
        return absent
    undecided = search.undecided(best)
    fields = [c.names for c in best.candidates if c.kind == "spatial_correlation"]
    smooths = [set(smooth.variables) for smooth in context.spec.smooths]
    return DependenceFound(
        _checks(candidates, measurements(context, best, search.baseline - best.best.value, undecided)),
        allowing,
        frozenset(i for i, names in enumerate(smooths) if any(field <= names for field in fields)),
        frozenset(context.suspects if undecided else ()),
        bool(context.spec.errors.random) or any(c.runs for c in best.candidates),
    )


def _checks(candidates: list[Candidate], measured: dict[Kind, Measurement]) -> tuple[Check, ...]:
    checks = []
    for kind in KINDS:
        own = [candidate for candidate in candidates if candidate.kind == kind]
        open_ = [candidate for candidate in own if not candidate.in_model]
        along = tuple(dict.fromkeys(() if c.along == (ROW_ORDER,) else c.along for c in open_ or own))
        if kind in measured:
            checks.append(Check(kind, "found", along, measured=measured[kind]))
        elif open_ and not any(candidate.declared for candidate in own):
            checks.append(Check(kind, "not_found", along))
        elif own:
            checks.append(Check(kind, "allowed_for", along, "in_model"))
        else:
            checks.append(Check(kind, "not_checked", exemption="no_candidate"))
    return tuple(checks)
