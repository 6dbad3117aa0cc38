"""The times, groups and places along which errors may depend on each other, each with a screening score.

Candidates come from what the columns hold, and from the user's options; never from a column's name.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from edf_audit.auditing import thresholds
from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.engine.detail import spectra
from edf_audit.model.frame import Array, Factor, numeric

Kind: TypeAlias = Literal["autocorrelation", "clustering", "spatial_correlation"]

_LEAST_VALUES = 8  # of a time, or groups that the user did not name
_LEAST_SERIES = 3  # rows in a series, on average
_MOST_POINTS = 5000  # whose neighbours in space are screened
_SURE = 5.0  # the score of a candidate that has to be examined


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    along: tuple[str, ...]  # the time, the groups or the coordinates; empty for the order of the rows
    series: tuple[str, ...] = ()
    score: float = 0.0  # about standard normal under independence
    in_model: bool = False

    @property
    def names(self) -> set[str]:
        return {*self.along, *self.series}


def screen(context: ResidualContext) -> list[Candidate]:
    """A large basis absorbs correlation along its covariates, so its residuals cannot rule that out."""
    groups = list(_groups(context))
    named = {context.options.time, *context.options.space} if context.suspects else set()
    absorbs = cache(lambda index: _could_be_errors(context, index))

    def raised(candidate: Candidate) -> Candidate:
        along = (
            i for i in context.suspects if set(candidate.along) <= set(context.spec.smooths[i].variables)
        )
        sure = candidate.score < _SURE and (named & candidate.names or any(map(absorbs, along)))
        return replace(candidate, score=_SURE + candidate.score / 100) if sure else candidate

    return [*groups, *map(raised, (*_times(context, groups), *_places(context))), *_runs(context)]


def _groups(context: ResidualContext) -> Iterator[Candidate]:
    rows, options = context.rows, context.options
    shared: set[tuple[str, ...]] = {(name,) for name in (options.group, options.time) if name}
    for smooth in context.spec.smooths:
        names = tuple(sorted(rows.numeric(smooth.variables)))
        shared |= {names, (*names, smooth.by)} if smooth.by and smooth.level is not None else {names}
        shared |= {smooth.variables} if smooth.random and not names else set()
    shared |= {tuple(options.space), *((name,) for name in rows.others if _labels(context, name))}
    seen: dict[tuple[int, int], Candidate] = {}
    for names in sorted(filter(None, shared), key=lambda each: (not _is_factor(context, each[0]), each)):
        least = 2 if names == (options.group,) else _LEAST_VALUES
        if rows.count(names[:1]) < 0.9 * rows.n and least <= rows.count(names) < 0.9 * rows.n:
            groups = rows.groups(names)
            partition = groups.count, hash(groups.examples[groups.index].tobytes())
            score = max(
                _between(context, groups.index, r) for r in (context.residuals, context.own_residuals)
            )
            seen.setdefault(partition, Candidate("clustering", names, (), score, _modelled(context, names)))
    yield from seen.values()


def _labels(context: ResidualContext, name: str) -> bool:
    """Whether a column outside the model can name groups. Whole numbers that follow the residuals measure."""
    column = context.rows.frame[name]
    if isinstance(column, Factor):
        return True
    if column.ndim > 1 or (column % 1).any() or not context.rows.count((name,)) >= _LEAST_VALUES:
        return False
    index, residuals = context.rows.groups((name,)).index, context.own_residuals
    means = (np.bincount(index, residuals) / np.bincount(index))[index]
    return bool(means.std() > 0 and abs(np.corrcoef(index, means)[0, 1]) < 0.7)


def _modelled(context: ResidualContext, names: tuple[str, ...]) -> bool:
    """Whether a factor or a random effect of the model has exactly these groups."""
    rows, spec = context.rows, context.spec
    terms = [term.variables for term in spec.parametric] + [s.variables for s in spec.smooths if s.random]
    terms += [(name,) for s in spec.smooths if s.margins[0].basis == "fs" for name in s.variables]
    factors = (term for term in terms if all(_is_factor(context, name) for name in term))
    return any(rows.count(term) == rows.count(names) == rows.count((*term, *names)) for term in factors)


def _between(context: ResidualContext, groups: Array, residuals: Array) -> float:
    """The score test for a random intercept, from the products of residuals within groups."""
    weights = context.weights
    masses, sums = np.bincount(groups, weights), np.bincount(groups, np.sqrt(weights) * residuals)
    products = float(sums @ sums - weights @ residuals**2)
    spread = np.sqrt(2 * max(masses @ masses - weights @ weights, 1e-300)) * np.mean(
        residuals[context.used] ** 2
    )
    return float(products / spread)


def _times(context: ResidualContext, groups: list[Candidate]) -> Iterator[Candidate]:
    rows, options = context.rows, context.options
    unnamed = [each for each in groups if each.along[0] in rows.others and each.score > 2]
    factors = {name for name in context.covariates if _is_factor(context, name)} | {options.group}
    factors |= {each.along[0] for each in sorted(unnamed, key=lambda each: -each.score)[:2]}
    for time in [options.time] if options.time else rows.numeric(context.covariates):
        if rows.count((time,)) < _LEAST_VALUES and not options.time:
            continue
        order, absorbed = rows.order(time), _edf_along(context, (time,))
        order = order[context.used[order]]
        yield Candidate("autocorrelation", (time,), (), _lagged(context, order, None, absorbed))
        for name in sorted(filter(None, factors - {time})):
            codes = rows.groups((name,)).index
            if 1 < rows.count((name,)) <= rows.count((name, time)) / _LEAST_SERIES:
                within = order[np.argsort(codes[order], kind="stable")]
                score = _lagged(context, within, codes[within], absorbed + rows.count((name,)))
                yield Candidate("autocorrelation", (time,), (name,), score)


def _runs(context: ResidualContext) -> Iterator[Candidate]:
    """With only a model frame, neighbouring rows may be a group. Not so if the file is sorted by a column."""
    rows = context.rows
    if rows.others or not context.suspects or context.options.group or context.options.time:
        return
    steps = (np.diff(numeric(rows.frame, name)) for name in rows.numeric(rows.own))
    if not any(each.any() and ((each >= 0).all() or (each <= 0).all()) for each in steps):
        order = np.flatnonzero(context.used)
        yield Candidate("clustering", (), (), _correlation(context.own_residuals, order[1:], order[:-1]))


def _places(context: ResidualContext) -> Iterator[Candidate]:
    rows, smooths = context.rows, context.spec.smooths
    covariates = (names for s in smooths for names in (s.variables, *(m.variables for m in s.margins)))
    places = [tuple(context.options.space)] if context.options.space else map(rows.numeric, covariates)
    for names in dict.fromkeys(places):
        if len(names) == 2 and rows.count(names) >= _LEAST_VALUES**2 / 2:
            from scipy.spatial import cKDTree

            sample = rows.sample(np.flatnonzero(context.used), _MOST_POINTS)
            points = coordinates(context, names)[sample]
            nearest = sample[cKDTree(points).query(points, 3)[1]]
            first, second = np.repeat(sample, 3), nearest.ravel()
            score = _correlation(
                context.residuals, first[first != second], second[first != second]
            ) / np.sqrt(1.6)
            yield Candidate(
                "spatial_correlation", names, (), score + _edf_along(context, names) / np.sqrt(rows.n)
            )


def coordinates(context: ResidualContext, names: tuple[str, ...]) -> Array:
    """Covariates of very different spreads are not in one unit, and are given that of the first."""
    points = np.column_stack([numeric(context.rows.frame, name) for name in names])
    spreads = points.std(axis=0)
    return points if spreads.max() < 5 * spreads.min() else points * spreads[0] / spreads


def _lagged(context: ResidualContext, order: Array, series: Array | None, absorbed: float) -> float:
    """The first two lags of the residuals. Each edf that the model spends along them takes out about 1."""
    scores = []
    for lag in (1, 2):
        same = slice(None) if series is None else series[lag:] == series[:-lag]
        score = _correlation(context.residuals, order[lag:][same], order[:-lag][same])
        scores.append(score + absorbed / np.sqrt(len(order)))
    return float(max(scores[0], sum(scores) / np.sqrt(2)))


def _correlation(residuals: Array, first: Array, second: Array) -> float:
    products = residuals[first] * residuals[second]
    return float(products.sum() / np.sqrt(products @ products + 1e-300))


def _edf_along(context: ResidualContext, names: tuple[str, ...]) -> float:
    pairs = zip(context.spec.smooths, context.gains.fit.edf, strict=True)
    return sum(edf for smooth, edf in pairs if set(names) <= set(smooth.variables))


def _could_be_errors(context: ResidualContext, index: int) -> bool:
    """Whether the power beyond a smooth's own k dies away nearly as slowly as that of correlated errors."""
    gains, size = context.gains, context.suspects[index].best.size
    own, large = (gains.working.profile(gains.fit, index, k) for k in (gains.limits.own[index], size))
    first, information = own.term.block.columns, large.spectrum.information
    beyond = first + np.flatnonzero(information[first:] > 1e-7)
    if len(beyond) < first:
        return True
    squares, misfits = large.components[beyond] ** 2 / information[beyond] / large.noise, []
    for of_errors in (True, False):
        explained, log_determinants = spectra(first, len(beyond), of_errors).weigh(
            squares, np.ones(len(beyond))
        )
        misfits.append((log_determinants - explained).min())
    return bool(misfits[0] < misfits[1] + thresholds.DEPENDENCE_COST)


def _is_factor(context: ResidualContext, name: str) -> bool:
    return isinstance(context.rows.frame[name], Factor)
