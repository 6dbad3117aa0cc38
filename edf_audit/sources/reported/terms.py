"""The smooths of one reported model, with sentences on what had to be assumed."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from edf_audit.bases.registry import BASES
from edf_audit.model.errors import DataError
from edf_audit.model.loaded import TermSummary
from edf_audit.model.spec import Size
from edf_audit.sources.reported.labels import Written, read_label
from edf_audit.sources.reported.shape import Shape
from edf_audit.sources.reported.tables import Row

GivenK: TypeAlias = Mapping[str, int | Sequence[int]]  # by label; "" is for every smooth that has no other

ROUNDING = 0.051  # how far an edf printed to one decimal can exceed its ceiling
_DECORATION = re.compile(r"\\[()]|\^.*|[<*†‡ᵃᵇᶜ¹²³\s]|(?<=\d)[a-d]$")
_SIGNS = str.maketrans(",·−", "..-")
# gratia's names and those of manuscripts. The first that fits counts.
_BASIS_WORDS = {
    "random": "re",
    "constr": "sz",
    "factor": "fs",
    "cyclic p": "cp",
    "cyclic": "cc",
    "shrink": "ts",
    "markov": "mrf",
}

# Each is followed by the smooths that it holds for.
_K_AS_SET = "k was read as the basis dimension that the authors set, not as the k' that k.check prints, for"
_K_PRIME = "k' was read as the most edf that a smooth can have, usually k - 1, for"
_FROM_FORMULA = "k was read from the formula for"
_FORMULA_DEFAULT = "The formula sets no k, so mgcv's default was assumed for"
_SUPPLIED = "The k that you gave was used for"
_GUESSED = (
    "No k is reported. Check the methods section: the ratios hold only if the authors left k at mgcv's "
    "default, which was assumed for"
)
DEFAULT_K = (_FORMULA_DEFAULT, _GUESSED)
_DEFAULT_BASIS = "No basis is given, so mgcv's default was assumed for"
_RANDOM = "k.check gives no index for a factor, so a random effect was assumed for"
_FACTOR_SMOOTH = 'A factor smooth (bs="fs") was assumed, rather than a surface, for'
_ALL_LEVELS = "The number of levels is not given, so k counts all levels together for"
_LEVELS = "The number of levels was estimated from Ref.df, so the ratio is approximate for"
_MARGINS = "One k was read as that of each margin or, if it is a power above 10, as their product, for"
_UNCENTRED = "The edf is above k - 1, so k was read as k' for"


@dataclass(frozen=True)
class Reported:
    """One row, and what is known of its kind of smooth."""

    row: Row
    shape: Shape
    written: Written | None
    notes: tuple[str, ...]

    @property
    def label(self) -> str:
        return self.row["term"]

    @property
    def edf(self) -> float:
        if (edf := number(self.row, "edf")) is None:
            raise DataError(f"'{self.label}' has no edf. Ask the authors for it, or remove the row.")
        return edf

    @property
    def least_columns(self) -> int:
        """Neither edf nor Ref.df can exceed the number of columns."""
        return max(math.ceil(max(self.edf, number(self.row, "Ref.df") or 0) - ROUNDING), 1)

    @property
    def shows_k_prime(self) -> bool:
        """Whether its k must be the ceiling. A numeric by has one column more, so that shows nothing."""
        if not self.row.get("k") or not self.shape.centred or read_label(self.label).by:
            return False
        k = sizes(self.row)
        return len(k) == len(self.shape.bases) == 1 and self.shape.columns(k) < self.least_columns <= k[0]


def recognise(rows: Sequence[Row], written: Sequence[Written | None]) -> list[Reported]:
    by_covariates = {read_label(row["term"]).covariates: row for row in rows}
    smooths = []
    for row, call in zip(rows, written, strict=True):
        if not row["term"]:
            raise DataError(f"The row with edf {row.get('edf') or 'missing'} has no term. Name every smooth.")
        if call and not row.get("basis"):
            smooths.append(Reported(row, call.shape, call, ()))
        else:
            shape, notes = _shape(row, by_covariates)
            smooths.append(Reported(row, shape, call, notes))
    return smooths


def summarise(smooth: Reported, given: Size | None) -> tuple[TermSummary, list[str]] | None:
    """None if nothing gives its k."""
    if not (found := _dimensions(smooth, given)):
        return None
    k, columns, notes = found
    if smooth.edf > columns + ROUNDING:
        raise DataError(
            f"'{smooth.label}' has an edf of {smooth.edf:g}, but its k allows at most {columns}. Check the "
            "row. For a tensor, write the k of each margin, as in 5x5; for a factor smooth, give k'."
        )
    shape, row = smooth.shape, smooth.row
    summary = TermSummary(
        smooth.label,
        k,
        columns,
        shape.null_dim(k, columns),
        smooth.edf,
        basis=_basis(smooth),
        resizable=not shape.random,
        k_index=number(row, "k-index"),
        k_check_p=number(row, "p-value") if "k-index" in row else None,  # else it is the smooth's own test
        k_assumed=_GUESSED in notes,
    )
    return summary, [*notes, *smooth.notes]


def _basis(smooth: Reported) -> str:
    known = smooth.written or smooth.shape.random or smooth.shape.per_level
    return " x ".join(smooth.shape.bases) if known else smooth.row.get("basis", "")


def _shape(row: Row, others: Mapping[tuple[str, ...], Row]) -> tuple[Shape, tuple[str, ...]]:
    label = read_label(row["term"])
    kind, count = label.kind, len(label.covariates)
    if row.get("k") and len(sizes(row)) > 1:
        kind, count = "ti" if kind == "ti" else "te", len(sizes(row))
    named = row.get("basis", "").lower()
    notes: tuple[str, ...] = ()
    bases = [code for word, code in _BASIS_WORDS.items() if word in named][:1] or [
        word for word in re.findall(r"[a-z]+", named) if word in BASES
    ]
    if not named:
        bases, note = ["tp"], _DEFAULT_BASIS
        if _has_no_index(row) and (kind == "s" or count == 1):
            bases, note = ["re"], _RANDOM
        elif kind == "s" and count == 2 and _is_factor_smooth(row, others):
            bases, note = ["fs"], _FACTOR_SMOOTH
        notes = (note,)
    if kind == "s":
        return Shape(kind, (*bases, "tp")[:1], (1 if bases in (["fs"], ["sz"]) else count,)), notes
    return Shape(
        kind, tuple(bases if len(bases) == count else (*bases, "tp")[:1] * count), (1,) * count
    ), notes


def _has_no_index(row: Row | None) -> bool:
    return row is not None and row.get("k-index") == "" and bool(row.get("k'"))


def _is_factor_smooth(row: Row, others: Mapping[tuple[str, ...], Row]) -> bool:
    """Its factor is also a random effect, or its k' is not one below a round k, as a surface's is."""
    label, printed = read_label(row["term"]), number(row, "k'")
    if printed is None or _has_no_index(others.get(label.covariates[1:])):
        return printed is not None
    if label.by:  # a surface with a numeric by has all k columns
        return label.covariates[:1] in others and printed % 5 != 4
    return printed % 5 != 4


def _dimensions(smooth: Reported, given: Size | None) -> tuple[Size, int, list[str]] | None:
    """k, the ceiling and notes. The table's own figures come first, then the formula's, then the user's."""
    row, shape, written = smooth.row, smooth.shape, smooth.written
    stated = sizes(row) if row.get("k") else written and written.k
    if (printed := number(row, "k'")) is not None:
        if printed < 1 or printed % 1:
            raise DataError(f"'{smooth.label}' has k' = {printed:g}, which is not a positive whole number.")
        if stated and (row.get("k") or shape.per_level or shape.columns(stated) >= printed):
            return stated, int(printed), [_K_PRIME]
        return shape.size_for(int(printed)), int(printed), [_K_PRIME, *[_ALL_LEVELS] * shape.per_level]
    if shape.random:
        columns = max(math.prod(stated or ()), smooth.least_columns)
        return (columns,), columns, []
    if stated:
        note = (
            _K_AS_SET if row.get("k") else _FORMULA_DEFAULT if written and written.default else _FROM_FORMULA
        )
        return _from_k(smooth, stated, note)
    if given:
        return _from_k(smooth, given, _SUPPLIED)
    default = shape.default_k
    from_mgcv = row.get("Ref.df") and "k" not in row and (not written or written.default)
    if from_mgcv and default and smooth.least_columns <= shape.columns(default):
        return _from_k(smooth, default, _GUESSED)
    return None


def _from_k(smooth: Reported, k: Size, note: str) -> tuple[Size, int, list[str]]:
    shape, notes = smooth.shape, [note]
    if len(k) == 1 < len(shape.bases):
        root = round(k[0] ** (1 / len(shape.bases)))
        k = (root if k[0] > 10 and root ** len(shape.bases) == k[0] else k[0],) * len(shape.bases)
        notes.append(_MARGINS)
    columns = shape.columns(k)
    if columns < 1:
        raise DataError(f"'{smooth.label}' has k = {k[0]}, which is too small for any smooth.")
    if shape.per_level and smooth.row.get("Ref.df"):
        return k, columns * math.ceil(smooth.least_columns / columns), [*notes, _LEVELS]
    if columns + ROUNDING < smooth.edf <= math.prod(k) + ROUNDING:
        return k, math.prod(k), [*notes, _UNCENTRED]
    return k, columns, notes


def sizes(row: Row) -> Size:
    parts = re.split(r"\s*[x×*,;]\s*", re.sub(r"^c|^k *= *|[.,]0*$", "", row["k"].lower()).strip("()[] "))
    if not all(re.fullmatch(r"[1-9][0-9]{0,6}", part) for part in parts) or len(parts) > 10:
        raise DataError(f"'{row['term']}' has k = {row['k']}. Write a whole number or, for a tensor, 5x5.")
    return tuple(map(int, parts))


def number(row: Row, field: str) -> float | None:
    """Significance stars, footnote marks and the < before a tiny value are decoration."""
    if not (text := row.get(field)):
        return None
    try:
        value = float(_DECORATION.sub("", text).translate(_SIGNS))
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e9:
        raise DataError(f"'{row['term']}' has {field} = {text}, which is not a number of zero or more.")
    return value
