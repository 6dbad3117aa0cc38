"""Typed access to a Python object, whether it is live or an inert record of a pickled one.

Readers see objects only through these functions, so a file and a live model are read by the same code. No
function here follows a container further than one level: shared references make that exponential.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edf_audit.model.errors import FileError
from edf_audit.model.frame import Array

# What comes of a field that is missing, or of the wrong type or shape.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)

_LONGEST_NAME = 1000
_DTYPE = re.compile(r"b1|[iu][1248]|f[248]|[MmO][48]|[SU][1-9]\d{0,3}")


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """A name in a pickle, or what calling it with ``args`` would have made. Nodes hash by identity."""

    name: str
    args: Sequence[Any] = ()
    state: Any = None
    items: list[Any] = field(default_factory=list)  # what was appended, if it is a kind of list or set
    entries: dict[Any, Any] = field(default_factory=dict)  # what was set, if it is a kind of dict


@contextmanager
def well_formed(what: str) -> Iterator[None]:
    """Report whatever is malformed as a damaged ``what``."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MALFORMED as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise FileError(f"it holds a damaged or unfamiliar {what}: {detail[:200]}") from error


def class_name(value: object) -> str:
    return value.name[:_LONGEST_NAME] if isinstance(value, Node) else type(value).__name__


def attributes(value: object) -> Mapping[str, Any]:
    """The instance's own attributes. No property or other code of a live object is run."""
    if not isinstance(value, Node):
        return getattr(value, "__dict__", {})
    with_slots = isinstance(value.state, tuple) and len(value.state) == 2
    state = value.state[0] if with_slots else value.state
    return state if isinstance(state, dict) else {}


def mapping(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Node):
        return value.entries
    if not isinstance(value, Mapping):
        raise TypeError(f"a {class_name(value)} stands where a dict belongs")
    return value


def sequence(value: Any, longest: int) -> list[Any]:
    items = value if isinstance(value, list | tuple) else array(value).ravel()
    if len(items) > longest:
        raise ValueError(f"a list has {len(items):,} items, where at most {longest:,} belong")
    return list(items)


def text(value: Any) -> str:
    if isinstance(value, Node):
        value = array(value).item()
    if not isinstance(value, str) or len(value) > _LONGEST_NAME:
        raise TypeError(f"a {class_name(value)} stands where a name belongs")
    return str(value)


def number(value: Any) -> float:
    result = float(value) if isinstance(value, int | float) else float(floats(value).item())
    if not math.isfinite(result):
        raise ValueError("a number is not finite")
    return result


def whole_number(value: Any) -> int:
    result = number(value)
    if not (result.is_integer() and abs(result) < 2**53):
        raise ValueError(f"{result} stands where a whole number belongs")
    return int(result)


def floats(value: Any, shape: tuple[int, ...] | None = None) -> Array:
    """Finite numbers, from an array or a flat list."""
    values = array(value)
    if values.dtype == object and not all(isinstance(item, int | float | np.number) for item in values.flat):
        values = np.array([_scalar(item) for item in values.flat]).reshape(values.shape)
    if shape is not None and values.shape != shape:
        raise ValueError(f"an array has shape {values.shape}, not {shape}")
    values = values.astype(float, copy=False)
    if not np.isfinite(values).all():
        raise ValueError("an array holds numbers that are not finite")
    return values


def _scalar(value: Any) -> float:
    if isinstance(value, int | float):
        return value
    if not (isinstance(value, Node) and value.name == "scalar"):
        raise TypeError(f"a {class_name(value)} stands where a number belongs")
    return float(array(value).item())


def array(value: Any) -> Array:
    """A numpy array or scalar in any of the forms that are pickled. It is a view of the file's bytes."""
    if isinstance(value, list | tuple):
        return np.fromiter(value, object, len(value))
    if not isinstance(value, Node):
        return np.asarray(value)
    if value.name == "NumpyArrayWrapper":
        value = value.items[0]
    match value.name:
        case "scalar":
            return _from_bytes(value.args[1], value.args[0], (), "C")
        case "_frombuffer":
            return _from_bytes(*value.args[:4])
        case "_reconstruct" | "_create_array":
            _, shape, kind, fortran, data = value.state or value.args[2]
            if isinstance(data, list):
                return array(data).reshape(checked_shape(shape))
            return _from_bytes(data, kind, shape, "F" if fortran else "C")
    raise TypeError(f"a {class_name(value)} stands where an array belongs")


def _from_bytes(data: Any, kind: Any, shape: Any, order: Any) -> Array:
    return np.frombuffer(raw_bytes(data), dtype(kind)).reshape(checked_shape(shape), order=order)


def checked_shape(shape: Any) -> tuple[int, ...]:
    """An empty array takes no bytes, so its other dimensions are dropped rather than believed."""
    if not (isinstance(shape, tuple) and len(shape) <= 32):
        raise ValueError("an array has an impossible shape")
    if not all(isinstance(size, int) and 0 <= size < 2**40 for size in shape):
        raise ValueError("an array has an impossible shape")
    return shape if all(shape) else (0,)


def dtype(node: Node) -> np.dtype[Any]:
    """Dates and durations are read as their ticks, which sort and compare as they do."""
    code = text(node.args[0])
    if not _DTYPE.fullmatch(code):
        raise ValueError(f"arrays of type {code!r} are not read")
    kind = np.dtype({"O": "O", "M": "i8", "m": "i8"}.get(code[0], code))
    return kind.newbyteorder(">" if node.state[1] == ">" else "<")


def raw_bytes(value: Any) -> bytes | bytearray:
    """Protocols 0 to 2 write bytes as a call to ``encode``, and a bytearray is a call around those."""
    for _ in range(2):
        if isinstance(value, Node):
            value = value.args[0] if value.args else b""
    if isinstance(value, str):
        return value.encode("latin1")
    if not isinstance(value, bytes | bytearray):
        raise TypeError(f"a {class_name(value)} stands where bytes belong")
    return value
