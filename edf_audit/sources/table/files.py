"""The cells of a delimited, Excel or Parquet file, under their column names."""

from __future__ import annotations

import io
import itertools
import warnings
from pathlib import Path

import pandas as pd

from edf_audit.model.errors import FileError
from edf_audit.sources.table.cells import MISSING
from edf_audit.sources.table.layout import SAMPLE_ROWS, column_names, find_header, text_layout

_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"


def read_cells(path: Path) -> tuple[pd.DataFrame, str | None]:
    """The cells, and the file's decimal mark if it shows one."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            if content.startswith(_PARQUET):
                return pd.read_parquet(io.BytesIO(content)), None
            return (_read_excel(content), None) if content.startswith(_EXCEL) else _read_text(content)
    except Exception as error:  # each of the libraries behind pandas has errors of its own
        raise FileError(f"Cannot read {path.name} as a table: {str(error).strip()}") from None


def _read_excel(content: bytes) -> pd.DataFrame:
    """The first sheet that holds a table."""
    with pd.ExcelFile(io.BytesIO(content)) as book:
        for sheet in book.sheet_names:
            cells = book.parse(sheet, header=None, keep_default_na=False, na_values=[""]).dropna(
                how="all", axis=1
            )
            if min(cells.shape) > 1:
                rows = [
                    ["" if pd.isna(cell) else str(cell) for cell in row]
                    for row in cells[:SAMPLE_ROWS].to_numpy()
                ]
                header, start = find_header(rows, cells.shape[1])
                return _named(cells[start:].dropna(how="all").infer_objects(), header)
    raise ValueError("no sheet has two columns and two rows.")


def _read_text(content: bytes) -> tuple[pd.DataFrame, str | None]:
    if b"\0" in content[:4096]:
        raise ValueError("it is binary or UTF-16. Save it as CSV in UTF-8.")
    layout = text_layout(list(itertools.islice(_lines(content), SAMPLE_ROWS)))

    def read(missing: list[str]) -> pd.DataFrame:
        return pd.read_csv(
            _lines(content),
            skiprows=layout.rows_above,
            sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
            decimal=layout.decimal or ".",
            header=None,
            names=range(layout.width),
            keep_default_na=False,
            na_values=missing,
            skipinitialspace=True,
            low_memory=False,
        )

    cells = read(MISSING)
    if not isinstance(cells.index, pd.RangeIndex):
        raise ValueError("its first row of data has more cells than the others.")
    if cells.isna().all(axis=1).any():  # a row of NA is a dropped row, but an empty row is no row
        cells = cells[read([""]).notna().any(axis=1)]
    return _named(cells, layout.header), layout.decimal


def _lines(content: bytes) -> io.TextIOWrapper:
    """Bytes that are not UTF-8 are escaped, so that different labels stay different."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="backslashreplace")


def _named(cells: pd.DataFrame, header: list[str] | None) -> pd.DataFrame:
    """A column without a name is R's row names, pandas' index or padding."""
    names = column_names(header, cells.shape[1], last_is_empty=bool(cells.iloc[:, -1].isna().all()))
    if not names[0]:
        cells = cells.set_axis(cells.iloc[:, 0].to_numpy(), axis=0)
    return cells.set_axis(names, axis=1).iloc[:, [i for i, name in enumerate(names) if name]]
