"""A time, groups or places along which errors may depend on each other, and how it arranges the rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from edf_audit.bases.registry import curve_count
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.rows import ROW_ORDER
from edf_audit.engine.error_models.processes import Markov
from edf_audit.formula.derived import elapsed, group_means
from edf_audit.model.frame import Array, Factor, numeric

Kind: TypeAlias = Literal["autocorrelation", "clustering", "spatial_correlation"]

LEAST_VALUES = 8  # of a time, or groups that the user did not name
LEAST_SERIES = 3  # rows in a series, on average
LEAST_SITES = 32  # of a field
ONE_UNIT = 5  # the largest ratio of the spreads of two coordinates
PLAIN = 2.5  # a score that chance seldom reaches


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    along: tuple[str, ...]  # the groups, the coordinates, or the time; that may be a date in parts
    series: tuple[str, ...] = ()
    score: float = 0.0  # of the residuals at a large k; about standard normal under independence
    own_score: float = 0.0  # of those at the model's own k
    absorbed: bool = False  # a large basis may have taken it out of the residuals
    in_model: bool = False  # and so not examined
    named: bool = False  # by the user
    declared: bool = False  # it is the model's own serial correlation
    crossed: bool = False  # the model's groups, split by a condition whose effect may differ between them
    nesting: bool = False  # a smooth that seems too small hardly varies within these groups
    slope: str | None = None  # the covariate along which the model's groups may differ in slope
    window: int = 0  # the steps over which the series seems to have been averaged

    @property
    def names(self) -> set[str]:
        return {*self.along, *self.series, *filter(None, [self.slope])}

    @property
    def sites(self) -> bool:
        """Rows that agree in several columns, or in a label and a covariate, are groups by design."""
        several = self.kind == "clustering" and len(self.along) > 1 and not (self.crossed or self.slope)
        return several or self.nesting

    @property
    def runs(self) -> bool:
        return self.kind == "clustering" and self.along == (ROW_ORDER,)


def series_of(context: ResidualContext, candidate: Candidate) -> Array:
    """Each row's series. A run of rows ends at a jump in a covariate that mostly stays put."""
    rows = context.rows
    if candidate.series:
        return rows.groups(candidate.series).index
    ends = np.zeros(rows.n, dtype=bool)
    for name in rows.numeric(context.covariates) if candidate.runs else ():
        x = numeric(rows.frame, name)
        jumps = np.abs(np.diff(x, prepend=x[0])) > x.std() / 3
        ends |= jumps & (jumps.mean() < 1 / LEAST_SERIES)
    return np.cumsum(ends)


def loadings(context: ResidualContext, candidate: Candidate) -> Array:
    """Ones, or for slopes the covariate about each group's mean, with a mean square of 1."""
    if candidate.slope is None:
        return np.ones(context.rows.n)
    x = numeric(context.rows.frame, candidate.slope)
    x = x - group_means(x, context.rows.groups(candidate.along).index)
    return np.asarray(x / x.std())


def time_of(context: ResidualContext, candidate: Candidate) -> Array:
    return elapsed(context.rows.frame, candidate.along)


def in_time(context: ResidualContext, candidate: Candidate) -> Array:
    """The rows in order of time, or of their groups' first column."""
    if candidate.kind != "autocorrelation" or len(candidate.along) == 1:
        return context.rows.order(candidate.along[0])
    order = context.rows.order(candidate.along[-1])
    return order[np.argsort(time_of(context, candidate)[order], kind="stable")]


def markov_of(context: ResidualContext, candidate: Candidate, rows: Array) -> Markov:
    return Markov(time_of(context, candidate)[rows], series_of(context, candidate)[rows])


def in_series(context: ResidualContext, candidate: Candidate) -> tuple[Array, Array]:
    """The rows in order of time within each series, and their series."""
    order, codes = in_time(context, candidate), series_of(context, candidate)
    if candidate.series:
        order = order[np.argsort(codes[order], kind="stable")]
    order = order[context.used[order]]
    return order, codes[order]


def coordinates(context: ResidualContext, names: tuple[str, ...]) -> Array:
    """Covariates of very different spreads are not in one unit, and are given that of the first."""
    points = np.column_stack([numeric(context.rows.frame, name) for name in names])
    spreads = points.std(axis=0)
    return points if spreads.max() < ONE_UNIT * spreads.min() else points * spreads[0] / spreads


def random_groupings(context: ResidualContext) -> dict[int, tuple[str, ...]]:
    """The factors of each of the model's random terms, by its smooth's index; negative for those of gamm."""
    spec, frame = context.spec, context.rows.frame
    found = {
        index: tuple(name for name in smooth.variables if is_factor(context, name))
        for index, smooth in enumerate(spec.smooths)
        if smooth.random or (smooth.by is None and curve_count(smooth, frame) > 1)
    }
    found |= {-1 - index: part.groups for index, part in enumerate(spec.errors.random)}
    return {index: groups for index, groups in found.items() if groups}


def is_factor(context: ResidualContext, name: str) -> bool:
    return isinstance(context.rows.frame[name], Factor)
