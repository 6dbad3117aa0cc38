"""Errors that depend on each other in time, in groups or in space: one mechanism for all three."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, Kind
from edf_audit.diagnosing.dependence.declared import rivals_of
from edf_audit.diagnosing.dependence.effects import Found, among_effects
from edf_audit.diagnosing.dependence.screen import screen
from edf_audit.diagnosing.rows import ROW_ORDER
from edf_audit.engine.error_models.dependence import Dependence as Errors
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, Clustering, Measurement
from edf_audit.model.errors import FitError
from edf_audit.model.spec import ErrorSpec
from edf_audit.searching.gain import BasisGain

KINDS: tuple[Kind, ...] = get_args(Kind)
_LEAST_ROWS = 25
_MOST_CANDIDATES = 4


@dataclass(frozen=True)
class Dependence:
    estimated: bool  # by the audit, rather than the model's own
    independent_rows: float  # that would fix a mean as well as these rows do
    detail: float  # the fall in -2 log likelihood from detail in the curves beside it, less the detail's cost
    detail_edf: float
    undecided: bool  # detail in the curve explains the data about as well, or better


@dataclass(frozen=True, eq=False)
class DependenceFound:
    checks: tuple[Check, ...]
    allowing: ResidualContext | None = None  # if any was found
    surfaces: frozenset[int] = frozenset()  # smooths over the sites of a spatial field
    only_withholds: bool = False  # it may cast doubt on a gain, but not reveal one
    measured: Dependence | None = None
    involved: frozenset[int] = frozenset()  # smooths of its time, groups or coordinates
    suspects: frozenset[int] = frozenset()
    times: tuple[str, ...] = ()  # along which the errors run
    errors: Callable[[ResidualContext], Errors] | None = None  # those found, given a context's weights

    def on(self, context: ResidualContext) -> DependenceFound:
        """The same errors, on another rung or with other weights."""
        return replace(self, allowing=context.with_errors(self.errors(context))) if self.errors else self

    def misfit(self, context: ResidualContext) -> float:
        """-2 REML at a large k under the same errors, which can be compared between weights of the rows."""
        assert self.errors is not None
        errors = self.errors(context)
        return context.with_errors(errors).gains.fit.value + errors.whole_log_determinant

    @property
    def detailed(self) -> frozenset[int]:
        return self.suspects if self.measured and self.measured.detail > thresholds.DECISIVE else frozenset()

    def along(self, index: int, weakened: bool) -> Dependence | None:
        """For a smooth that is involved, or whose gain is ``weakened`` by allowing for it."""
        if self.measured is None or not (index in self.involved or weakened):
            return None
        return replace(self.measured, undecided=self.measured.undecided and index in self.suspects)


def check_dependence(context: ResidualContext) -> DependenceFound:
    if context.working.n < _LEAST_ROWS:
        return DependenceFound(tuple(Check(k, "not_checked", exemption="few_rows") for k in KINDS))
    candidates = screen(context)
    cost = thresholds.DEPENDENCE_COST + float(np.log(max(len(candidates), 1)))
    worth = [c for c in candidates if not c.in_model and (c.absorbed or c.score > np.sqrt(cost))]
    among = among_effects(context, candidates, cost)
    declared = next((candidate for candidate in candidates if candidate.declared), None)
    rivals = rivals_of(context, declared) if declared else []
    if rivals:
        context = replace(context, suspects={i: context.gains.of(i) for i in rivals} | dict(context.suspects))
    if worth or rivals:
        worth = sorted(worth, key=lambda c: (not c.named, -max(c.score, c.own_score)))[:_MOST_CANDIDATES]
        try:
            if found := _examine(context, candidates, worth, cost, rivals):
                return _with_effects(found, among)
        except FitError:
            return DependenceFound(tuple(Check(k, "not_checked", exemption="exact_fit") for k in KINDS))
    return _with_effects(DependenceFound(_checks(candidates, {})), among)


def _with_effects(found: DependenceFound, among: Mapping[Kind, Found]) -> DependenceFound:
    """No gain is measured again for dependence among the model's own effects, as those hold it."""
    checks = {check.name: check for check in found.checks}
    for kind, measured in among.items():
        if checks[kind].status != "found":
            names = measured.groups if isinstance(measured, Clustering) else measured.coordinates
            along = tuple(dict.fromkeys((*checks[kind].along, names)))
            checks[kind] = Check(kind, "found", along, measured=measured)
    return replace(found, checks=tuple(checks.values()))


def hold_detail(context: ResidualContext, gains: dict[int, BasisGain]) -> frozenset[int]:
    """Those of these smooths that miss detail decisively, under independent errors and any prior spectrum.

    With the scale to estimate, REML may instead call a whole curve noise, at every k.
    """
    from edf_audit.diagnosing.dependence.search import Search

    axes = {index: context.rows.numeric(context.spec.smooths[index].variables) for index in gains}
    found = set[int]()
    for names in filter(None, dict.fromkeys(axes.values())):
        suspects = {index: gain for index, gain in gains.items() if axes[index] == names}
        with suppress(FitError):
            if Search(
                replace(context, suspects=suspects), [Candidate("autocorrelation", names)], None
            ).tempting:
                found |= suspects.keys()
    return frozenset(found)


def _examine(
    context: ResidualContext,
    candidates: list[Candidate],
    worth: list[Candidate],
    cost: float,
    rivals: list[int],
) -> DependenceFound | None:
    from edf_audit.diagnosing.dependence.measurements import design_effect, measurements
    from edf_audit.diagnosing.dependence.search import Search, latent_errors

    search = Search(context, worth, next((c for c in candidates if c.declared), None))
    better = search.best(cost)
    if better is None and rivals and len(context.suspects) > len(rivals):  # others' detail is not theirs
        alone = replace(context, suspects={index: context.suspects[index] for index in rivals})
        return _examine(alone, candidates, [], cost, rivals)
    if (best := better or (search.own if rivals else None)) is None:
        return None
    errors = partial(latent_errors, search.on_all_rows(best), best.best.parameters, search.scaled)
    inflation = design_effect(best, errors(context))
    matters = inflation > thresholds.DESIGN_EFFECT or any(each.slope for each in best.candidates)
    if not (context.suspects or context.correlated or matters):
        return None
    names = {name for candidate in best.candidates for name in candidate.along}
    smooths = [set(smooth.variables) for smooth in context.spec.smooths]
    undecided, detail = search.undecided(best), best.smooth.value - best.rough.value
    independent_rows = context.working.n / inflation
    wanders = independent_rows < best.rough.edf
    detailed = best.detailed and (detail > thresholds.TEMPTING_GAIN or wanders or not search.own)
    if not (better or detailed or _bears_on_k(context, rivals, wanders)):
        return None
    limits, times = context.gains.limits, [{*c.along} for c in best.candidates if c.kind == "autocorrelation"]
    axes = [{*context.rows.numeric(smooth.variables)} for smooth in context.spec.smooths]
    along = [i for i in limits.growable if axes[i] in times and limits.largest_sizes(i)]
    if along and not context.suspects:  # REML can smooth a rough curve away, which then passes for errors
        rough = replace(context, suspects={index: context.gains.of(index) for index in along})
        if Search(rough, list(best.candidates), None).tempting:
            context, undecided = rough, True
    in_doubt = undecided or best.detailed
    if search.own:  # a model's own correlation is trusted, unless it wanders enough to hide a whole curve
        in_doubt = detail > thresholds.DECISIVE or wanders
    fields = [c.names for c in best.candidates if c.kind == "spatial_correlation"]
    involved = frozenset([*rivals, *(i for i, variables in enumerate(smooths) if variables & names)])
    measured = measurements(context, best, search.baseline - best.best.value, undecided) if better else {}
    return DependenceFound(
        _checks(candidates, measured),
        surfaces=frozenset(i for i, names in enumerate(smooths) if any(field <= names for field in fields)),
        only_withholds=_stands_in(context.spec.errors) or any(c.runs for c in best.candidates),
        measured=Dependence(
            better is not None,
            independent_rows,
            detail,
            best.rough.edf,
            in_doubt,
        ),
        involved=involved,
        suspects=frozenset(context.suspects),
        times=tuple(c.along[0] for c in best.candidates if c.kind == "autocorrelation" or c.runs),
        errors=errors,
    ).on(context)


def _bears_on_k(context: ResidualContext, rivals: list[int], wanders: bool) -> bool:
    """Whether a model's own errors and its curves along them may have taken each other's part.

    A large basis weakens the errors that are estimated beside it, and so shows a gain that is theirs.
    Errors that wander can take a whole curve, and leave a straight line.
    """
    correlation, gains = context.spec.errors.correlation, [context.suspects[index] for index in rivals]
    if correlation and not correlation.fixed and any(gain.material for gain in gains):
        return True
    return wanders and any(gain.best.edf < 2 for gain in gains)


def _stands_in(errors: ErrorSpec) -> bool:
    """Whether the errors that the search finds would replace some that it cannot represent."""
    own = errors.correlation
    return bool(errors.random or (own and own.kind == "ARMA" and not (own.q <= 1 <= own.p <= 2)))


def _checks(candidates: list[Candidate], measured: dict[Kind, Measurement]) -> tuple[Check, ...]:
    checks = []
    for kind in KINDS:
        own = [candidate for candidate in candidates if candidate.kind == kind]
        open_ = [candidate for candidate in own if not candidate.in_model]
        names = ((*c.along, c.slope) if c.slope else c.along for c in open_ or own)
        along = tuple(dict.fromkeys(() if each == (ROW_ORDER,) else each for each in names))
        if kind in measured:
            checks.append(Check(kind, "found", along, measured=measured[kind]))
        elif open_ and not any(candidate.declared for candidate in own):
            checks.append(Check(kind, "not_found", along))
        elif own:
            checks.append(Check(kind, "allowed_for", along, "in_model"))
        else:
            checks.append(Check(kind, "not_checked", exemption="no_candidate"))
    return tuple(checks)
