"""The times, and the series within them, along which errors may be correlated."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import (
    LEAST_SERIES,
    LEAST_VALUES,
    PLAIN,
    Candidate,
    is_factor,
    markov_of,
)
from edf_audit.diagnosing.dependence.outside import unmodelled_times
from edf_audit.diagnosing.dependence.scores import between_groups, serial
from edf_audit.model.frame import numeric

_MOST_CROSSED = 4  # factors, of which two may name the series together
_LEAST_REGIONS = 3
_MOST_LABELS = 8


def times(context: ResidualContext, groups: list[Candidate], labels: list[str]) -> Iterator[Candidate]:
    """A label may name the series if its groups differ, if they are few, or if it parts rows at one time."""
    rows, options = context.rows, context.options
    unnamed = [each for each in groups if each.along[0] in rows.others and each.own_score > 1]
    factors: set[tuple[str, ...]] = {(name,) for name in context.covariates if is_factor(context, name)}
    factors |= {each.along for each in sorted(unnamed, key=lambda each: -each.own_score)[:2]}
    factors |= set(zip([name for name in labels if rows.count((name,)) < LEAST_VALUES][:3]))
    factors |= {(options.group,)} if options.group else {r.groups for r in context.spec.errors.random}
    clock = [] if options.time else _clock(context)
    if not (options.time or clock):
        outside = unmodelled_times(context, [*sorted(factors), *zip(labels)])
        yield from (serial(context, candidate) for candidate in outside)
    unbroken = []
    for time in [options.time] if options.time else [*rows.numeric(context.covariates), *clock]:
        if options.time or rows.count((time,)) >= LEAST_VALUES:
            tied = rows.count((time,)) < rows.n / 2
            yield serial(context, Candidate("autocorrelation", (time,)))
            parting = [(name,) for name in labels if tied and _parts(context, (name,), time)][:2]
            crossed = _crossed(context, sorted({*factors, *zip(labels)}), time) if tied else []
            rounds = _rounds(context, sorted(factors), time) if tied and not (parting or crossed) else []
            for series in sorted({*factors, *parting, *crossed, *rounds} - {(time,)}):
                one_at_a_time = rows.count((*series, time)) > rows.n / 2 or series == (options.group,)
                if one_at_a_time and _side_by_side(context, series, time):
                    yield serial(context, Candidate("autocorrelation", (time,), series))
            unbroken += [Candidate("autocorrelation", (each[-1], time), each[:-1]) for each in rounds]
            yield from _regions(context, labels, time) if tied else _unnamed(context, labels, time, factors)
    every = np.flatnonzero(context.used)
    even = (serial(context, each) for each in unbroken if not clock and markov_of(context, each, every).even)
    yield from sorted(even, key=lambda each: each.score)[-1:]


def shared_times(context: ResidualContext, labels: list[str]) -> Iterator[Candidate]:
    """Beside a model's own series: those that several rows share, along a smooth that seems too small."""
    rows = context.rows
    for time in _suspected(context):
        if LEAST_VALUES <= rows.count((time,)) < rows.n / 2:
            yield serial(context, Candidate("autocorrelation", (time,)))
            yield from _regions(context, labels, time)


def _suspected(context: ResidualContext) -> tuple[str, ...]:
    names = {name for index in context.suspects for name in context.spec.smooths[index].variables}
    return context.rows.numeric(tuple(sorted(names)))


def _regions(context: ResidualContext, labels: list[str], time: str) -> Iterator[Candidate]:
    """The groups whose rows agree most plainly at one time, as a country's respondents do in one year."""
    rows = context.rows
    if time not in _suspected(context):
        return
    names = [*(name for name in context.covariates if is_factor(context, name)), *labels]
    cells = [
        between_groups(context, Candidate("clustering", (name, time)))
        for name in names
        if name != context.options.group
        and rows.count((name,)) >= _LEAST_REGIONS
        and rows.count((name, time)) <= rows.n / 2
        and _side_by_side(context, (name,), time)
    ]
    if cells and (best := max(cells, key=lambda each: each.score)).score > PLAIN:
        yield Candidate("autocorrelation", (time,), best.along[:1], best.score, best.own_score)


def _unnamed(
    context: ResidualContext, labels: list[str], time: str, known: set[tuple[str, ...]]
) -> Iterator[Candidate]:
    """Where few rows share a time, only the residuals can tell which label names the series."""
    if time not in _suspected(context):
        return
    found = [
        serial(context, Candidate("autocorrelation", (time,), series))
        for series in zip(labels[:_MOST_LABELS])
        if series not in known and _side_by_side(context, series, time)
    ]
    if found and (best := max(found, key=lambda each: each.own_score)).own_score > PLAIN:
        yield best


def _side_by_side(context: ResidualContext, series: tuple[str, ...], time: str) -> bool:
    """Whether they are long enough, and overlap in time. Otherwise they are one series."""
    rows = context.rows
    count, codes = rows.count(series), rows.groups(series).index[rows.order(time)]
    overlap = np.count_nonzero(np.diff(codes)) >= 2 * count
    return bool(overlap and count <= rows.count((*series, time)) / LEAST_SERIES)


def _clock(context: ResidualContext) -> list[str]:
    """A column outside the model that two covariates count off between them, as year and month do a date."""
    rows = context.rows
    covariates = rows.numeric(context.covariates)
    for name in rows.numeric(rows.others):
        coarse = (each for each in covariates if 1 < rows.count((each,)) < rows.count((name,)) / 2)
        for slow in (each for each in coarse if _rises_with(context, each, name)):
            if any(rows.count((slow, fast)) == rows.count((name,)) for fast in covariates):
                return [name]
    return []


def _rises_with(context: ResidualContext, name: str, other: str) -> bool:
    return bool((np.diff(numeric(context.rows.frame, name)[context.rows.order(other)]) >= 0).all())


def _parts(context: ResidualContext, groups: tuple[str, ...], time: str) -> bool:
    """Whether nearly every row is alone in its group at its time."""
    return context.rows.count((*groups, time)) > 0.9 * context.rows.n


def _crossed(context: ResidualContext, groups: list[tuple[str, ...]], time: str) -> list[tuple[str, ...]]:
    """Two factors, such as subject and item, that part the rows at one time where neither does alone."""
    finest = sorted(groups, key=context.rows.count, reverse=True)[:_MOST_CROSSED]
    if any(_parts(context, each, time) for each in finest):
        return []
    pairs = (tuple(dict.fromkeys((*first, *second))) for first, second in combinations(finest, 2))
    return [*islice((pair for pair in pairs if _parts(context, pair, time)), 1)]


def _rounds(context: ResidualContext, factors: list[tuple[str, ...]], time: str) -> list[tuple[str, ...]]:
    """A covariate that counts the rounds of a time, as the year does for the day of the year.

    It may do so within a factor, such as the site.
    """
    rows = context.rows
    if any(_parts(context, each, time) for each in factors):
        return []
    slow = (name for name in rows.numeric(context.covariates) if name != time)
    slow = (name for name in slow if rows.count((name,)) <= rows.n / LEAST_SERIES)
    series = ((*factor, name) for name in slow for factor in [(), *factors] if name not in factor)
    return [*islice((each for each in series if _parts(context, each, time)), 1)]
