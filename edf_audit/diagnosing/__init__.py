"""Faults that look like a small k. Each check that finds one also says how to allow for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, get_args

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.cyclic import check_cyclic_ends
from edf_audit.diagnosing.dependence import DependenceFound, check_dependence
from edf_audit.diagnosing.dispersion import check_dispersion
from edf_audit.diagnosing.obstructions import with_gains
from edf_audit.diagnosing.outliers import check_outliers
from edf_audit.diagnosing.variance import check_variance, measure_variance, with_spread
from edf_audit.diagnosing.weights import check_repeats, check_weights
from edf_audit.fitting.hazards import as_counts
from edf_audit.model.checks import Check, CheckName, Exemption
from edf_audit.model.frame import Array

_Step: TypeAlias = Callable[[ResidualContext], tuple[Check, ResidualContext]]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    others: tuple[Check, ...]
    independent: ResidualContext  # allowing for every fault found but dependence
    dependence: DependenceFound
    in_time: _Step | None = None  # allows for a spread that changes with a time outside the model

    @property
    def checks(self) -> tuple[Check, ...]:
        return *self.others, *self.dependence.checks

    @property
    def allowing(self) -> ResidualContext:
        return self.dependence.allowing or self.independent


def diagnose(context: ResidualContext, main: Check, before: Diagnosis | None = None) -> Diagnosis:
    """``main`` is the check of the main effects, which ``context`` allows for.

    ``before`` is that of a lower rung. Dependence is weighed beyond the own k, so it holds on any rung.
    """
    found = _of_errors(context, before)
    others = (check for check in found.others if check.name != main.name)
    return replace(found, others=(main, *others))


def _of_errors(context: ResidualContext, before: Diagnosis | None) -> Diagnosis:
    known = before.dependence if before else None
    if context.spec.family.name == "cox.ph":
        return _of_hazards(context, known)
    repeats, context = check_repeats(context)
    if context.exact:
        return _only(repeats, context, "exact_fit")
    if before and before.in_time:
        return replace(_in_turn(context, repeats, before.in_time, known), in_time=before.in_time)
    found = _in_turn(context, repeats, check_variance, known)
    confirmed = before is not None and before.independent.spread is not None
    if found.dependence.allowing and found.independent.spread is not None and not confirmed:
        # Shared errors make the spread look uneven, so that finding has to hold once they are allowed for.
        even = _in_turn(context, repeats, None, found.dependence)
        variance, spread = measure_variance(even.allowing)
        if (in_time := _spread_in_time(even, spread)) is not None:
            timed = _in_turn(context, repeats, in_time, None)
            if timed.dependence.allowing:
                return replace(timed, in_time=in_time)
        if variance.status != "found":
            dependence = even.dependence if known else check_dependence(even.independent)
            return Diagnosis((*even.others, variance), even.independent, dependence)
    return found


def _spread_in_time(even: Diagnosis, rival: Array | None) -> _Step | None:
    """If the errors are likelier with it than with the ``rival`` spread along the covariates.

    A covariate that drifts can stand in for the time, but errors that are scaled by it would move with it.
    """
    times = tuple(name for name in even.dependence.times if name not in even.allowing.covariates)
    if not times:
        return None
    check, spread = measure_variance(even.allowing, times)
    if spread is None:
        return None
    in_time = partial(with_spread, check, spread)
    timed, other = (step(even.independent)[1] for step in (in_time, partial(with_spread, check, rival)))
    return in_time if even.dependence.misfit(timed) < even.dependence.misfit(other) else None


def _in_turn(
    context: ResidualContext, first: Check, variance: _Step | None, known: DependenceFound | None
) -> Diagnosis:
    """Each check sees the model as the earlier ones left it."""
    steps = check_weights, check_cyclic_ends, variance, check_outliers, check_dispersion
    checks, given = [first], context
    for examine in filter(None, steps):
        check, context = examine(context)
        checks.append(check)
    if context is not given:
        context = _with_new_suspects(context)
    return Diagnosis(tuple(checks), context, known.on(context) if known else check_dependence(context))


def _of_hazards(context: ResidualContext, known: DependenceFound | None) -> Diagnosis:
    """A partial likelihood is not a sum over rows, so its rows are examined as counts of events."""
    ends, context = check_cyclic_ends(context)
    # A large k can rank copied rows exactly.
    about = context.first if context.copies.mask.any() else context.fit
    if (working := as_counts(context.working, about)) is None:
        return _only(ends, context, "likelihood")
    counts = context.on(working)
    repeats, distinct = check_repeats(counts)
    if distinct is not counts:
        context = distinct = _with_new_suspects(distinct)
    dependence = known.on(distinct) if known else check_dependence(distinct)
    rest = _unchecked((repeats, ends, *dependence.checks), "likelihood")
    return Diagnosis((repeats, ends, *rest), context, dependence)


def _with_new_suspects(context: ResidualContext) -> ResidualContext:
    """What was allowed for may have hidden a gain."""
    found = with_gains(context)[0]
    return replace(found, suspects={**context.suspects, **found.suspects})


def _only(check: Check, context: ResidualContext, exemption: Exemption) -> Diagnosis:
    return Diagnosis((check,), context, DependenceFound(_unchecked([check], exemption)))


def _unchecked(done: Sequence[Check], exemption: Exemption) -> tuple[Check, ...]:
    names = {check.name for check in done}
    return tuple(
        Check(name, "not_checked", (), exemption) for name in get_args(CheckName) if name not in names
    )
