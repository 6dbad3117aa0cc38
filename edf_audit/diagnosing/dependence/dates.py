"""A date that the table holds in parts, such as year, month, day and hour. Each is told by its values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.model.frame import numeric

_Part = tuple[int, int, int, int]

# A part's least value, the range of its greatest, and the fewest values that it takes.
_YEAR, _MONTH, _DAY = (1000, 1000, 2200, 2), (1, 2, 12, 2), (1, 28, 31, 20)
_EVERY_MONTH, _HOUR, _MINUTE = (1, 12, 12, 12), (0, 12, 24, 2), (0, 30, 59, 2)
_LAYOUTS = [
    *((*year, _MONTH, _DAY, *clock) for year in ([_YEAR], []) for clock in ([], [_HOUR], [_HOUR, _MINUTE])),
    (_YEAR, _EVERY_MONTH),
]
_MONTH_LENGTHS = np.array([0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_MOST_RIVALS = 3  # columns that are tried for one part
_MONTHS_A_YEAR = 8
_UNEVEN = 0.15  # the share of rows in the first half of a month differs from a half by less


def dates_in_parts(context: ResidualContext) -> Iterator[tuple[str, ...]]:
    """Each set of columns that could be one, coarsest part first. Those with a finer part come later."""
    rows = context.rows
    names = (name for name in rows.numeric((*context.covariates, *rows.others)) if _is_whole(context, name))
    values = {name: rows.distinct(name) for name in names}
    for layout in _LAYOUTS:
        rivals = (
            [n for n, x in values.items() if least <= x[0] and low <= x[-1] <= high and len(x) >= fewest]
            for least, low, high, fewest in layout
        )
        for parts in product(*(each[:_MOST_RIVALS] for each in rivals)):
            roles = dict(zip(layout, parts, strict=True))
            if len(set(parts)) == len(parts) and _fills_calendar(context, roles):
                yield parts


def _fills_calendar(context: ResidualContext, parts: dict[_Part, str]) -> bool:
    """Every day must exist, and they must fill the month. Without days, few months may be missed."""
    rows = context.rows
    if _DAY not in parts:
        return rows.count(tuple(parts.values())) > _MONTHS_A_YEAR * rows.count((parts[_YEAR],))
    days, months = (numeric(rows.frame, parts[part]).astype(int) for part in (_DAY, _MONTH))
    early = np.mean(days <= 15)
    return bool((days <= _MONTH_LENGTHS[months]).all() and abs(early - 0.5) < _UNEVEN)


def _is_whole(context: ResidualContext, name: str) -> bool:
    column = numeric(context.rows.frame, name)
    return not (column[:100] % 1).any() and not (column % 1).any()
