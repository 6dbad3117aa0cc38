"""Rows as CSV that a spreadsheet will not run."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from edf_audit.reports import numbers
from edf_audit.reports.blocks import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def render_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """Text is always quoted, so that a spreadsheet that splits on semicolons cannot start a cell in it."""
    text = io.StringIO()
    if rows:
        csv.writer(text).writerow(rows[0])
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_cell, row.values()) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return numbers.size(tuple(value))
    if isinstance(value, str):
        return "'" * value.lstrip().startswith(_FORMULA_STARTS) + printable(value)
    return value
