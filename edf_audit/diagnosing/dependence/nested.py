"""Groups of the model's own random groups, as regions are of plots.

The plots' effects take up those of the regions, so the residuals show nothing. The effects themselves do.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import chdtri, fdtrc

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, random_groupings
from edf_audit.model import thresholds
from edf_audit.model.checks import Clustering
from edf_audit.model.frame import Array

_LEAST_SPARE = 8  # more inner groups than outer ones


def outer_groups(context: ResidualContext, candidates: Iterable[Candidate], cost: float) -> Clustering | None:
    """The plainest, if its evidence pays the ``cost`` and that of its variance."""
    outer = [c.along for c in candidates if c.kind == "clustering" and not (c.in_model or c.slope or c.runs)]
    best = max(_nested(context, outer), key=lambda each: each.evidence, default=None)
    return best if best and best.evidence > cost + thresholds.PARAMETER_COST else None


def _nested(context: ResidualContext, choices: list[tuple[str, ...]]) -> Iterator[Clustering]:
    count, groupings = context.rows.count, random_groupings(context)
    for inner in dict.fromkeys(groupings.values()):
        for outer in choices:
            if count(outer) + _LEAST_SPARE <= count(inner) and count(inner) == count((*inner, *outer)):
                # Without the effects of any groups that lie between the two, which are the model's too.
                between = (each for each in groupings.values() if count(outer) < count(each) < count(inner))
                if not any(count(each) == count((*each, *outer)) for each in between):
                    yield _analysis_of_variance(context, inner, outer, _effects(context, groupings, inner))


def _effects(
    context: ResidualContext, groupings: dict[int, tuple[str, ...]], inner: tuple[str, ...]
) -> Array:
    """The residuals, with the random effects of these groups and of any within them put back."""
    count, fit = context.rows.count, context.gains.fit
    within = (i for i, each in groupings.items() if i >= 0 and count(each) == count((*each, *inner)))
    return context.working.residuals(fit) + sum(fit.smooth_values(index) for index in within)


def _analysis_of_variance(
    context: ResidualContext, inner: tuple[str, ...], outer: tuple[str, ...], effects: Array
) -> Clustering:
    """Of the inner groups' means, each weighted by its precision. The evidence is the χ² that is as rare."""
    rows, weights = context.rows, context.weights
    groups, scale = rows.groups(inner), context.gains.fit.scale
    masses = np.maximum(np.bincount(groups.index, weights), 1e-12 * weights.mean())
    means, parents = (
        np.bincount(groups.index, weights * effects) / masses,
        rows.groups(outer).index[groups.examples],
    )
    precisions = 1 / (max(np.average(means**2, weights=masses) - scale / masses.mean(), 0) + scale / masses)
    sizes = np.bincount(parents, precisions)
    centres = np.bincount(parents, precisions * means) / sizes
    df = len(sizes) - 1, len(means) - len(sizes)
    between = sizes @ (centres - np.average(centres, weights=sizes)) ** 2 / df[0]
    within = max(precisions @ (means - centres[parents]) ** 2 / df[1], 1e-300)
    evidence = float(chdtri(1, np.clip(2 * fdtrc(*df, between / within), 1e-300, 1)))
    share = (between - within) / sizes.mean() / np.average(effects**2, weights=weights)
    return Clustering(outer, len(sizes), float(np.clip(share, 0, 1)), evidence, undecided=False)
