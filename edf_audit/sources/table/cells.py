"""One column of a table as numbers, days or levels. What could be read in two ways is an error."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api import types

from edf_audit.formula.columns import LOGICAL, level_text, logical, looks_numeric, text_column
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Column, Factor

# Missing among numbers or dates, but words among words.
MISSING_NUMBERS = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "."})
DATE_GAPS = "[-/., ]+"

_INVISIBLE = str.maketrans("\u00a0\u2007\u2009\u202f", "    ", "\u200b\u2060\ufeff")  # spaces; no width
_GROUP_GAPS = " '’\u00a0\u202f"
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other}{_GROUP_GAPS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_NUMBER_LIKE = rf"[-+]?[\d.,{_GROUP_GAPS}]+([eE][-+]?\d+)?"
_CLOCK = r"[ T,]+(?=\d{1,2}:\d\d)"
_DATE_FORMATS = (
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%d %m %y",
    "%m %d %y",
    "%d %b %Y",
    "%d %B %Y",
    "%d %b %y",
    "%b %d %Y",
    "%B %d %Y",
    "%d%b%Y",
    "%b %Y",
    "%B %Y",
)
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")
_SAMPLE = 200
_SECONDS_A_DAY = 86_400


def convert(cells: pd.Series, name: str, decimal: str | None, categorical: bool) -> Column:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = [
            level_text(float(level)) if types.is_float(level) else str(level)
            for level in cells.cat.categories
        ]
        return Factor(cells.cat.codes.to_numpy(np.intp), tuple(levels), bool(cells.cat.ordered))
    if types.is_bool_dtype(cells):
        return logical(cells.fillna(False).to_numpy(bool), cells.isna().to_numpy())
    if types.is_numeric_dtype(cells) and not types.is_complex_dtype(cells):
        return np.asarray(cells.to_numpy(float, na_value=np.nan))
    if types.is_timedelta64_dtype(cells):
        return np.asarray((cells.dt.total_seconds() / _SECONDS_A_DAY).to_numpy(float, na_value=np.nan))
    if types.is_datetime64_any_dtype(cells) and not categorical:
        return _days(cells)
    if len(cells) and isinstance(cells.iloc[0], np.ndarray):
        return _matrix(cells, name)
    codes, distinct = pd.factorize(cells.astype("string"))
    labels = pd.Series(distinct, dtype="string").str.translate(_INVISIBLE).str.strip()
    codes[np.append((labels == "NA").to_numpy(bool), True)[codes]] = -1
    return _from_text(codes, labels, name, decimal, categorical)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these numbers prove: 1,5 proves a comma, and 1,500 proves nothing."""
    readings = [[mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)] for cell in cells]
    proved = {marks[0] for marks in readings if len(marks) == 1}
    return proved.pop() if len(proved) == 1 else None


def _matrix(cells: pd.Series, name: str) -> Array:
    try:
        return np.vstack(cells.tolist()).astype(float)
    except (ValueError, TypeError):
        raise DataError(f"'{name}' holds arrays, but not of equally many numbers in each row.") from None


def _from_text(codes: Array, labels: pd.Series, name: str, decimal: str | None, categorical: bool) -> Column:
    absent = labels.str.lower().isin(MISSING_NUMBERS).to_numpy(bool)
    known = labels[~absent]
    if len(known) and known.str.upper().isin(LOGICAL).all():
        truth = np.append((labels.str.upper() == "TRUE").to_numpy(bool), False)
        return logical(truth[codes], np.append(absent, True)[codes])
    if not (categorical and pd.to_numeric(known, errors="coerce").isna().any()):
        read = _numbers(known, name, decimal)
        read = _dates(known, name) if read is None else read
        if read is not None:
            values = np.full(len(labels) + 1, np.nan)
            values[np.flatnonzero(~absent)] = read
            return np.asarray(values[codes])
    words = labels.str.normalize("NFC").tolist()
    filled = text_column(np.where(np.append([not word for word in words], True)[codes], -1, codes), words)
    return filled if looks_numeric(filled) else text_column(codes, words)


def _numbers(labels: pd.Series, name: str, decimal: str | None) -> Array | None:
    """None unless every label is a number. Text among decimal commas is named here, where they are known."""
    labels = labels.str.replace("−", "-")
    if len(labels) and not labels.iloc[:: max(1, len(labels) // _SAMPLE)].str.fullmatch(_NUMBER_LIKE).any():
        return None
    readings = {mark: _read_numbers(labels, mark) for mark in _NUMBERS}
    complete = {mark: values for mark, values in readings.items() if not np.isnan(values).any()}
    if len(complete) == 2 and not np.array_equal(complete["."], complete[","]):
        grouped = labels[labels.str.contains(",")]
        if decimal is None and len(grouped):
            raise DataError(
                f"In '{name}', {grouped.iloc[0]!r} could have a decimal comma or a thousands separator. "
                "Save the column without thousands separators and with decimal points."
            )
        return complete[decimal or "."]
    if complete:
        return next(iter(complete.values()))
    unread = np.isnan(readings[decimal or "."])
    if labels[~unread].str.contains(",").any() and unread.mean() < 0.5:
        raise DataError(f"'{name}' must hold numbers, but it has {labels[unread].iloc[0][:60]!r}.")
    return None


def _read_numbers(labels: pd.Series, mark: str) -> Array:
    valid = labels.str.fullmatch(rf"{_NUMBERS[mark].pattern}|[-+]?[Ii]nf")
    plain = labels.where(valid).str.replace(rf"[^-+\deEIinf{mark}]", "", regex=True).str.replace(",", ".")
    return np.asarray(pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan))


def _dates(labels: pd.Series, name: str) -> Array | None:
    """Days, if most labels are dates. The whole column decides whether the day or the month comes first."""
    sample = labels.iloc[:: max(1, len(labels) // _SAMPLE)]
    if not sample.str.contains(r"\d\d").any():
        return None

    def fits(form: str) -> bool:
        return bool(np.isfinite(_read_dates(sample, form)).mean() > 0.5)

    forms = ["ISO8601"] if fits("ISO8601") else list(filter(fits, _DATE_FORMATS))
    readings = [_read_dates(labels, form) for form in forms]
    complete = [days for days in readings if np.isfinite(days).all()]
    if readings and not complete:
        unread = labels[np.isnan(min(readings, key=lambda days: np.isnan(days).sum()))]
        raise DataError(f"'{name}' holds dates, but {unread.iloc[0][:60]!r} is not a date like the others.")
    for other in complete[1:]:
        if (differ := other != complete[0]).any():
            raise DataError(
                f"In '{name}', {labels[differ].iloc[0]!r} could have the day or the month first. "
                "Save dates as year-month-day."
            )
    return complete[0] if complete else None


def spelling_of(cells: pd.Series, days: Array) -> str | None:
    """The format that reads these dates as ``days``, once each run of ``DATE_GAPS`` is a space."""
    known = np.isfinite(days)
    labels = cells[known].astype("string").str.strip().str.replace(DATE_GAPS, " ", regex=True)

    def reads(form: str, rows: slice) -> bool:
        read = _days(pd.to_datetime(labels.iloc[rows], format=form, errors="coerce"))
        return np.allclose(read, days[known][rows], rtol=0, atol=1e-6)

    forms = (f"{day} {clock}".strip() for day in (*_DATE_FORMATS, "%Y %m") for clock in ("", *_CLOCK_FORMATS))
    return next((form for form in forms if reads(form, slice(1)) and reads(form, slice(None))), None)


def are_dates(cells: pd.Series, column: Column) -> bool:
    """Given what they were converted to."""
    if isinstance(column, Factor) or column.ndim > 1 or not np.isfinite(column).any():
        return False
    first = cells.iloc[int(np.isfinite(column).argmax())]
    text = str(first).translate(_INVISIBLE).strip().replace("−", "-")
    return not (types.is_numeric_dtype(cells) or types.is_timedelta64_dtype(cells) or _is_number(text))


def _is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBERS.values())


def _read_dates(labels: pd.Series, form: str) -> Array:
    if form == "ISO8601":
        dashed = labels.where(labels.str.match(r"\d{4}-\d\d(-|$)")).str.removesuffix(" UTC")
        return _days(pd.to_datetime(dashed, format=form, errors="coerce", utc=True))
    parts = labels.str.split(_CLOCK, n=1, regex=True)
    dates = parts.str[0].str.replace(DATE_GAPS, " ", regex=True)
    return np.asarray(
        _days(pd.to_datetime(dates, format=form, errors="coerce")) + _day_fraction(parts.str[1])
    )


def _day_fraction(clocks: pd.Series) -> Array:
    fraction = np.where(clocks.isna(), 0.0, np.nan)
    for form in _CLOCK_FORMATS:
        fraction = np.fmax(fraction, _days(pd.to_datetime(clocks, format=form, errors="coerce")) % 1)
    return fraction


def _days(times: pd.Series) -> Array:
    microseconds = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((microseconds - np.datetime64(0, "us")) / np.timedelta64(1, "D"))
