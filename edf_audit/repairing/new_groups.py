"""What the terms that a repair added for groups give to a group that they have not seen."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from edf_audit.fitting import Fit
from edf_audit.formula.columns import relevelled
from edf_audit.formula.derived import combinations, group_means
from edf_audit.model.frame import Array, Frame, numeric
from edf_audit.model.revision import Derived, Revision

_DRAWS = 64


def added_intercepts(revision: Revision, fit: Fit) -> dict[int, str]:
    """The position of each random intercept, slope or curve, and the name of its factor."""
    made = {column.name for column in revision.derived if column.function == "factor"}
    return {i: name for i, s in enumerate(fit.spec.smooths) for name in made.intersection(s.variables)}


def covariate_means(column: Derived, trained: Frame, new: Frame) -> Array:
    """A known group keeps its mean, and a new one gets that of its rows, within the range of the others'.

    A row without a group gets the average.
    """
    (name, *names), means = column.of, numeric(trained, column.name)
    x = numeric(new, name)
    if not set(names) <= new.keys():
        return np.full(len(x), means.mean())
    known, groups = combinations(trained, names), combinations(new, names)
    by_level = np.empty(len(known.levels))
    by_level[known.codes] = means
    codes = relevelled(groups, known.levels).codes
    own = np.clip(group_means(x, groups.codes), means.min(), means.max())
    return np.select([codes >= 0, groups.codes >= 0], [by_level[codes], own], means.mean())


def mean_over_groups(fit: Fit, eta: Array, unseen: Mapping[int, Array]) -> Array:
    """The mean, averaged over the fitted groups' effects in the rows that ``unseen`` marks (Duan 1983).

    Under a log or logit link, an effect of zero would give the median group and not the mean.
    """
    link, coefficients = fit.family.link, fit.solution.coefficients
    if not unseen or fit.spec.family.link == "identity":
        return link.mean(eta)
    effects = np.array([fit.design.smooths[i].block.times(coefficients[fit.spans[i]]) for i in unseen])
    bins = np.array_split(np.argsort(effects.sum(axis=0)), min(_DRAWS, effects.shape[1]))
    marks = np.array(list(unseen.values()), dtype=float)
    total = sum(len(rows) * link.mean(eta + effects[:, rows].mean(axis=1) @ marks) for rows in bins)
    return np.asarray(total / effects.shape[1])
