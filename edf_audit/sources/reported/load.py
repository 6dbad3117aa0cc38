"""What a manuscript says of its smooths: a table, or what mgcv, gratia, broom or pyGAM printed."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from edf_audit.model.errors import DataError, FileError
from edf_audit.model.loaded import LoadedModel, ModelSummary
from edf_audit.model.spec import Size
from edf_audit.sources.naming import numbered
from edf_audit.sources.reported import pygam
from edf_audit.sources.reported.documents import MAX_BYTES, frame_text, text_of, without_markup
from edf_audit.sources.reported.labels import as_written
from edf_audit.sources.reported.tables import SMOOTH, Row, Table, find_tables, lines_of
from edf_audit.sources.reported.terms import (
    DEFAULT_K,
    ROUNDING,
    GivenK,
    Reported,
    number,
    recognise,
    summarise,
)
from edf_audit.sources.table.read import read_table

_NOT_A_SMOOTH = re.compile(r"\(?(total|sum|intercept|residual)\b", re.IGNORECASE)
_HOW_TO_GIVE_K = 'Take it from the methods section or ask the authors, and give it as --k 20 or --k "{}=20".'
_SHOWN = 8


def read_reported(source: Any, k: GivenK | None = None) -> list[LoadedModel]:
    """``source`` is a path, pasted text or bytes, or a table in memory. ``k`` fills in what it leaves out."""
    name, text = _read(source)
    if not text.strip():
        raise DataError(f"{name} is empty.")
    lines = lines_of(text)
    tables = _joined(find_tables(lines))
    given = {
        _key(label): (size,) if isinstance(size, int) else tuple(size) for label, size in (k or {}).items()
    }
    models = [model for table in tables for model in _models(table, given)]
    models += [
        LoadedModel("", "reported", summary, notes=(pygam.NOTE,)) for summary in pygam.summaries(lines)
    ]
    if not models:
        raise DataError(
            f"{name} has no table of smooths with their edf. Give the output of summary() or k.check(), "
            "or a table with the columns term, k and edf."
        )
    known = {key for table in tables for row in table.rows for key in _keys(row.get("term", ""))}
    if unknown := [label for label in k or {} if label and _key(label) not in known]:
        raise DataError(f"A k was given for '{unknown[0]}', but {name} has no such smooth that needs one.")
    if len(models) == 1:
        return [replace(models[0], name=name)]
    names = numbered(model.name or str(place) for place, model in enumerate(models, 1))
    return [replace(model, name=f"{name}, model {own}") for model, own in zip(models, names, strict=True)]


def _read(source: Any) -> tuple[str, str]:
    if isinstance(source, str) and "\n" in source:
        return "pasted text", without_markup(source, "pasted text")
    if isinstance(source, bytes):
        return "pasted text", text_of(source, "pasted text")
    if not isinstance(source, str | os.PathLike):
        return "table", frame_text(read_table(source).cells)
    path = Path(os.path.expanduser(source))
    try:
        with path.open("rb") as file:
            return path.name, text_of(file.read(MAX_BYTES + 1), path.name)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _key(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _keys(label: str) -> tuple[str, ...]:
    """A k for s(x) serves each of its by levels."""
    return _key(label), _key(label).partition("):")[0] + ")"


def _joined(tables: Sequence[Table]) -> list[Table]:
    """The summary() and the k.check() of one model make one table."""
    joined: list[Table] = []
    for table in tables:
        if "term" not in table.fields:
            raise DataError("The table needs a column called term, which names each smooth.")
        if not joined or not _same_model(joined[-1], table):
            joined.append(table)
            continue
        summary, check = sorted((joined.pop(), table), key=lambda one: "k'" in one.fields)
        rows = [
            own | other | {"edf": own["edf"]} for own, other in zip(summary.rows, check.rows, strict=True)
        ]
        formula, method = summary.formula or check.formula, summary.method or check.method
        joined.append(Table(summary.fields | check.fields, rows, formula, method))
    return joined


def _same_model(first: Table, second: Table) -> bool:
    if ("k'" in first.fields) == ("k'" in second.fields) or len(first.rows) != len(second.rows):
        return False
    return all(
        one["term"] == other["term"]
        and abs((number(one, "edf") or 0) - (number(other, "edf") or 0)) < ROUNDING
        for one, other in zip(first.rows, second.rows, strict=True)
    )


def _models(table: Table, given: dict[str, Size]) -> Iterator[LoadedModel]:
    """A table that names a model only on its first row means it for the rows below."""
    groups: dict[str, list[Row]] = defaultdict(list)
    spellings: dict[str, str] = {}
    skipped, model = [], ""
    labelled = table.labelled
    for row in table.rows:
        if row.get("model"):
            model = spellings.setdefault(_key(row["model"]), row["model"])
        if _is_smooth(row, labelled):
            groups[model].append(row)
        elif row["term"] and row["edf"]:
            skipped.append(row["term"])
    notes = [f"Rows that are not smooths were left out: {_listing(skipped)}."] if skipped else []
    if table.hidden:
        notes.append(f"R left {table.hidden} more rows unprinted, and those smooths were not checked.")
    smooths = {model: _recognise(rows, table) for model, rows in groups.items()}
    if "k'" not in table.fields and (why := _why_k_is_the_ceiling(table, chain(*smooths.values()))):
        notes.insert(0, f"The column k was read as k' in every row, because {why}.")
        groups = {model: list(map(_as_ceiling, rows)) for model, rows in groups.items()}
        smooths = {model: _recognise(rows, table) for model, rows in groups.items()}
    for model, own in smooths.items():
        method = next((smooth.row["method"] for smooth in own if smooth.row.get("method")), table.method)
        yield _model(model, own, given, method or None, notes)


def _recognise(rows: Sequence[Row], table: Table) -> list[Reported]:
    return recognise(rows, as_written([row["term"] for row in rows], table.formula))


def _is_smooth(row: Row, labelled: bool) -> bool:
    """Where smooths are ``labelled`` as s(x), any other row without a k is a coefficient or a statistic."""
    if "parametric" in row.get("basis", "").lower():
        return False
    if any(row.get(name, "")[:1].isdigit() for name in ("k", "k'")):
        return True
    if SMOOTH.match(row["term"]):
        return any(row.get(name) for name in ("k", "k'", "edf"))
    figure = re.match(r"[-+−<.,\d]", row["edf"]) and not _NOT_A_SMOOTH.match(row["term"])
    return bool(figure) and not labelled


def _why_k_is_the_ceiling(table: Table, smooths: Iterable[Reported]) -> str | None:
    if {"k", "basis", "statistic"} <= table.fields and any(
        re.search(r"TPRS|CRS|^parametric$|^Tensor product|^Factor smooth", row["basis"]) for row in table.rows
    ):
        return "that is what gratia's overview() prints"
    for smooth in smooths:
        if smooth.shows_k_prime:
            return f"{smooth.label} has more degrees of freedom than a k of {smooth.row['k']} would allow"
    return None


def _as_ceiling(row: Row) -> Row:
    """Margins such as 5x5 can only be as the authors set them."""
    return row | {"k'": row["k"], "k": ""} if re.fullmatch(r"\d+([.,]0*)?", row["k"]) else row


def _model(
    name: str, smooths: Sequence[Reported], given: dict[str, Size], method: str | None, notes: Sequence[str]
) -> LoadedModel:
    terms, unknown = [], []
    assumed: dict[str, list[str]] = defaultdict(list)
    for smooth, label in zip(smooths, numbered(smooth.label for smooth in smooths), strict=True):
        if found := summarise(smooth, _given_k(smooth, given)):
            terms.append(replace(found[0], label=label))
            for sentence in found[1]:
                size = f" (k = {'x'.join(map(str, found[0].k))})" if sentence in DEFAULT_K else ""
                assumed[sentence].append(label + size)
        elif "k" in smooth.row or "k'" in smooth.row:
            raise DataError(f"'{label}' has no k. {_HOW_TO_GIVE_K.format(label)}")
        else:
            unknown.append(label)
    if unknown and not any(term.resizable for term in terms):
        raise DataError(f"No k is reported for {_listing(unknown)}. {_HOW_TO_GIVE_K.format(unknown[0])}")
    sentences = [f"{sentence} {_listing(labels)}." for sentence, labels in assumed.items()]
    if unknown:
        advice = _HOW_TO_GIVE_K.format(unknown[0])
        sentences.insert(
            0,
            f"Not checked, because k is not known: {_listing(unknown)}. A random effect needs none. {advice}",
        )
    tuned = True if method and re.search("ML|GCV|UBRE|NCV|GACV", method.upper()) else None
    summary = ModelSummary(tuple(terms), method=method, tuned=tuned)
    return LoadedModel(name, "reported", summary, notes=(*notes, *sentences))


def _given_k(smooth: Reported, given: dict[str, Size]) -> Size | None:
    """The k for all smooths is not that of one with more edf than it allows, such as a random effect."""
    named = next((given[key] for key in _keys(smooth.label) if key in given), None)
    if named or "" not in given:
        return named
    margins = given[""] * len(smooth.shape.bases) if len(given[""]) == 1 else given[""]
    fits = smooth.shape.per_level or smooth.least_columns <= math.prod(margins)
    return given[""] if fits and len(margins) == len(smooth.shape.bases) else None


def _listing(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - _SHOWN} more" if len(labels) > _SHOWN else ""
    return ", ".join(labels[:_SHOWN]) + more
