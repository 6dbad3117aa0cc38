"""A table from a file, a DataFrame or a mapping, as named columns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edf_audit.formula.columns import as_factor, as_numbers, complete_frame, is_missing
from edf_audit.formula.names import matching_names, suggestion
from edf_audit.model.errors import DataError, FileError
from edf_audit.model.frame import Array, Column, Factor, take_rows
from edf_audit.model.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

_NAMES_SHOWN = 12


class Table:
    """Columns are converted when first asked for, so a fault in an unused one does no harm."""

    def __init__(
        self, cells: pd.DataFrame, name: str, factors: Sequence[str] = (), decimal: str | None = None
    ) -> None:
        self.cells = cells  # as pandas read them
        self.name = name
        self.names = tuple(map(str, cells.columns))
        self._decimal = decimal
        self._factors = {self.find(factor) for factor in factors}
        self._converted: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        return bool(matching_names(name, self.names))

    def find(self, name: str) -> str:
        """The table's own spelling of a column, whatever the letter case and stray spaces."""
        found = matching_names(name, self.names)
        if len(found) == 1:
            return found[0]
        if found:
            raise DataError(
                f"{self.name} has {len(found)} columns that could be '{name}'. Rename all but one."
            )
        shown = ", ".join(self.names[:_NAMES_SHOWN]) + (", ..." if len(self.names) > _NAMES_SHOWN else ".")
        raise DataError(
            f"{self.name} has no column '{name}'.{suggestion(name, self.names) or f' It has {shown}'}"
        )

    def column(self, name: str) -> Column:
        """Numbers (dates are days since 1970) with nan where missing, or a Factor with the code -1."""
        from edf_audit.sources.table.cells import convert

        found = self.find(name)
        if found not in self._converted:
            column = convert(self.cells_of(found), found, self._decimal, categorical=found in self._factors)
            self._converted[found] = as_factor(column) if found in self._factors else column
        return self._converted[found]

    def cells_of(self, name: str) -> pd.Series:
        return self.cells.iloc[:, self.names.index(self.find(name))]

    def holds_dates(self, name: str) -> bool:
        from edf_audit.sources.table.cells import are_dates

        return are_dates(self.cells_of(name), self.column(name))

    def numbers(self, name: str) -> Array:
        """A column that has to be numeric. Text in it is an error that names the row."""
        return as_numbers(self.column(name), name)

    def row_names(self, rows: Array) -> Array:
        """The table's own names of these rows or, where it has none that tell them apart, their numbers."""
        index = self.cells.index
        if index.nlevels > 1 or index.hasnans or not index.is_unique:
            return rows + 1
        return np.asarray(index[rows] if index.dtype.kind in "iu" else index[rows].astype(str).tolist())

    def frame(self, names: Sequence[str]) -> tuple[dict[str, Column], Array]:
        """The complete rows of these columns under the caller's spelling, and the indices of those rows."""
        return complete_frame({name: self.column(name) for name in names})

    def design_columns(self, options: ReadOptions, rows: Array) -> dict[str, Column]:
        """The time, group and space columns at the rows that a model uses. They never cost it a row."""
        columns = {name: self.column(name) for name in (options.group, options.time) if name}
        if options.time and not (isinstance(time := columns[options.time], Factor) and time.ordered):
            columns[options.time] = self.numbers(options.time)
        columns |= {name: self.numbers(name) for name in options.space}
        return {name: _at_rows(name, column, rows) for name, column in columns.items()}


def read_table(source: Any, factors: Sequence[str] = (), name: str = "The table") -> Table:
    """``source`` is a file's path or content, a DataFrame, a mapping of columns or a Table.

    The columns named in ``factors`` are categorical even if they hold numbers.
    """
    if isinstance(source, Table):
        return Table(source.cells, source.name, factors, source._decimal)
    if isinstance(source, str | os.PathLike | bytes):
        from edf_audit.sources.table.files import read_cells

        name, content = (name, source) if isinstance(source, bytes) else (Path(source).name, _content(source))
        cells, decimal = read_cells(content, name)
        table = Table(cells, name, factors, decimal)
    else:
        table = Table(_as_data_frame(source), name, factors)
    if not len(table):
        raise DataError(f"{table.name} has no rows.")
    return table


def _content(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(os.path.expanduser(path)).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None


def _as_data_frame(source: Any) -> pd.DataFrame:
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, Mapping | np.ndarray):
        raise DataError(
            f"The data must be a path, a pandas DataFrame or a mapping of columns, "
            f"not {type(source).__name__}."
        )
    try:
        if isinstance(source, np.ndarray):
            return pd.DataFrame(source)
        return pd.DataFrame({name: _one_cell_a_row(column) for name, column in source.items()})
    except (ValueError, TypeError) as error:
        raise DataError(f"The data are not a table of equally long columns: {error}") from None


def _one_cell_a_row(column: Any) -> Any:
    return (
        list(column)
        if isinstance(column, np.ndarray) and column.ndim == 2 and column.shape[1] > 1
        else column
    )


def _at_rows(name: str, column: Column, rows: Array) -> Column:
    missing = rows[is_missing(column)[rows]]
    if missing.size:
        raise DataError(
            f"'{name}' is missing in data row {missing[0] + 1}, which the model uses. Fill it in."
        )
    return complete_frame(take_rows({name: column}, rows))[0][name]
