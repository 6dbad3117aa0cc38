"""A date that the table holds in parts, such as year, month, day and hour. Each is told by its values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.model.frame import numeric

# A part's least value, and the range of its greatest.
_YEAR, _MONTH, _DAY, _DAY_OF_YEAR = (1000, 1000, 2200), (1, 2, 12), (1, 28, 31), (0, 32, 366)
_HOUR, _MINUTE = (0, 12, 24), (0, 30, 59)
_OF_DAYS = [
    (*year, *day, *clock)
    for year in ([_YEAR], [])
    for day in ([_MONTH, _DAY], [_DAY_OF_YEAR])
    for clock in ([_HOUR, _MINUTE], [_HOUR], [])
    if len((*year, *day, *clock)) > 1
]
_LAYOUTS = [*_OF_DAYS, (_YEAR, _MONTH)]
_MONTH_LENGTHS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_MOST_RIVALS = 3  # columns that are tried for one part


def dates_in_parts(context: ResidualContext) -> Iterator[tuple[str, ...]]:
    """Each set of columns that could be one, coarsest part first. Sets with more parts come before theirs."""
    rows = context.rows
    names = (name for name in rows.numeric((*context.covariates, *rows.others)) if _is_whole(context, name))
    ranges = {name: rows.distinct(name)[[0, -1]] for name in names if rows.count((name,)) > 1}
    for layout in _LAYOUTS:
        rivals = (
            [name for name, (low, high) in ranges.items() if least <= low and first <= high <= last]
            for least, first, last in layout
        )
        for parts in product(*(each[:_MOST_RIVALS] for each in rivals)):
            columns = dict(zip(layout, (numeric(rows.frame, name) for name in parts), strict=True))
            valid = (
                _DAY not in columns or (columns[_DAY] <= _MONTH_LENGTHS[columns[_MONTH].astype(int)]).all()
            )
            if valid and len(set(parts)) == len(parts):
                yield parts


def _is_whole(context: ResidualContext, name: str) -> bool:
    column = numeric(context.rows.frame, name)
    return not (column[:100] % 1).any() and not (column % 1).any()
