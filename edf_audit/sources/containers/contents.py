"""Tells what a file holds from its first bytes."""

from __future__ import annotations

import re

CANNOT_SAVE = (
    "statsmodels leaves such a file when it fails to save a GLMGam that has a formula or cyclic splines; "
    "audit that model where it was fitted, with edf_audit.audit(results)"
)
USE_FORMULA = 'To audit a table, give its model too: --formula "y ~ s(x)"'

_TABLE_FORMATS = {  # with the pattern that each begins with
    "Excel": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",
    "Feather": rb"ARROW1\0|FEA1\0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "SPSS": rb"\$FL[23]",
}
_OTHERS = {
    b"PK\x03\x04": "a zip archive; unpack it, and audit the files inside",
    b"\xff\xfe": f"text in UTF-16. {USE_FORMULA}",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a numpy array",
    b"%PDF": "a PDF document",
    b"version https://git-lfs": "a Git LFS pointer; fetch the model with `git lfs pull`",
}
_MODEL_FILES = "Models are read from pickle, joblib, cloudpickle, dill, .rds and .RData files"


def may_be_pickle(data: bytes) -> bool:
    """Protocols 2 to 5 announce themselves. In 0 and 1, an instance or a container comes first."""
    return data.startswith((b"\x80", b"c", b"(", b"]", b"}", b")")) and not _is_text_table(data)


def describe(data: bytes) -> str:
    if not data:
        return f"it is empty. {CANNOT_SAVE}"
    if (kind := table_format(data)) or _is_text_table(data):
        table = (
            f"{'an' if kind in ('Excel', 'SPSS') else 'a'} {kind} table"
            if kind
            else "a table (CSV or similar text)"
        )
        return f"it is {table}, not a saved model. {USE_FORMULA}"
    if data[257:262] == b"ustar":
        return "it is a tar archive; unpack it, and audit the files inside"
    if other := next((kind for magic, kind in _OTHERS.items() if data.startswith(magic)), None):
        return f"it is not a saved model but {other}"
    return f"it is {'text' if _is_text(data) else 'binary data'}, not a saved model. {_MODEL_FILES}"


def table_format(data: bytes) -> str | None:
    """The name of a table's format, unless that is text or R's."""
    if data.startswith(b"PK\x03\x04") and b"xl/workbook" in data[-65536:]:
        return "Excel"
    return next((name for name, magic in _TABLE_FORMATS.items() if re.match(magic, data)), None)


def _is_text(data: bytes) -> bool:
    return not any(byte < 9 or 13 < byte < 32 for byte in data[:4096])


def _is_text_table(data: bytes) -> bool:
    lines = data[:65536].splitlines()[:2]
    delimited = any(all(mark in line for line in lines) for mark in (b",", b";", b"\t"))
    return len(lines) == 2 and delimited and _is_text(data) and not data.startswith((b"{", b"[", b"<"))
