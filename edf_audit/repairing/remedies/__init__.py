"""The remedies for what an audit found. Each kind has a file, and changes a specification."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from edf_audit.fitting import Fit
from edf_audit.model.checks import Autocorrelation, Check, CheckName, Clustering
from edf_audit.model.frame import Frame
from edf_audit.model.results import NEEDS_ACTION, Cycle, ModelAudit
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.remedies import (
    cycle,
    ends,
    factor,
    family,
    groups,
    indicator,
    main_effect,
    scale,
    serial,
    slopes,
    space,
    transformation,
    variance,
)
from edf_audit.repairing.remedies.remedy import Case, Remedy

Proposer: TypeAlias = Callable[[Case], list[Remedy]]
_Remedies: TypeAlias = Callable[[Any, Case], list[Remedy]]


def _for_groups(found: Clustering, case: Case) -> list[Remedy]:
    if not (found.groups and set(found.groups) <= case.columns.keys()):
        return []
    if found.along:
        return slopes.remedies(found.groups, found.along, "clustering", case)
    return groups.random_intercept(found.groups, "clustering", case)


# A family for counts comes before their correlation, and that before a Gaussian model's variance and tails,
# because it decides which function has to fit them.
_FOR_FAULTS: dict[CheckName, _Remedies] = {
    "missing_main_effect": main_effect.remedies,
    "cyclic_ends": ends.remedies,
    "overdispersion": family.for_overdispersion,
    "clustering": _for_groups,
    "spatial_correlation": space.remedies,
    "autocorrelation": serial.remedies,
    "unequal_variance": variance.remedies,
    "outliers": family.for_outliers,
}
_LAST: dict[CheckName, _Remedies] = {
    "repeated_rows": scale.for_repeated_rows,
    "sampling_weights": scale.for_sampling_weights,
}


def for_smooths(audit: ModelAudit, fitted: Fit, frame: Frame) -> Iterator[Proposer]:
    """One for each finding. Given the model so far, it offers alternatives, the simplest first."""
    for term, smooth in zip(audit.terms, fitted.spec.smooths, strict=True):
        if term.refit and term.verdict in NEEDS_ACTION:
            yield partial(indicator.remedies, smooth)
            yield partial(transformation.remedies, term.refit, smooth)
        if term.refit and term.verdict == "too_small":
            yield partial(factor.remedies, term.refit, smooth, audit.checks)
            if not isinstance(term.refit.obstruction, Cycle):
                yield partial(cycle.for_season, smooth, fitted, frame)


def for_cycles(audit: ModelAudit, spec: ModelSpec, confirmed: bool) -> Iterator[Proposer]:
    for term, smooth in zip(audit.terms, spec.smooths, strict=True):
        if term.refit and isinstance(term.refit.obstruction, Cycle):
            sure = confirmed and term.verdict in NEEDS_ACTION
            yield partial(cycle.remedies, term.refit.obstruction, smooth, sure)


def for_faults(checks: Iterable[Check]) -> Iterator[Proposer]:
    found = {check.name: check.measured for check in checks if check.status == "found"}
    offers = {name: partial(remedies, found[name]) for name, remedies in _FOR_FAULTS.items() if name in found}
    # Heavy tails and a changing variance mimic each other, and a model has one family, so they compete.
    rivals = [offers.pop(name) for name in ("outliers", "unequal_variance") if name in offers]
    for name, offer in offers.items():
        if isinstance(series := found[name], Autocorrelation) and series.shared:
            yield partial(serial.remedies, series.shared)  # first, or it would pass for noise in each series
        yield offer
    if rivals:
        yield partial(_competing, rivals)
    yield from (partial(remedies, found[name]) for name, remedies in _LAST.items() if name in found)


def _competing(rivals: Sequence[Proposer], case: Case) -> list[Remedy]:
    """Heavy tails beside a rho have no likelihood, and would win unopposed if they came first."""
    return [
        remedy for propose in (rivals[::-1] if case.spec.errors.rho else rivals) for remedy in propose(case)
    ]
