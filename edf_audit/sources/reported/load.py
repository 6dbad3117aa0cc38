"""What a manuscript says of its smooths: a table of term, k and edf, or what gam.check prints."""

from __future__ import annotations

import math
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edf_audit.model.errors import DataError, FileError
from edf_audit.model.frame import Column, Factor
from edf_audit.model.loaded import LoadedModel, ModelSummary
from edf_audit.sources.reported.terms import Row, summarise
from edf_audit.sources.table.read import Table, read_table

MAX_BYTES = 5_000_000

_HEADINGS = {
    "term": "term terms smooth smooths smoothterm smoothterms smoother label variable predictor covariate",
    "k": "k basisdimension basisdimensionk basissize basissizek knots maxk",
    "k'": "k' kprime maxedf columns",
    "edf": "edf edof effectivedf estimateddf effectivedegreesoffreedom effectivedegreesoffreedomedf",
    "k-index": "kindex",
    "p-value": "p pvalue kcheckp",
    "basis": "basis bs basistype",
    "method": "method criterion",
    "model": "model",
}
_MEANINGS = {spelling: field for field, spellings in _HEADINGS.items() for spelling in spellings.split()}
_PRINTED = ("k'", "edf", "k-index", "p-value")
_PRIMES = str.maketrans("’′‘`´", "'''''")
_QUOTING = re.compile(r"^\s*(##|#>|#)?")  # knitr and reprex mark each line of output
_STARS = re.compile(r"\s(\*+|\.)$")
_VALUE = re.compile(r"<?[-+]?[\d.,]+(e[-+]?\d+)?|NA|NaN")
_NOT_A_SMOOTH = re.compile(r"\(?(total|sum|intercept|residual)", re.IGNORECASE)
_ABSENT = ("", "na", "n/a", "nan")


def read_reported(source: Any) -> list[LoadedModel]:
    """``source`` is a path, pasted text or bytes, or a table in memory."""
    if isinstance(source, str) and "\n" in source:
        source = source.encode()
    if isinstance(source, bytes):
        return _read_content("pasted text", source)
    if not isinstance(source, str | os.PathLike):
        return _models("table", _table_rows(source))
    path = Path(os.path.expanduser(source))
    try:
        with path.open("rb") as file:
            return _read_content(path.name, file.read(MAX_BYTES + 1))
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _read_content(name: str, content: bytes) -> list[LoadedModel]:
    """The table reader needs a file, and a pipe can be read only once, so it is given a copy."""
    if len(content) > MAX_BYTES:
        raise FileError(f"{name} is over {MAX_BYTES // 10**6} MB, too large for a table of smooths.")
    text = content.decode("utf-8-sig", "replace")
    if rows := _printed_rows(text):
        return _models(name, rows)
    if re.search(r"Approximate significance|^\W{0,3} +edf +Ref\.df", text, re.MULTILINE):
        raise DataError(
            f"{name} is the output of summary(), which does not give k. Ask the authors for the output of "
            "k.check(), or make a table with the columns term, k and edf."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content)
        return _models(name, _table_rows(Path(folder, name)))


def _printed_rows(text: str) -> list[Row]:
    """Each heading that starts with k' starts a model. R wraps a wide table, which gives later headings."""
    models: list[dict[str, dict[str, str]]] = []
    headings: list[str] = []
    method = ""
    common: dict[str, str] = {}
    for raw in text.splitlines():
        line = _STARS.sub("", _QUOTING.sub("", raw).strip()).rstrip()
        words = line.translate(_PRIMES).split()
        if line.startswith("Method: ") and len(words) > 1:
            method = words[1]
        elif words and set(words) <= set(_PRINTED) and (models or words[0] == "k'"):
            headings = words
            if words[0] == "k'":
                models.append({})
                common, method = {"model": str(len(models)), "method": method}, ""
        elif headings and line:
            label, *cells = line.replace("< ", "<").rsplit(None, len(headings))
            if len(cells) == len(headings) and all(map(_VALUE.fullmatch, cells)):
                models[-1].setdefault(label, {"term": label, **common}).update(
                    zip(headings, cells, strict=True)
                )
            elif re.match(r"(s|te|ti|t2)\(", label):
                raise DataError(f"The line '{line[:80]}' should have values for {', '.join(headings)}.")
            else:
                headings = []
    return [row for model in models for row in model.values()]


def _table_rows(source: Any) -> list[Row]:
    table = read_table(source)
    names: dict[str, str] = {}
    for name in table.names:
        key = re.sub(r"[^a-z']", "", name.translate(_PRIMES).lower())
        if key in _MEANINGS and names.setdefault(_MEANINGS[key], name) != name and _MEANINGS[key] in _PRINTED:
            raise DataError(f"{table.name} has both '{names[_MEANINGS[key]]}' and '{name}'. Keep only one.")
    if "edf" not in names or not names.keys() & {"k", "k'"}:
        raise DataError(
            f"{table.name} needs the columns term, k (or k') and edf, but it has "
            f"{', '.join(table.names[:12])}. If the manuscript gives no k, ask the authors for it."
        )
    if "k-index" not in names:  # then p is the test of the smooth itself
        names.pop("p-value", None)
    columns = {field: _as_text(table.column(name)) for field, name in names.items()}
    if "term" not in columns:
        columns["term"] = _labels(table, [name for name in table.names if name not in names.values()])
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _labels(table: Table, unused: Sequence[str]) -> list[str]:
    """The row names, which is how write.csv saves k.check's table, or else the first other column."""
    if all(isinstance(label, str) for label in table.cells.index):
        return list(table.cells.index)
    if not unused:
        raise DataError(f"{table.name} needs a column called term, which names each smooth.")
    return _as_text(table.column(unused[0]))


def _as_text(column: Column) -> list[str]:
    if isinstance(column, Factor):
        return [column.levels[code] if code >= 0 else "" for code in column.codes]
    return ["" if math.isnan(value) else f"{value:.15g}" for value in column]


def _models(name: str, rows: Sequence[Row]) -> list[LoadedModel]:
    """A table that names a model only on its first row means it for the rows below."""
    groups: dict[str, list[Row]] = defaultdict(list)
    skipped, model = [], ""
    for cells in rows:
        row = {field: "" if _is_blank(text) else text for field, text in cells.items()}
        model = row.get("model") or model
        if row.get("k") or row.get("k'") or (row["edf"] and not _NOT_A_SMOOTH.match(row["term"])):
            groups[model].append(row)
        elif row["term"]:
            skipped.append(row["term"])
    if not groups:
        raise DataError(f"{name} has no row with a k and an edf.")
    notes = [f"Rows that are not smooths were left out: {', '.join(skipped)}."] if skipped else []
    return [
        _model(f"{name}, model {model}" if len(groups) > 1 else name, own, notes)
        for model, own in groups.items()
    ]


def _is_blank(text: str) -> bool:
    """Dashes stand for an empty cell, and Markdown has rules and fences."""
    return text.strip("-–—:` ").lower() in _ABSENT


def _model(name: str, rows: Sequence[Mapping[str, str]], notes: Sequence[str]) -> LoadedModel:
    terms, assumptions = zip(*map(summarise, rows), strict=True)
    method = next((row["method"] for row in rows if row.get("method")), None)
    tuned = True if method and re.search("ML|GCV|UBRE|NCV|GACV", method.upper()) else None
    return LoadedModel(
        name,
        "reported",
        ModelSummary(terms, method=method, tuned=tuned),
        notes=(*dict.fromkeys(text for own in assumptions for text in own), *notes),
    )
