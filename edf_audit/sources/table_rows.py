"""The rows of the user's table that a model was fitted to, and what the table holds beside the model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edf_audit.formula.columns import as_factor, is_missing, without_unused_levels
from edf_audit.formula.names import matching_names
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Column, Factor, Frame, row_count, take_rows
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table

MAX_OTHER_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class TableRows:
    table: Table
    rows: Array

    def beside(self, model: LoadedModel, used: Iterable[str]) -> LoadedModel:
        """The model with the table's row numbers, and the columns that are not in its frame or ``used``."""
        names = {*used, *(model.frame or ())}
        taken = {found for name in names for found in matching_names(name, self.table.names)}
        others: dict[str, Column] = {}
        for name in [name for name in self.table.names if name not in taken][:MAX_OTHER_COLUMNS]:
            with suppress(DataError):
                column = take_rows({name: self.table.column(name)}, self.rows)[name]
                if isinstance(column, Factor) and not is_missing(column).any():
                    others[name] = without_unused_levels(column)
                elif not isinstance(column, Factor) and column.ndim == 1 and np.isfinite(column).all():
                    others[name] = column
        row_names = self.table.row_names(self.rows) if model.row_names is None else model.row_names
        dates = frozenset(filter(self.table.holds_dates, others))
        return replace(model, other_columns=others, dates=dates, row_names=row_names)


def design_names(options: ReadOptions) -> list[str]:
    return [name for name in (options.time, options.group, *options.space) if name]


def is_blank(column: Column) -> Array:
    """Missing, or empty text, which readr reads as missing and read.csv as a level."""
    empty = isinstance(column, Factor) and "" in column.levels and column.codes == column.levels.index("")
    return np.asarray(is_missing(column) | empty)


def matching_rows(table: Table, frame: Frame, row_names: Array | None = None) -> TableRows:
    """The table's rows that are the frame's: all of them, those with its row names, or the complete ones."""
    shared = {name: column for name, column in frame.items() if table.has(name)}
    if not shared and len(table) != row_count(frame):
        raise DataError(
            f"{table.name} has none of the model's columns, and not its {row_count(frame):,} rows."
        )
    given = {name: table.column(name) for name in shared}
    for rows in _likely_rows(table, given, row_names):
        if len(rows) == row_count(frame) and (rows >= 0).all():
            chosen = take_rows(given, rows)
            if all(_agree(shared[name], chosen[name]) for name in shared):
                return TableRows(table, rows)
    raise DataError(
        f"The rows of {table.name} are not the {row_count(frame):,} rows that the model was fitted to, "
        "in their order."
    )


def _likely_rows(table: Table, columns: Frame, row_names: Array | None) -> Iterator[Array]:
    everything = np.arange(len(table))
    yield everything
    if row_names is not None:
        position = {str(name): row for row, name in enumerate(table.row_names(everything).tolist())}
        yield np.array([position.get(str(name), -1) for name in row_names.tolist()], dtype=np.intp)
        if row_names.dtype.kind == "i" and row_names.max() <= len(table):  # a table that counts from 0
            yield row_names - 1
    for lacks in (is_missing, is_blank):
        yield everything[~np.logical_or.reduce([everything < 0, *map(lacks, columns.values())])]


def _agree(own: Column, given: Column) -> bool:
    """A column that was rescaled or relabelled before the fit still has one value for each of the table's."""
    if isinstance(own, Factor) or isinstance(given, Factor):
        own, given = as_factor(own), as_factor(given)
        pairs = np.unique(np.column_stack([own.codes, given.codes]), axis=0)
        return len(pairs) == max(len(np.unique(own.codes)), len(np.unique(given.codes)))
    return own.ndim > 1 or bool((np.diff(own[np.lexsort((own, given))]) >= -1e-9 * np.ptp(own)).all())
