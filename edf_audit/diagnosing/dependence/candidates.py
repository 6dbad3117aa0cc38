"""The times, groups and places along which errors may depend on each other, each with a screening score.

Candidates come from what the columns hold, and from the user's options; never from a column's name.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from edf_audit.bases.registry import curve_count, is_cyclic
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.rows import ROW_ORDER, SERIES
from edf_audit.engine.detail import spectra
from edf_audit.model import thresholds
from edf_audit.model.frame import Array, Factor, numeric
from edf_audit.model.spec import SmoothSpec

Kind: TypeAlias = Literal["autocorrelation", "clustering", "spatial_correlation"]

FIRST_ORDER = ("bam", "AR1", "CAR1")
LEAST_VALUES = 8  # of a time, or groups that the user did not name
_LEAST_SERIES = 3  # rows in a series, on average
_MOST_CROSSED = 4  # factors, of which two may name the series together
_MOST_POINTS = 5000  # whose neighbours in space are screened
_PLAIN = 2.5  # a score that chance seldom reaches


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    along: tuple[str, ...]  # the time, the groups or the coordinates
    series: tuple[str, ...] = ()
    score: float = 0.0  # of the residuals at a large k; about standard normal under independence
    own_score: float = 0.0  # of those at the model's own k
    absorbed: bool = False  # a large basis may have taken it out of the residuals
    in_model: bool = False  # and so not examined
    named: bool = False  # by the user
    declared: bool = False  # it is the model's own serial correlation

    @property
    def names(self) -> set[str]:
        return {*self.along, *self.series}

    @property
    def sites(self) -> bool:
        """Rows that agree in several columns at once are groups by design, not by our guess."""
        return self.kind == "clustering" and len(self.along) > 1

    @property
    def runs(self) -> bool:
        return self.kind == "clustering" and self.along == (ROW_ORDER,)


def screen(context: ResidualContext) -> list[Candidate]:
    labels = [name for name in context.rows.others if _labels(context, name)]
    groups = list(_groups(context, labels))
    own = context.spec.errors.correlation
    if own and own.kind not in FIRST_ORDER:
        kind: Kind = "spatial_correlation" if len(own.covariates) > 1 else "autocorrelation"
        if kind == "autocorrelation" and own.kind in ("ARMA", "Exp") and not own.fixed:
            return [replace(candidate, in_model=True) for candidate in _declared(context)]
        return [Candidate(kind, own.covariates or (ROW_ORDER,), in_model=True)]
    slow = cache(lambda index: _could_be_errors(context, index))

    def marked(candidate: Candidate) -> Candidate:
        smooths = context.spec.smooths
        along = [i for i in context.suspects if set(candidate.along) <= set(smooths[i].variables)]
        hidden = candidate.own_score > _PLAIN and (not along or any(map(slow, along)))
        return _with_doubt(context, candidate, hidden)

    ordered = (
        [*_declared(context)]
        if own
        else [*_times(context, groups, labels), *(() if labels else _runs(context))]
    )
    found = (*groups, *ordered, *_places(context))
    return [marked(candidate) for candidate in found if not _within_reach(context, candidate)]


def _within_reach(context: ResidualContext, candidate: Candidate) -> bool:
    """Whether one doubling gives a curve a column for each of its values, whose effects are then its own.

    The hours or days of a cycle come round again, and so are still its own after two.
    """
    count, names = context.rows.count, candidate.along
    curves = (s for s in context.spec.smooths if len(s.variables) == 1 and not (s.random or s.by))
    return not (candidate.series or candidate.declared) and any(
        (4 if _is_calendar(context, curve) else 2) * prod(curve.k)
        >= count(curve.variables)
        == count((*curve.variables, *names))
        for curve in curves
        if curve.variables == names or names[0] in context.rows.others
    )


def _is_calendar(context: ResidualContext, curve: SmoothSpec) -> bool:
    if not is_cyclic(curve.margins[0]):
        return False
    steps = np.diff(context.rows.distinct(curve.variables[0]))
    return bool(steps.max() < 1.2 * steps.min())


def _with_doubt(context: ResidualContext, candidate: Candidate, hidden: bool) -> Candidate:
    """What the user named is examined whenever some smooth seems to need a larger k."""
    options = context.options
    named = candidate.names <= {options.time, options.group, *options.space}
    return replace(candidate, absorbed=bool(context.suspects) and (hidden or named), named=named)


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
    for names in sorted(
        filter(None, shared), key=lambda each: (each[0] in context.rows.numeric(context.covariates), each)
    ):
        least = 2 if names == (options.group,) else LEAST_VALUES
        if rows.count(names[:1]) < 0.9 * rows.n and least <= rows.count(names) < 0.9 * rows.n:
            groups = rows.groups(names)
            if (partition := groups.examples[groups.index].tobytes()) not in seen:
                seen.add(partition)
                now, own = (_between(context, groups.index, each) for each in context.innovations)
                yield Candidate("clustering", names, (), now, own, in_model=_modelled(context, names))


def _labels(context: ResidualContext, name: str) -> bool:
    """Whether a column outside the model can name groups.

    Whole numbers do if they part the rows that share a covariate into units, as subjects do those of one age.
    Others are a measurement if their frequencies rise and fall smoothly, or the residuals follow them.
    """
    rows, column = context.rows, context.rows.frame[name]
    if isinstance(column, Factor):
        return True
    if column.ndim > 1 or (column % 1).any() or not 2 < (count := rows.count((name,))) < len(column) / 3:
        return False
    coarser = (
        each for each in rows.numeric(context.covariates) if LEAST_VALUES <= rows.count((each,)) < count
    )
    if any(rows.count((name, each)) == count for each in coarser):
        return True
    index = rows.groups((name,)).index
    counts = np.bincount(index)
    if counts.var() > 1.5 * counts.mean() and np.mean(np.diff(counts) ** 2) < 1.3 * counts.var():
        return False
    means = (np.bincount(index, context.own_residuals) / counts)[index]
    return bool(means.std() > 0 and abs(np.corrcoef(index, means)[0, 1]) < 0.7)


def _modelled(context: ResidualContext, names: tuple[str, ...]) -> bool:
    """Whether a factor or a random effect of the model has exactly these groups."""
    rows, spec = context.rows, context.spec
    terms = [term.variables for term in spec.parametric] + [s.variables for s in spec.smooths if s.random]
    terms += [(name,) for s in spec.smooths if curve_count(s, rows.frame) > 1 for name in s.variables]
    terms = [term for term in terms if all(_is_factor(context, name) for name in term)]
    terms += [random.groups for random in spec.errors.random]
    return any(rows.count(term) == rows.count(names) == rows.count((*term, *names)) for term in terms)


def _between(context: ResidualContext, groups: Array, residuals: Array) -> float:
    """The score test for a random intercept, from the products of residuals within groups."""
    weights = context.weights
    masses, sums = np.bincount(groups, weights), np.bincount(groups, np.sqrt(weights) * residuals)
    spread = np.sqrt(2 * max(masses @ masses - weights @ weights, 1e-9 * masses @ masses))
    squares = weights @ residuals**2
    return float((sums @ sums - squares) / spread / (squares / weights.sum()))


def _times(context: ResidualContext, groups: list[Candidate], labels: list[str]) -> Iterator[Candidate]:
    """A label may name the series if its groups differ, if they are few, or if it parts rows at one time."""
    rows, options = context.rows, context.options
    unnamed = [each for each in groups if each.along[0] in rows.others and each.own_score > 1]
    factors: set[tuple[str, ...]] = {(name,) for name in context.covariates if _is_factor(context, name)}
    factors |= {each.along for each in sorted(unnamed, key=lambda each: -each.own_score)[:2]}
    factors |= set(zip([name for name in labels if rows.count((name,)) < LEAST_VALUES][:3]))
    factors |= {(options.group,)} if options.group else {r.groups for r in context.spec.errors.random}
    for time in [options.time] if options.time else [*rows.numeric(context.covariates), *_clock(context)]:
        if options.time or rows.count((time,)) >= LEAST_VALUES:
            tied = rows.count((time,)) < rows.n / 2
            yield _serial(context, Candidate("autocorrelation", (time,)))
            parting = [(name,) for name in labels if tied and _parts(context, (name,), time)][:2]
            crossed = _crossed(context, sorted({*factors, *zip(labels)}), time) if tied else []
            rounds = _rounds(context, sorted(factors), time) if tied and not (parting or crossed) else []
            for series in sorted({*factors, *parting, *crossed, *rounds} - {(time,)}):
                count, codes = rows.count(series), rows.groups(series).index[rows.order(time)]
                overlap = np.count_nonzero(np.diff(codes)) >= 2 * count  # otherwise they are one series
                times = rows.count((*series, time))
                one_at_a_time = times > rows.n / 2 or series == (options.group,)
                if overlap and one_at_a_time and count <= times / _LEAST_SERIES:
                    yield _serial(context, Candidate("autocorrelation", (time,), series))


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
    slow = (name for name in slow if rows.count((name,)) <= rows.n / _LEAST_SERIES)
    series = ((*factor, name) for name in slow for factor in [(), *factors] if name not in factor)
    return [*islice((each for each in series if _parts(context, each, time)), 1)]


def _declared(context: ResidualContext) -> Iterator[Candidate]:
    """A ρ that is too high leaves negative correlation, which is as much a reason to look."""
    errors = context.spec.errors
    assert errors.correlation is not None
    groups = (*errors.correlation.groups, *(name for random in errors.random for name in random.groups))
    series = (SERIES,) if errors.ar_start else tuple(dict.fromkeys(groups))
    found = _serial(
        context,
        Candidate("autocorrelation", (*errors.correlation.covariates, ROW_ORDER)[:1], series, declared=True),
    )
    yield replace(found, score=abs(found.score))


def rivals_of(context: ResidualContext, declared: Candidate) -> list[int]:
    """The smooths that run along a model's own few series. Its correlation may have absorbed their detail."""
    rows, found = context.rows, []
    if declared.series and rows.count(declared.series) >= LEAST_VALUES:
        return []
    order = _in_series(context, declared)[0]
    for index in context.gains.limits.growable:
        names = rows.numeric(context.spec.smooths[index].variables)
        if len(names) == 1 and context.gains.limits.largest_sizes(index):
            x = numeric(rows.frame, names[0])[order]
            found += [index] if np.median(np.abs(np.diff(x))) < 0.05 * x.std() else []
    return found


def variants_of(context: ResidualContext, declared: Candidate) -> list[Candidate]:
    """A model's own AR(1), with ρ estimated; and the same in time, where its rows are unevenly spaced."""
    found, (order, codes) = [declared], _in_series(context, declared)
    for index in rivals_of(context, declared) if declared.along == (ROW_ORDER,) else ():
        (name,) = context.rows.numeric(context.spec.smooths[index].variables)
        gaps = np.diff(numeric(context.rows.frame, name)[order])[np.diff(codes) == 0]
        if (gaps >= 0).all() and gaps.std() > gaps.mean() / 3:
            found.append(replace(declared, along=(name,)))
    return found


def series_of(context: ResidualContext, candidate: Candidate) -> Array:
    """Each row's series. A run of rows ends at a jump in a covariate that mostly stays put."""
    rows = context.rows
    if candidate.series:
        return rows.groups(candidate.series).index
    ends = np.zeros(rows.n, dtype=bool)
    for name in rows.numeric(context.covariates) if candidate.runs else ():
        x = numeric(rows.frame, name)
        jumps = np.abs(np.diff(x, prepend=x[0])) > x.std() / 3
        ends |= jumps & (jumps.mean() < 1 / _LEAST_SERIES)
    return np.cumsum(ends)


def _in_series(context: ResidualContext, candidate: Candidate) -> tuple[Array, Array]:
    """The rows in order of time within each series, and their series."""
    order, codes = context.rows.order(candidate.along[0]), series_of(context, candidate)
    if candidate.series:
        order = order[np.argsort(codes[order], kind="stable")]
    order = order[context.used[order]]
    return order, codes[order]


def _runs(context: ResidualContext) -> Iterator[Candidate]:
    """With no column to name them, neighbouring rows may be a group. Not so where they are sorted."""
    rows = context.rows
    if context.suspects and not (context.options.group or context.options.time):
        factors = tuple(name for name in context.covariates if _is_factor(context, name))
        within = np.diff(rows.groups(factors).index) == 0 if factors else slice(None)
        steps = (np.diff(numeric(rows.frame, name))[within] for name in rows.numeric(rows.own))
        if not any(each.any() and ((each >= 0).all() or (each <= 0).all()) for each in steps):
            yield _serial(context, Candidate("clustering", (ROW_ORDER,)))


def _serial(context: ResidualContext, candidate: Candidate) -> Candidate:
    """From the first two lags. Each edf that the model spends along them takes about 1 from their sums."""
    (order, codes), scores = _in_series(context, candidate), []
    # At its own k one curve takes little, but a curve for each of some short series takes most.
    spent = _edf_along(context, candidate.along, candidate.series) * [1, bool(candidate.series)]
    for residuals, lost in zip(context.innovations, spent / np.sqrt(len(order)), strict=True):
        along, bias = residuals[order], np.zeros(len(order))
        if candidate.series and not candidate.declared:  # their means belong to the candidate for groups
            sizes = np.bincount(codes)[codes]
            along, bias = along - np.bincount(codes, along)[codes] / sizes, 1 / np.maximum(sizes - 1, 1)
        bias *= along**2
        one, two = (
            _score((along[k:] * along[:-k] + bias[k:]) * (codes[k:] == codes[:-k])) + lost for k in (1, 2)
        )
        scores.append(float(max(one, (one + two) / np.sqrt(2), key=abs if context.correlated else None)))
    return replace(candidate, score=scores[0], own_score=scores[1])


def _places(context: ResidualContext) -> Iterator[Candidate]:
    rows, smooths = context.rows, context.spec.smooths
    covariates = (names for s in smooths for names in (s.variables, *(m.variables for m in s.margins)))
    places = [tuple(context.options.space)] if context.options.space else map(rows.numeric, covariates)
    for names in dict.fromkeys(places):
        if len(names) == 2 and rows.count(names) >= LEAST_VALUES**2 / 2:
            from scipy.spatial import cKDTree

            sample = rows.sample(np.flatnonzero(context.used), _MOST_POINTS)
            points = coordinates(context, names)[sample]
            ends = np.repeat(sample, 4), sample[cKDTree(points).query(points, 4)[1]].ravel()
            pairs = np.unique(np.minimum(*ends) * rows.n + np.maximum(*ends))
            first, second = np.divmod(pairs[pairs % (rows.n + 1) > 0], rows.n)
            now, own = (_score(residuals[first] * residuals[second]) for residuals in context.innovations)
            lost = _edf_along(context, names, ())[0] / rows.n * np.sqrt(len(first))
            yield Candidate("spatial_correlation", names, (), now + lost, own)


def coordinates(context: ResidualContext, names: tuple[str, ...]) -> Array:
    """Covariates of very different spreads are not in one unit, and are given that of the first."""
    points = np.column_stack([numeric(context.rows.frame, name) for name in names])
    spreads = points.std(axis=0)
    return points if spreads.max() < 5 * spreads.min() else points * spreads[0] / spreads


def _score(products: Array) -> float:
    return float(products.sum() / np.sqrt(products @ products + 1e-300))


def _edf_along(context: ResidualContext, names: tuple[str, ...], series: tuple[str, ...]) -> Array:
    """At a large k and at the model's own. A level's curve affects only the neighbours within that level."""
    total = np.zeros(2)
    for index, (smooth, large) in enumerate(zip(context.spec.smooths, context.gains.fit.edf, strict=True)):
        if set(names) <= set(smooth.variables):
            edf = np.array([large, context.suspects[index].own.edf if index in context.suspects else large])
            levels = tuple(n for n in (*smooth.variables, smooth.by) if n and _is_factor(context, n))
            count = context.rows.count
            apart = levels and (not series or count((*series, *levels)) > count(series))
            total += edf / count(levels) if apart else edf
    return total


def _could_be_errors(context: ResidualContext, index: int) -> bool:
    """Whether the power beyond a smooth's own k dies away nearly as slowly as that of correlated errors."""
    gains, size = context.gains, context.suspects[index].best.size
    own, large = (gains.working.profile(gains.fit, index, k) for k in (gains.limits.own[index], size))
    if large.scan is None:
        return True
    first, information = own.term.block.columns, large.scan.information
    beyond = first + np.flatnonzero(information[first:] > 1e-7)
    if len(beyond) < first:
        return True
    squares, misfits = large.scan.components[beyond] ** 2 / information[beyond] / large.noise, []
    for of_errors in (True, False):
        explained, log_determinants = spectra(first, len(beyond), of_errors).weigh(
            squares, np.ones(len(beyond))
        )
        misfits.append((log_determinants - explained).min())
    return bool(misfits[0] < misfits[1] + thresholds.DECISIVE)


def _is_factor(context: ResidualContext, name: str) -> bool:
    return isinstance(context.rows.frame[name], Factor)
