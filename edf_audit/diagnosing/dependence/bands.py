"""Labels that were cut from the response, as grades are from marks, and would explain it by itself."""

from __future__ import annotations

import numpy as np

from edf_audit.diagnosing.rows import RowIndex

_LEAST_ROWS = 10  # of a band; smaller groups can meet by chance
_GAP = 2  # mean steps between the values of two bands, within which they meet


def is_cut_from(rows: RowIndex, label: str, measure: str) -> bool:
    """Whether most rows are in groups that each hold a range of the measure, and end where another starts.

    Real groups overlap, or else leave gaps between them.
    """
    groups, ranks, values = rows.groups((label,)), rows.groups((measure,)).index, rows.distinct(measure)
    low, high = np.full(groups.count, len(values)), np.zeros(groups.count, dtype=int)
    np.minimum.at(low, groups.index, ranks)
    np.maximum.at(high, groups.index, ranks)
    sizes, below = np.bincount(groups.index), np.append(0, np.cumsum(np.bincount(ranks)))
    alone = np.flatnonzero((sizes >= _LEAST_ROWS) & (2 * sizes > below[high + 1] - below[low]))
    alone = alone[np.argsort(low[alone])]
    first, second = alone[:-1], alone[1:]
    step = (values[high[second]] - values[low[first]]) / np.maximum(high[second] - low[first], 1)
    gap = values[low[second]] - values[high[first]]
    meet = np.isin(low[second] - high[first], (0, 1)) & (gap <= _GAP * step)
    return bool(2 * sizes[np.union1d(first[meet], second[meet])].sum() > rows.n)
