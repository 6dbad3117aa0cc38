"""The data frame in an .rds or .RData file."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from edf_audit.model.errors import FileError
from edf_audit.sources.containers.r.objects import NUMERIC, RObject
from edf_audit.sources.containers.r.serial import read_r

_MICROSECONDS = {"Date": 86_400e6, "POSIXct": 1e6}  # in one unit of each class
_NA_INTEGER64 = -(2**63)


def read_r_frame(content: bytes, file_size: int) -> pd.DataFrame:
    return data_frame(read_r(content, file_size))


def data_frame(root: RObject) -> pd.DataFrame:
    """A matrix has one of its rows in each cell. Lists, such as geometries, are left out."""
    frame = _only_frame(root)
    columns = [(name, cells) for name, stored in frame.items() if (cells := _cells(stored)) is not None]
    table = pd.DataFrame({i: cells for i, (_, cells) in enumerate(columns)})
    table.columns = [name for name, _ in columns]
    stored = frame.attribute("row.names")
    numbers = stored.numbers()
    if stored.texts():
        table.index = stored.texts()
    elif not np.isnan(numbers).any():  # R stores the numbers 1 to n as NA and -n
        table.index = numbers.astype(int)
    return table


def _only_frame(root: RObject) -> RObject:
    if "data.frame" in root.classes:
        return root
    objects = root.items() if root.kind == "pairlist" else []
    frames = {name: value for name, value in objects if "data.frame" in value.classes}
    if len(frames) > 1:
        raise FileError(
            f"it holds {len(frames)} data frames ({', '.join(frames)[:200]}). Save one with saveRDS()."
        )
    if not frames:
        raise FileError("it is an R file with no data frame.")
    return frames.popitem()[1]


def _cells(stored: RObject) -> Any:
    if stored.attribute("dim").numbers()[1:].prod() != 1:
        return list(matrix) if (matrix := stored.array()).ndim == 2 else None
    if stored.kind == "character":
        return pd.array(stored.strings(), dtype="string")
    if stored.kind not in NUMERIC:
        return None
    values = stored.numbers()
    if "factor" in stored.classes:
        codes = np.nan_to_num(values).astype(int) - 1
        levels = stored.attribute("levels").texts()
        return pd.Categorical.from_codes(codes, levels, ordered="ordered" in stored.classes)
    if "integer64" in stored.classes:  # as data.table reads long identifiers: integers in a double's bytes
        return np.where(values.view(np.int64) == _NA_INTEGER64, np.nan, values.view(np.int64))
    for kind in _MICROSECONDS.keys() & stored.classes:
        return np.round(values * _MICROSECONDS[kind]).astype("datetime64[us]")
    return pd.array(values, dtype="boolean") if stored.kind == "logical" else values
