"""Labels that restate the response, as a grade does a mark. Their effects would explain it by itself."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.engine.likelihoods.cox import CoxResponse
from edf_audit.engine.response import Response
from edf_audit.model.frame import Array

_LEAST_ROWS = 10  # of a group; smaller ones can meet, or have one outcome, by chance
_GAP = 2  # mean steps between the values of two bands, within which they meet
_MOST = 0.75  # of an outcome's rows


@dataclass(frozen=True, eq=False)
class Outcomes:
    """``groups`` are numbered from 0, with none empty."""

    observed: Response

    def restated_by(self, groups: Array) -> bool:
        """By bands of the response or of its rate, or by a level for one outcome, as "alive" among causes."""
        sizes = np.bincount(groups)
        for rows in self._either:
            if sizes[groups[rows][0]] == rows.sum() >= _LEAST_ROWS and not np.ptp(groups[rows]):
                return True
        return any(are_bands(groups, *measure) for measure in self._measures)

    def separated_by(self, groups: Array) -> bool:
        """Whether most rows of both outcomes are in groups that have no other, whose effects are infinite."""
        sizes = np.bincount(groups)
        pure = ((np.bincount(groups, rows) == sizes) & (sizes >= _LEAST_ROWS) for rows in self._either)
        shares = [each[groups[rows]].mean() for each, rows in zip(pure, self._either, strict=True)]
        return bool(min(shares, default=0) > _MOST)

    @cached_property
    def _either(self) -> list[Array]:
        """Masks of the two outcomes, if there are only two."""
        y = self.observed.events if isinstance(self.observed, CoxResponse) else self.observed.y
        low, high = y == y.min(), y == y.max()
        return [low, high] if (low != high).all() else []

    @cached_property
    def _measures(self) -> list[tuple[Array, Array]]:
        y, offset = self.observed.y, self.observed.offset
        per_unit = self.observed.family.link.name == "log" and offset.ndim == 1 and np.ptp(offset)
        return [
            np.unique(each, return_inverse=True) for each in ([y, y / np.exp(offset)] if per_unit else [y])
        ]


def are_bands(groups: Array, values: Array, ranks: Array) -> bool:
    """Whether most rows are in groups that each hold a range of the values, and end where another starts.

    Real groups overlap, or else leave gaps between them.
    """
    sizes, below = np.bincount(groups), np.append(0, np.cumsum(np.bincount(ranks)))
    low, high = np.full(len(sizes), len(values)), np.zeros(len(sizes), dtype=int)
    np.minimum.at(low, groups, ranks)
    np.maximum.at(high, groups, ranks)
    alone = np.flatnonzero((sizes >= _LEAST_ROWS) & (2 * sizes > below[high + 1] - below[low]))
    alone = alone[np.argsort(low[alone])]
    first, second = alone[:-1], alone[1:]
    step = (values[high[second]] - values[low[first]]) / np.maximum(high[second] - low[first], 1)
    gap = values[low[second]] - values[high[first]]
    meet = np.isin(low[second] - high[first], (0, 1)) & (gap <= _GAP * step)
    return bool(2 * sizes[np.union1d(first[meet], second[meet])].sum() > len(groups))
