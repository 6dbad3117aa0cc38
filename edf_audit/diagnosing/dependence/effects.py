"""Dependence among the model's own random effects: plots that lie in regions, or sites in a field.

Those effects take it up, so the residuals show nothing. The groups' means do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, fdtrc

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import (
    LEAST_SITES,
    Candidate,
    Kind,
    coordinates,
    random_groupings,
)
from edf_audit.diagnosing.dependence.places import followed_planes
from edf_audit.model import thresholds
from edf_audit.model.checks import Clustering, SpatialCorrelation
from edf_audit.model.frame import Array, values

_LEAST_SPARE = 8  # more inner groups than outer ones
_MOST_SITES = 300
_RANGES = np.geomspace(0.02, 0.5, 8)  # of the greatest distance
_SHARES = np.linspace(0, 0.98, 25)

Found = Clustering | SpatialCorrelation


@dataclass(frozen=True, eq=False)
class _Effects:
    """Of one random grouping."""

    names: tuple[str, ...]
    rows: Array  # the residuals, with these effects and those of any groups within them put back
    examples: Array  # a row of each group
    means: Array
    precisions: Array
    variance: float  # of the rows


def among_effects(
    context: ResidualContext, candidates: Sequence[Candidate], cost: float
) -> dict[Kind, Found]:
    """The plainest, if its evidence pays the ``cost`` and that of its parameters."""
    outer = [c.along for c in candidates if c.kind == "clustering" and not (c.in_model or c.slope or c.runs)]
    found: list[tuple[float, Kind, Found]] = []
    for inner in dict.fromkeys(random_groupings(context).values()):
        around, placing = [*_around(context, inner, outer)], _placing(context, inner)
        if not (around or placing):
            continue
        effects = _effects(context, inner)
        for groups in (_between_groups(context, effects, names) for names in around):
            found.append((groups.evidence - thresholds.PARAMETER_COST, "clustering", groups))
        if pair := _coordinates(context, placing, effects):
            field = _field(context, effects, pair)
            found.append((field.evidence - 2 * thresholds.PARAMETER_COST, "spatial_correlation", field))
    best = max(found, key=lambda each: each[0], default=None)
    return {best[1]: best[2]} if best and best[0] > cost else {}


def _around(
    context: ResidualContext, inner: tuple[str, ...], choices: list[tuple[str, ...]]
) -> Iterator[tuple[str, ...]]:
    """Those that hold whole groups, and not also larger ones of the model's, which would answer for them."""
    count, own = context.rows.count, random_groupings(context).values()
    for outer in choices:
        if count(outer) + _LEAST_SPARE <= count(inner) and count(inner) == count((*inner, *outer)):
            between = (each for each in own if count(outer) < count(each) < count(inner))
            if not any(count(each) == count((*each, *outer)) for each in between):
                yield outer


def _placing(context: ResidualContext, inner: tuple[str, ...]) -> tuple[str, ...]:
    """Columns outside the model that have one value in each group, if there are two."""
    rows = context.rows
    groups = rows.groups(inner)
    names = (
        name for name in context.options.space or rows.numeric(rows.others) if name not in context.covariates
    )
    columns = {name: values(rows.frame[name]) for name in names if groups.count >= LEAST_SITES}
    constant = tuple(name for name, x in columns.items() if (x == x[groups.examples][groups.index]).all())
    return constant if len(constant) > 1 and rows.count(constant) >= LEAST_SITES else ()


def _coordinates(context: ResidualContext, placing: tuple[str, ...], effects: _Effects) -> tuple[str, ...]:
    """Unless they are named, the pair that a covariate follows and in which the effects differ least."""
    if context.options.space:
        return placing
    planes = followed_planes(context, placing, context.rows.numeric(context.covariates))
    return min(planes, key=lambda each: each.roughness(effects.rows)).names if planes else ()


def _effects(context: ResidualContext, inner: tuple[str, ...]) -> _Effects:
    rows, fit, weights = context.rows, context.gains.fit, context.weights
    own = random_groupings(context).items()
    within = (i for i, each in own if i >= 0 and rows.count(each) == rows.count((*each, *inner)))
    whole, groups = context.working.residuals(fit) + sum(map(fit.smooth_values, within)), rows.groups(inner)
    masses = np.maximum(np.bincount(groups.index, weights), 1e-12 * weights.mean())
    means = np.bincount(groups.index, weights * whole) / masses
    between = max(np.average(means**2, weights=masses) - fit.scale / masses.mean(), 0)
    variance = float(np.average(whole**2, weights=weights))
    return _Effects(inner, whole, groups.examples, means, 1 / (between + fit.scale / masses), variance)


def _between_groups(context: ResidualContext, effects: _Effects, outer: tuple[str, ...]) -> Clustering:
    """By an analysis of variance. The evidence is the χ² that is as rare."""
    means, precisions = effects.means, effects.precisions
    parents = context.rows.groups(outer).index[effects.examples]
    sizes = np.bincount(parents, precisions)
    centres = np.bincount(parents, precisions * means) / sizes
    df = len(sizes) - 1, len(means) - len(sizes)
    between = sizes @ (centres - np.average(centres, weights=sizes)) ** 2 / df[0]
    within = max(float(precisions @ (means - centres[parents]) ** 2 / df[1]), 1e-300)
    evidence = float(chdtri(1, np.clip(2 * fdtrc(*df, between / within), 1e-300, 1)))
    share = (between - within) / sizes.mean() / effects.variance
    return Clustering(outer, len(sizes), float(np.clip(share, 0, 1)), evidence, undecided=False)


def _field(context: ResidualContext, effects: _Effects, pair: tuple[str, ...]) -> SpatialCorrelation:
    """By the likelihood of the standardised means of some sites, on a grid of ranges and shares."""
    rows = context.rows
    sample = rows.sample(effects.examples, _MOST_SITES)
    points, at = coordinates(context, pair)[sample], rows.groups(effects.names).index[sample]
    means = (effects.means * np.sqrt(effects.precisions))[at]
    slopes = np.c_[np.ones(len(at)), points - points.mean(axis=0)]  # two effects that the model lacks
    means = means - slopes @ np.linalg.lstsq(slopes, means)[0]
    distances, misfits = np.linalg.norm(points[:, None] - points, axis=2), []
    for reach in _RANGES * distances.max():
        powers, waves = np.linalg.eigh(np.exp(-distances / reach))
        variances = 1 + np.outer(_SHARES, powers - 1)
        squares = (means @ waves) ** 2 / variances
        misfits.append(len(at) * np.log(squares.sum(axis=1)) + np.log(variances).sum(axis=1))
    best, share = np.unravel_index(np.argmin(misfits), np.shape(misfits))
    of_rows = _SHARES[share] * effects.means.var() / effects.variance
    evidence = float(misfits[0][0] - np.min(misfits))
    reach = float(_RANGES[best] * distances.max())
    return SpatialCorrelation(pair, reach, min(float(of_rows), 1), evidence, undecided=False)
