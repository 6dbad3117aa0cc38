"""One reported smooth. Its ceiling K and its null space m are worked out from k by mgcv's conventions."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from edf_audit.model.errors import DataError
from edf_audit.model.loaded import TermSummary
from edf_audit.model.spec import Size

Row: TypeAlias = Mapping[str, str]  # cells by their meaning: term, k, k', edf, k-index, p-value, basis

_ROUNDING = 0.051  # how far an edf printed to one decimal can exceed its ceiling
_CALL = re.compile(r"(s|te|ti|t2) ?\((.*)\)")
_NULL_SPACES = {"cc": 1, "cp": 1, "cs": 0, "ts": 0, "re": 0, "fs": 0}  # of one margin, before centring
_BASIS_WORDS = {"random": "re", "cyclic": "cc", "shrink": "ts"}

_K_AS_SET = "k was read as the basis dimension that the authors set, not as the k' that k.check prints."
_K_PRIME = "k' was read as k.check prints it: the most edf that a smooth can have, usually k - 1."
_DEFAULT_BASIS = "Where no basis is given, mgcv's default was assumed."


@dataclass(frozen=True)
class _Shape:
    kind: str
    covariates: int
    bases: tuple[str, ...]  # one a margin

    @property
    def random(self) -> bool:
        return self.bases == ("re",)

    @property
    def centred(self) -> bool:
        return self.bases not in (("re",), ("fs",))

    def columns(self, k: Size) -> int:
        """A cyclic cubic spline loses a column to its joined ends, and centring takes another."""
        margins = [size - (basis == "cc") for size, basis in zip(k, self.bases, strict=False)]
        if self.kind == "ti":
            return math.prod(size - 1 for size in margins)
        return math.prod(margins) - self.centred

    @property
    def null_dim(self) -> int:
        """A thin plate in d dimensions leaves free the polynomials of degree below m, where 2m > d + 1."""
        d = self.covariates if self.kind == "s" else 1
        margins = [_NULL_SPACES.get(basis, math.comb((d + 1) // 2 + d, d)) for basis in self.bases]
        if self.kind == "ti":
            return math.prod(max(size - 1, 0) for size in margins)
        return max(math.prod(margins) - 1, 0)

    def size_for(self, columns: int) -> Size:
        """Equal margins where they give these columns; otherwise only the total is known."""
        equal = ((k,) * len(self.bases) for k in range(2, min(columns, 1000) + 3))
        return next((k for k in equal if self.columns(k) == columns), (columns + self.centred,))


def summarise(row: Row) -> tuple[TermSummary, list[str]]:
    """The smooth, and sentences on what had to be assumed."""
    label = row["term"]
    if not label:
        raise DataError(f"The row with edf {row.get('edf') or 'missing'} has no term. Name every smooth.")
    shape, edf = _shape(row), _number(row, "edf")
    if edf is None:
        raise DataError(f"'{label}' has no edf. Ask the authors for it, or remove the row.")
    k, columns, notes = _dimensions(row, shape, edf)
    if edf > columns + _ROUNDING:
        raise DataError(
            f"'{label}' has an edf of {edf:g}, but its k allows at most {columns}. Check the row. For a "
            "tensor, write the k of each margin, as in 5x5; for a factor smooth, give k'."
        )
    if not row.get("basis"):
        notes.append(f"{label} was taken for a random effect." if shape.random else _DEFAULT_BASIS)
    summary = TermSummary(
        label,
        k,
        columns,
        min(shape.null_dim, columns),
        edf,
        basis=row.get("basis", ""),
        resizable=not shape.random,
        k_index=_number(row, "k-index"),
        k_check_p=_number(row, "p-value"),
    )
    return summary, notes


def _shape(row: Row) -> _Shape:
    call = _CALL.match(row["term"])
    kind, arguments = call.groups() if call else ("s", "")
    covariates = _top_level(arguments)
    margins = len(_sizes(row)) if row.get("k") else 1
    if margins > 1:
        kind, covariates = "ti" if kind == "ti" else "te", margins
    written = re.search(r"""bs *= *["'](\w+)""", arguments)
    named = row.get("basis", "").lower() or (written[1] if written else "")
    bases = [code for word, code in _BASIS_WORDS.items() if word in named] or re.findall(
        r"\b[a-z]{2}\b", named
    )
    if not named and "k-index" in row and not row["k-index"] and (kind, covariates) == ("s", 1):
        bases = ["re"]  # k.check gives no index for a factor
    count = 1 if kind == "s" else covariates
    if len(bases) != count:
        bases = (bases or ["tp"])[:1] * count
    return _Shape(kind, covariates, tuple(bases))


def _top_level(arguments: str) -> int:
    """How many covariates a call names: its arguments without a keyword, whatever is nested in them."""
    depth, parts = 0, [""]
    for char in arguments:
        depth += (char == "(") - (char == ")")
        if depth < 0:
            break
        if depth == 0 and char == ",":
            parts.append("")
        elif depth == 0:
            parts[-1] += char
    return min(max(sum("=" not in part for part in parts), 1), 10)


def _dimensions(row: Row, shape: _Shape, edf: float) -> tuple[Size, int, list[str]]:
    label = row["term"]
    if (printed := _number(row, "k'")) is not None:
        if printed < 1 or printed % 1:
            raise DataError(f"'{label}' has k' = {printed:g}, which is not a positive whole number.")
        return _sizes(row) if row.get("k") else shape.size_for(int(printed)), int(printed), [_K_PRIME]
    if not row.get("k"):
        raise DataError(f"'{label}' has no k. Ask the authors for it, or remove the row.")
    k, notes = _sizes(row), [_K_AS_SET]
    if len(k) < len(shape.bases):
        k = _margins(k[0], len(shape.bases))
        notes.append(f"The one k given for {label} was read as margins of {'x'.join(map(str, k))}.")
    columns = shape.columns(k)
    if columns + _ROUNDING < edf <= math.prod(k) + _ROUNDING:
        columns = math.prod(k)
        notes.append(f"The edf of {label} is above k - 1, so its k was read as k'.")
    if columns < 1:
        raise DataError(f"'{label}' has k = {row['k']}, which is too small for any smooth.")
    return k, columns, notes


def _margins(k: int, count: int) -> Size:
    """One number for a tensor is each margin's k, as in mgcv, unless it is plainly their product."""
    root = round(k ** (1 / count))
    return (root,) * count if k > 10 and root**count == k else (k,) * count


def _sizes(row: Row) -> Size:
    parts = re.split(r"\s*[x×*,;]\s*", row["k"].lower().removeprefix("c").strip("()[] "))
    if not all(re.fullmatch(r"[1-9][0-9]{0,6}(\.0+)?", part) for part in parts) or len(parts) > 10:
        raise DataError(f"'{row['term']}' has k = {row['k']}. Write a whole number or, for a tensor, 5x5.")
    return tuple(int(float(part)) for part in parts)


def _number(row: Row, field: str) -> float | None:
    """Significance stars and the < before a tiny value are decoration."""
    if not (text := row.get(field)):
        return None
    try:
        value = float(text.strip("<*† ").replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e9:
        raise DataError(f"'{row['term']}' has {field} = {text}, which is not a number of zero or more.")
    return value
