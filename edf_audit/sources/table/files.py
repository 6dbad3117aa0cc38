"""The cells of a table's file, under their column names. The content tells the format."""

from __future__ import annotations

import io
import itertools
import warnings
from pathlib import PurePosixPath
from zipfile import ZipFile

import pandas as pd

from edf_audit.model.errors import FileError
from edf_audit.sources.containers.compression import decompress
from edf_audit.sources.containers.contents import table_format
from edf_audit.sources.containers.limits import check_limit, decompressed_limit
from edf_audit.sources.containers.r.serial import is_r_data
from edf_audit.sources.table.layout import SAMPLE_ROWS, column_names, find_header, text_layout
from edf_audit.sources.table.r_frame import read_r_frame
from edf_audit.sources.table.text import decode

_TABLE_SUFFIXES = {".csv", ".tsv", ".xls", ".xlsx", ".parquet", ".feather", ".dta", ".sav", ".rds", ".rdata"}


def read_cells(content: bytes, name: str) -> tuple[pd.DataFrame, str | None]:
    """The cells, and the file's decimal mark if it shows one. Rows without names are numbered from 1."""
    try:
        with warnings.catch_warnings(action="ignore"):
            cells, decimal = _read(decompress(_unzipped(content)), len(content))
    except MemoryError:
        raise
    except Exception as error:  # each of the libraries behind pandas has errors of its own
        raise FileError(f"Cannot read {name} as a table: {str(error).strip()}") from None
    if isinstance(cells.index, pd.RangeIndex):
        cells.index += 1
    return cells, decimal


def _read(content: bytes, file_size: int) -> tuple[pd.DataFrame, str | None]:
    if is_r_data(content):
        return read_r_frame(content, file_size), None
    match kind := table_format(content):
        case "Excel":
            return _read_excel(content), None
        case "Parquet" | "Feather":
            cells = (pd.read_parquet if kind == "Parquet" else pd.read_feather)(io.BytesIO(content))
            return cells.reset_index() if all(cells.index.names) else cells, None
        case "Stata" | "SPSS":
            return _read_labelled(content, kind), None
    return _read_text(decode(content).encode())


def _unzipped(content: bytes) -> bytes:
    """The one table in a zip archive. A workbook is an archive too, and stays whole."""
    if not content.startswith(b"PK\x03\x04"):
        return content
    with ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(size, decompressed_limit(len(content)), "bytes after decompression")
        if any(name.startswith("xl/workbook") for name in archive.namelist()):
            return content
        paths = {name: PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")}
        shown = [name for name, path in paths.items() if not path.name.startswith(".")]
        tables = [name for name in shown if paths[name].suffix.lower() in _TABLE_SUFFIXES] or shown
        if len(tables) != 1:
            raise ValueError(
                f"it is a zip archive of {len(tables)} files ({', '.join(tables)[:200]}). Unpack the table."
            )
        return archive.read(tables[0])


def _read_labelled(content: bytes, kind: str) -> pd.DataFrame:
    """A column whose every value has a label is categorical, with its levels in the order of their codes."""
    import pyreadstat

    cells, about = (pyreadstat.read_dta if kind == "Stata" else pyreadstat.read_sav)(io.BytesIO(content))
    for name, labels in about.variable_value_labels.items():
        used = sorted(cells[name].dropna().unique())
        if all(code in labels for code in used):
            cells[name] = pd.Categorical(cells[name].map(labels), list(dict.fromkeys(map(labels.get, used))))
    return cells


def _read_excel(content: bytes) -> pd.DataFrame:
    """The first sheet that holds a table."""
    with pd.ExcelFile(io.BytesIO(content), engine="calamine") as book:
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
                cells = cells[start:].dropna(how="all").infer_objects()
                return _named(cells.fillna(dict.fromkeys(_text_columns(cells), "")), header)
    raise ValueError("no sheet has two columns and two rows.")


def _read_text(utf8: bytes) -> tuple[pd.DataFrame, str | None]:
    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(utf8), encoding="utf-8")

    layout = text_layout(list(itertools.islice(lines(), SAMPLE_ROWS)))

    def read(missing: list[str]) -> pd.DataFrame:
        return pd.read_csv(
            lines(),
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

    cells = read(["", "NA"])  # pandas' own list would lose a level called "None"
    if not isinstance(cells.index, pd.RangeIndex):
        raise ValueError("its first row of data has more cells than the others.")
    words = _text_columns(cells)
    if cells[words].isna().any(axis=None) or cells.isna().all(axis=1).any():
        typed = read([""])  # an empty cell is not NA, and an empty row is no row
        cells[words] = typed[words].fillna("")
        cells = cells[typed.notna().any(axis=1)]
    return _named(cells, layout.header), layout.decimal


def _text_columns(cells: pd.DataFrame) -> pd.Index:
    """In these, as in R's read.csv, an empty cell is the empty word."""
    return cells.select_dtypes(["object", "string"]).columns


def _named(cells: pd.DataFrame, header: list[str] | None) -> pd.DataFrame:
    """A column without a name is R's row names, pandas' index or padding."""
    names = column_names(header, cells.shape[1], last_is_empty=bool(cells.iloc[:, -1].isna().all()))
    cells = cells.reset_index(drop=True) if names[0] else cells.set_axis(cells.iloc[:, 0].to_numpy(), axis=0)
    return cells.set_axis(names, axis=1).iloc[:, [i for i, name in enumerate(names) if name]]
