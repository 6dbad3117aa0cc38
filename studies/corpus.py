"""Published analyses: the manifest that lists them, and each one as a model with its data.

A manifest is a folder's ``analyses.json``. An entry's data are its ``frame``, a table beside the manifest, or
else are rebuilt by the recipe in its ``data``: see studies.recipes.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from edf_audit import EdfAuditError
from edf_audit.api.internals import Model
from studies.models import bind
from studies.recipes import model_rows, rebuilt

PACKAGED = Path(__file__).parent
SAMPLES = {name: PACKAGED / "real_data" / name for name in ("scoring", "tuning")}  # see studies.held_out
_OPTIONS = ("family", "method", "factors", "weights", "knots", "select", "gamma", "scale", "rho", "ar_start")
_KINDS: tuple[tuple[str, Any, tuple[str, ...]], ...] = (
    ("text", str, ("frame", "dataset", "field", "citation", "null_formula", "family", "method", "weights")),
    ("a list", list, ("factors", "rivals", "parametric_rivals")),
    ("a number", int | float, ("gamma", "scale", "rho")),
    ("an object", dict, ("data", "knots")),
    ("true or false", bool, ("select",)),
)


@dataclass(frozen=True, eq=False)
class Analysis:
    id: str
    formula: str
    folder: Path
    options: Mapping[str, Any]  # for ReadOptions
    frame: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)  # a recipe, if it has no frame
    problem: str | None = None  # why its data could not be had
    held_out: Mapping[str, Sequence[str]] = field(default_factory=dict)  # see studies.held_out
    dataset: str = ""  # analyses of one data set are resampled together
    citation: str = ""
    source: Mapping[str, str] | str = ""
    null_formula: str | None = None
    rivals: Sequence[str] = ()  # the ids of analyses that the source compares with this one by AIC
    parametric_rivals: Sequence[str] = ()  # formulas with no smooth that it compares
    field: str = "other"

    def table(self) -> Path | pd.DataFrame:
        if self.problem:
            raise EdfAuditError(self.problem)
        if self.frame:
            return self.folder / self.frame
        return model_rows(rebuilt(self.data), self.formula, self.options)

    def model(self, formula: str | None = None) -> Model:
        """The analysis, or another formula with the same data and options."""
        return bind(formula or self.formula, self.table(), **self.options)


def read_manifest(folder: Path | str = PACKAGED) -> list[Analysis]:
    path = Path(folder) / "analyses.json"
    try:
        entries = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise EdfAuditError(f"{path} cannot be read: {error}") from None
    if not isinstance(entries, list):
        raise EdfAuditError(f"{path} must hold a list of analyses")
    analyses: dict[str, Analysis] = {}
    for number, entry in enumerate(entries, start=1):
        _check(entry, f"{path}: entry {number}")
        if entry["id"] in analyses:
            raise EdfAuditError(f"{path}: the id '{entry['id']}' is used twice")
        analyses[entry["id"]] = _analysis(entry, path.parent)
    return list(analyses.values())


def gather(folders: Sequence[Path]) -> list[Analysis]:
    """The analyses of several manifests. Of two with the same id, the later one is kept."""
    return list({each.id: each for folder in folders for each in read_manifest(folder)}.values())


def _check(entry: Any, place: str) -> None:
    if not isinstance(entry, dict) or not all(isinstance(entry.get(key), str) for key in ("id", "formula")):
        raise EdfAuditError(f"{place} needs an 'id' and a 'formula', as text")
    for words, kind, keys in _KINDS:
        for key in keys:
            if entry.get(key) is not None and not isinstance(entry[key], kind):
                raise EdfAuditError(f"{place}: '{key}' must be {words}")


def _analysis(entry: Mapping[str, Any], folder: Path) -> Analysis:
    given = {"dataset": entry["id"]} | {key: value for key, value in entry.items() if value is not None}
    known: dict[str, Any] = {each.name: given[each.name] for each in fields(Analysis) if each.name in given}
    options = {key: given[key] for key in _OPTIONS if key in given}
    known |= {"folder": folder, "options": options}
    return Analysis(**known)
