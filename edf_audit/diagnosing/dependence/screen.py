"""The candidates that a model and its table offer, each with its scores.

They come from what the columns hold, and from the user's options; never from a column's name.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import prod

import numpy as np

from edf_audit.bases.registry import curve_count, is_cyclic
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import (
    LEAST_SERIES,
    LEAST_SITES,
    LEAST_VALUES,
    PLAIN,
    Candidate,
    Kind,
    is_factor,
    random_groupings,
)
from edf_audit.diagnosing.dependence.declared import FIRST_ORDER, own_series
from edf_audit.diagnosing.dependence.places import unjoined_places
from edf_audit.diagnosing.dependence.scores import between_groups, could_be_errors, serial, spatial
from edf_audit.diagnosing.dependence.times import shared_times, times
from edf_audit.diagnosing.dependence.windows import with_window
from edf_audit.diagnosing.outcomes import Outcomes
from edf_audit.diagnosing.rows import ROW_ORDER
from edf_audit.formula.derived import group_means
from edf_audit.model.frame import Array, Factor, numeric, values
from edf_audit.model.spec import SmoothSpec

_NEARLY_CONSTANT = 0.05  # share of a covariate's variance that lies within groups
_PAIRS = 0.6  # groups for each row, at most
_FILLED = 0.8  # of the whole numbers in a column's range


def screen(context: ResidualContext) -> list[Candidate]:
    rows, outcomes = context.rows, Outcomes(context.fit.observed)
    labels = [
        n for n in rows.others if _labels(context, n) and not outcomes.restated_by(rows.groups((n,)).index)
    ]
    groups = list(_groups(context, labels))
    own = context.spec.errors.correlation
    if own and own.kind not in FIRST_ORDER:
        kind: Kind = "spatial_correlation" if len(own.covariates) > 1 else "autocorrelation"
        if kind != "autocorrelation" or own.kind not in ("ARMA", "Exp") or own.fixed:
            return [Candidate(kind, own.covariates or (ROW_ORDER,), in_model=True)]
    slow = cache(lambda index: could_be_errors(context, index))

    def marked(candidate: Candidate) -> Candidate:
        smooths = context.spec.smooths
        along = [i for i in context.suspects if set(candidate.along) <= set(smooths[i].variables)]
        if candidate.kind == "autocorrelation" and (candidate.declared or candidate.own_score > PLAIN):
            candidate = with_window(context, candidate)
        hidden = candidate.own_score > PLAIN and (not along or any(map(slow, along)))
        hidden |= bool(candidate.window)
        return _with_doubt(context, candidate, hidden)

    ordered = (
        [*own_series(context), *shared_times(context, labels)]
        if own
        else [*times(context, groups, labels), *(() if labels else _runs(context))]
    )
    found = [*groups, *_varying_effects(context), *ordered]
    # The rows of a series or group are neighbours in any plane of columns that drift or stay put with them.
    explained = context.correlated or any(not each.in_model and each.score > 2 * PLAIN for each in found)
    found += _places(context, explained)
    return [marked(candidate) for candidate in found if not _within_reach(context, candidate)]


def _within_reach(context: ResidualContext, candidate: Candidate) -> bool:
    """Whether one doubling gives a curve a column for each of its values, whose effects are then its own.

    The hours or days of a cycle come round again, and so are still its own after two. Not so beside
    another covariate that would be credited with them.
    """
    count, names = context.rows.count, candidate.along
    curves = (s for s in context.spec.smooths if len(s.variables) == 1 and not (s.random or s.by))
    return not (candidate.series or candidate.declared or candidate.slope or candidate.crossed) and any(
        (4 if _is_calendar(context, curve) else 2) * prod(curve.k)
        >= count(curve.variables)
        == count((*curve.variables, *names))
        and not _has_companion(context, curve.variables)
        for curve in curves
        if curve.variables == names or names[0] in context.rows.others
    )


def _has_companion(context: ResidualContext, names: tuple[str, ...]) -> bool:
    """Whether another covariate has one value for each of theirs, as a climate index has for a year."""
    rows = context.rows
    others = (name for name in rows.numeric(context.covariates) if name not in names)
    return any(2 < rows.count((name,)) <= rows.count(names) == rows.count((*names, name)) for name in others)


def _is_calendar(context: ResidualContext, curve: SmoothSpec) -> bool:
    if not is_cyclic(curve.margins[0]):
        return False
    steps = np.diff(context.rows.distinct(curve.variables[0]))
    return bool(steps.max() < 1.2 * steps.min())


def _with_doubt(context: ResidualContext, candidate: Candidate, hidden: bool) -> Candidate:
    """Sites, and what the user named, are examined whenever some smooth seems to need a larger k."""
    options = context.options
    named = candidate.names <= {options.time, options.group, *options.space}
    return replace(
        candidate, absorbed=bool(context.suspects) and (hidden or named or candidate.sites), named=named
    )


def _groups(context: ResidualContext, labels: list[str]) -> Iterator[Candidate]:
    rows, options = context.rows, context.options
    shared: set[tuple[str, ...]] = {(name,) for name in (options.group, options.time) if name}
    for smooth in context.spec.smooths:
        names = tuple(sorted(rows.numeric(smooth.variables)))
        shared |= {names, (*names, smooth.by)} if smooth.by and smooth.level is not None else {names}
        shared |= {smooth.variables} if smooth.random and not names else set()
    shared |= {tuple(options.space), *zip(labels)}
    shared |= {random.groups for random in context.spec.errors.random}
    seen: set[bytes] = set()
    covariates = rows.numeric(context.covariates)
    for names in sorted(filter(None, shared), key=lambda each: (each[0] in covariates, each)):
        least = 2 if names == (options.group,) else LEAST_VALUES
        if rows.count(names[:1]) < 0.9 * rows.n and least <= rows.count(names) < 0.9 * rows.n:
            groups = rows.groups(names)
            if (partition := groups.examples[groups.index].tobytes()) not in seen:
                seen.add(partition)
                nesting = names[0] in labels and _nests(context, groups.index)
                candidate = Candidate("clustering", names, in_model=modelled(context, names), nesting=nesting)
                yield between_groups(context, candidate)


def _nests(context: ResidualContext, groups: Array) -> bool:
    """Whether a suspect's covariate is nearly one value for each group, which is more than a band of it.

    Even its own basis then takes up much of the groups' effects, so that the residuals need not show them.
    """
    rows, smooths = context.rows, context.spec.smooths
    for name in {name for index in context.suspects for name in rows.numeric(smooths[index].variables)}:
        x = numeric(rows.frame, name)
        banded = np.count_nonzero(np.diff(groups[rows.order(name)])) <= groups.max()
        if not banded and np.var(x - group_means(x, groups)) < _NEARLY_CONSTANT * x.var():
            return True
    return False


def _varying_effects(context: ResidualContext) -> Iterator[Candidate]:
    """Each of the model's random groupings, with each covariate whose effect may differ between them."""
    rows, spec = context.rows, context.spec
    cyclic = {name for s in spec.smooths for m in s.margins if is_cyclic(m) for name in m.variables}
    names = [name for name in rows.numeric(context.covariates) if name not in cyclic]
    factors = (name for term in spec.parametric for name in term.variables if is_factor(context, name))
    names += [name for name in dict.fromkeys(factors) if rows.count((name,)) < LEAST_VALUES]
    for groups in dict.fromkeys(random_groupings(context).values()):
        if not LEAST_VALUES <= rows.count(groups) <= rows.n / LEAST_SERIES:
            continue
        index = rows.groups(groups)
        for name in names:
            x = values(rows.frame[name])
            if _has_slopes(context, groups, name) or np.mean(x == x[index.examples[index.index]]) > 0.9:
                continue
            if not is_factor(context, name):
                yield between_groups(context, Candidate("clustering", groups, slope=name))
            elif rows.count((*groups, name)) < 0.9 * rows.n and not modelled(context, (*groups, name)):
                yield between_groups(context, Candidate("clustering", (*groups, name), crossed=True))


def _has_slopes(context: ResidualContext, groups: tuple[str, ...], name: str) -> bool:
    terms = [{*s.variables, s.by} for s in context.spec.smooths]
    terms += [
        {*part.groups, *(n for term in part.terms for n in term)} for part in context.spec.errors.random
    ]
    return any({*groups, name} <= term for term in terms)


def _labels(context: ResidualContext, name: str) -> bool:
    """Whether a column outside the model can name groups.

    Whole numbers do if they part the rows that share a covariate into units, as subjects do those of one age.
    Others are a measurement if their frequencies rise and fall smoothly, or the residuals follow them.
    """
    rows, column = context.rows, context.rows.frame[name]
    if isinstance(column, Factor):
        return True
    if column.ndim > 1 or (column % 1).any():
        return False
    if not 2 < (count := rows.count((name,))) <= _PAIRS * len(column):
        return False
    if count < min(LEAST_VALUES, len(column) / 3):  # too few to tell, and they can only name series
        return True
    coarser = (
        each for each in rows.numeric(context.covariates) if LEAST_VALUES <= rows.count((each,)) < count
    )
    if any(rows.count((name, each)) == count for each in coarser):
        return True
    if count >= len(column) / 3:  # as of twins; no measurement of so many values fills its range
        return bool(count > _FILLED * np.ptp(column))
    index = rows.groups((name,)).index
    counts = np.bincount(index)
    if counts.var() > 1.5 * counts.mean() and np.mean(np.diff(counts) ** 2) < 1.3 * counts.var():
        return False
    means = (np.bincount(index, context.own_residuals) / counts)[index]
    return bool(means.std() > 0 and abs(np.corrcoef(index, means)[0, 1]) < 0.7)


def modelled(context: ResidualContext, names: tuple[str, ...]) -> bool:
    """Whether a factor or a random effect of the model has exactly these groups."""
    rows, spec = context.rows, context.spec
    terms = [term.variables for term in spec.parametric] + [s.variables for s in spec.smooths if s.random]
    terms += [(name,) for s in spec.smooths if curve_count(s, rows.frame) > 1 for name in s.variables]
    terms = [term for term in terms if all(is_factor(context, name) for name in term)]
    terms += [random.groups for random in spec.errors.random]
    return any(rows.count(term) == rows.count(names) == rows.count((*term, *names)) for term in terms)


def _runs(context: ResidualContext) -> Iterator[Candidate]:
    """With no column to name them, neighbouring rows may be a group. Not so where they are sorted."""
    rows = context.rows
    if context.suspects and not (context.options.group or context.options.time):
        factors = tuple(name for name in context.covariates if is_factor(context, name))
        within = np.diff(rows.groups(factors).index) == 0 if factors else slice(None)
        steps = (np.diff(numeric(rows.frame, name))[within] for name in rows.numeric(rows.own))
        if not any(each.any() and ((each >= 0).all() or (each <= 0).all()) for each in steps):
            yield serial(context, Candidate("clustering", (ROW_ORDER,)))


def _places(context: ResidualContext, explained: bool) -> Iterator[Candidate]:
    rows, smooths = context.rows, context.spec.smooths
    covariates = (names for s in smooths for names in (s.variables, *(m.variables for m in s.margins)))
    places = [tuple(context.options.space)] if context.options.space else map(rows.numeric, covariates)
    pairs = [names for names in dict.fromkeys(places) if len(names) == 2 and rows.count(names) >= LEAST_SITES]
    found = [Candidate("spatial_correlation", names) for names in pairs]
    found += [] if context.options.space else unjoined_places(context, pairs, not explained)
    return (spatial(context, candidate) for candidate in found)
