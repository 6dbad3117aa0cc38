"""Faults that look like a small k. Each check that finds one also says how to allow for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.auditing.diagnostics.cyclic import check_cyclic_ends
from edf_audit.auditing.diagnostics.dependence import check_dependence
from edf_audit.auditing.diagnostics.dispersion import check_dispersion
from edf_audit.auditing.diagnostics.outliers import check_outliers
from edf_audit.auditing.diagnostics.variance import check_variance
from edf_audit.auditing.diagnostics.weights import check_repeats, check_weights
from edf_audit.model.checks import Check, CheckName

# Each check sees the model as the earlier ones left it.
_REWEIGHTING = (check_weights, check_cyclic_ends, check_variance, check_outliers, check_dispersion)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    checks: tuple[Check, ...]
    independent: ResidualContext  # allowing for every fault found but dependence
    allowing: ResidualContext  # for all of them
    surfaces: frozenset[int] = frozenset()  # smooths over the sites of a spatial field
    undecided: frozenset[int] = frozenset()
    only_withholds: bool = False  # the dependence was inferred from the order of the rows


def diagnose(context: ResidualContext) -> Diagnosis:
    if context.spec.family.name == "cox.ph":  # a partial likelihood is not a sum over rows
        ends, context = check_cyclic_ends(context)
        others = (name for name in get_args(CheckName) if name != ends.name)
        return Diagnosis(
            (ends, *(Check(n, "not_checked", exemption="likelihood") for n in others)), context, context
        )
    repeats, context = check_repeats(context)
    checks = [repeats]
    if context.exact:
        checks += [Check(name, "not_checked", exemption="exact_fit") for name in get_args(CheckName)[1:]]
        return Diagnosis(tuple(checks), context, context)
    for examine in _REWEIGHTING:
        check, context = examine(context)
        checks.append(check)
    found = check_dependence(context)
    return Diagnosis(
        (*checks, *found.checks),
        context,
        found.allowing,
        found.surfaces,
        found.undecided,
        found.only_withholds,
    )
