"""The names and columns of a pandas object, live or pickled by pandas 2.2 or later, without pandas."""

from __future__ import annotations

from typing import Any

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS
from edf_audit.sources.containers.pickle.objects import (
    Node,
    array,
    attributes,
    class_name,
    raw_bytes,
    sequence,
    text,
    whole_number,
)


def label(value: Any) -> str:
    """pandas lets a column be named by a number."""
    return str(value) if isinstance(value, int | np.integer) else text(value)


def column_names(table: Any) -> list[str]:
    if not isinstance(table, Node):
        return [str(name) for name in table.columns]
    index = attributes(table)["_mgr"].args[1][0].args[1]
    if "data" in index:
        return [label(name) for name in sequence(_values(index["data"]), MAX_COEFFICIENTS)]
    numbers = range(*(whole_number(index[end]) for end in ("start", "stop", "step")))
    return [str(name) for name in numbers[:MAX_COEFFICIENTS]]


def column(table: Any, name: str) -> Any:
    """A pickled DataFrame keeps its columns in blocks, each with the positions that it fills."""
    names = column_names(table)
    position = names.index(name)
    if not isinstance(table, Node):
        return table.iloc[:, position]
    for block in sequence(attributes(table)["_mgr"].args[0], len(names)):
        stored, where = block.args[:2]
        filled = (
            range(len(names))[slice(*where.args)] if where.name == "slice" else sequence(where, len(names))
        )
        if position in filled:
            values = np.atleast_2d(_values(stored))[filled.index(position)]
            if values.dtype == object and not all(isinstance(v, str | int | float | None) for v in values):
                raise TypeError(f"the column '{name}' holds objects")
            return values
    raise KeyError(name)


def _values(stored: Any) -> Array:
    if class_name(stored).startswith("__pyx_unpickle") and class_name(stored.args[0]) == "Categorical":
        kind, codes = stored.state[:2]
        categories = _plain_values(attributes(kind)["categories"].args[1]["data"])
        return np.append(categories.astype(object), np.array([None]))[array(codes)]
    return _plain_values(stored)


def _plain_values(stored: Any) -> Array:
    if class_name(stored) == "ArrowStringArray":
        return _arrow_strings(attributes(stored)["_pa_array"])
    if class_name(stored).startswith("__pyx_unpickle"):  # Python strings, and dates
        return array(stored.state[1])
    return array(stored)


def _arrow_strings(stored: Node) -> Array:
    """Arrow keeps strings as one run of UTF-8, the offsets of their ends, and a bitmap of those present."""
    kind, length, missing, offset, buffers = stored.args[0][:5]
    rows = slice(whole_number(offset), whole_number(offset) + whole_number(length))
    offsets = np.frombuffer(raw_bytes(buffers[1].args[0]), "<i8" if "large" in text(kind.args[0]) else "<i4")
    if (offsets < 0).any() or (np.diff(offsets) < 0).any():
        raise ValueError("the strings of a column overlap")
    letters = raw_bytes(buffers[2].args[0])
    bounds = zip(offsets[:-1][rows], offsets[1:][rows], strict=True)
    strings = array([letters[start:end].decode() for start, end in bounds])
    if missing:
        present = np.unpackbits(np.frombuffer(raw_bytes(buffers[0].args[0]), "u1"), bitorder="little")
        strings[present[rows] == 0] = None
    return strings
