"""Coordinates that no smooth joins: the model has them apart, as in s(lon) + s(lat), or only its table does.

A pair counts by what it holds. Its columns are in one unit, a covariate follows them, and neighbours in their
plane share what neither column's own effect nor a gentle interaction explains.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import LEAST_SITES, ONE_UNIT, PLAIN, Candidate
from edf_audit.model.frame import Array, numeric

_MOST_ROWS, _MOST_PAIRS = 1000, 50
_LEAST_COORDINATES = 16  # distinct values of each, so that months are none
_NEIGHBOURS = 6
_DEGREE = 3  # of a gentle surface, in each coordinate
_FOLLOWS = 0.5  # a covariate's correlation between neighbours, below which a field is only noise to it
_RESTATES = 0.9  # share of the residuals that a gentle surface explains where a column restates the response


class Plane:
    """The distinct sites of a sample, as rows at one site would agree through its own effect."""

    def __init__(self, context: ResidualContext, names: tuple[str, ...], sample: Array) -> None:
        from scipy.spatial import cKDTree

        self.names, self._context, self._sample = names, context, sample
        east, north = (numeric(context.rows.frame, name)[sample] for name in names)
        sites, self._site = np.unique(east + 1j * north, return_inverse=True)
        self.points = np.column_stack([sites.real, sites.imag])
        self._nearest = cKDTree(self.points).query(self.points, _NEIGHBOURS + 1)[1][:, 1:]

    def followed_by(self, name: str) -> bool:
        x = self._at_sites(numeric(self._context.rows.frame, name))
        return bool(x @ x[self._nearest[:, 0]] > _FOLLOWS * (x @ x))

    def roughness(self, values: Array) -> float:
        """The mean squared difference between neighbouring sites."""
        residuals = self._at_sites(values)
        return float(np.mean((residuals[:, None] - residuals[self._nearest]) ** 2))

    def score(self) -> float:
        """How much better neighbours in the plane agree than neighbours along either coordinate.

        At the model's own k too, as a large basis can fit each of a few patches of sites.
        """
        u, v = (np.vander((x - x.mean()) / x.std(), _DEGREE + 1) for x in self.points.T)
        surface = (u[:, :, None] * v[:, None]).reshape(len(u), -1)
        gentle = np.column_stack([surface, self._at_sites(self._context.mean)])
        residuals = np.column_stack([self._at_sites(each) for each in self._context.innovations])
        left = residuals - gentle @ np.linalg.lstsq(gentle, residuals)[0]
        if ((left**2).sum(axis=0) <= (1 - _RESTATES) * (residuals**2).sum(axis=0)).any():
            return 0.0
        in_plane, scores = left[self._nearest].mean(axis=1), []
        for order in self.points.argsort(axis=0).T:
            steps = [step for reach in range(1, _NEIGHBOURS // 2 + 1) for step in (reach, -reach)]
            along = np.mean([np.roll(left[order], step, axis=0) for step in steps], axis=0)
            excess = left[order] * (in_plane[order] - along)
            scores.append(excess.sum(axis=0) / np.sqrt(2 * (excess**2).sum(axis=0) + 1e-300))  # in pairs
        return float(np.min(scores, axis=0).max())

    def _at_sites(self, values: Array) -> Array:
        means = np.bincount(self._site, values[self._sample]) / np.bincount(self._site)
        return means - means.mean()


def unjoined_places(
    context: ResidualContext, known: Sequence[tuple[str, ...]], widely: bool
) -> list[Candidate]:
    """Unless ``known``. A smooth that seems too small has to follow them or, ``widely``, any covariate."""
    rows = context.rows
    suspected = [name for i in context.suspects for name in rows.numeric(context.spec.smooths[i].variables)]
    best = _plainest(context, followed_planes(context, (*context.covariates, *rows.others), suspected))
    if widely and not best:
        best = _plainest(context, followed_planes(context, rows.others, rows.numeric(context.covariates)))
    return [Candidate("spatial_correlation", best)] if best and {*best} not in map(set, known) else []


def followed_planes(
    context: ResidualContext, columns: tuple[str, ...], followers: Sequence[str]
) -> list[Plane]:
    rows = context.rows
    if not followers or len(rows.numeric(columns)) < 2:
        return []
    sample = rows.sample(np.flatnonzero(context.used), _MOST_ROWS)
    pairs = islice(_in_one_unit(context, rows.numeric(columns), sample), _MOST_PAIRS)
    planes = (Plane(context, pair, sample) for pair in pairs)
    return [
        each for each in planes if len(each.points) >= LEAST_SITES and any(map(each.followed_by, followers))
    ]


def _plainest(context: ResidualContext, planes: list[Plane]) -> tuple[str, ...]:
    """Of those whose neighbours plainly agree, the one where they differ least."""
    least = np.sqrt(PLAIN**2 + 2 * np.log(2 * len(planes) + 1))
    plain = (each for each in planes if each.score() > least)
    best = min(plain, key=lambda each: each.roughness(context.innovations[1]), default=None)
    return best.names if best else ()


def _in_one_unit(context: ResidualContext, every: Sequence[str], sample: Array) -> Iterator[tuple[str, ...]]:
    """Columns that stand side by side come first."""
    columns = ((name, numeric(context.rows.frame, name)[sample]) for name in every)
    spreads = {name: x.std() for name, x in columns if len(np.unique(x)) >= _LEAST_COORDINATES}
    names = list(spreads)
    for first, second in sorted(combinations(range(len(names)), 2), key=lambda pair: pair[1] - pair[0]):
        pair = names[first], names[second]
        if 1 / ONE_UNIT < spreads[pair[0]] / spreads[pair[1]] < ONE_UNIT:
            yield pair
