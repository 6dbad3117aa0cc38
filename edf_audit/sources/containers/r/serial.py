"""The bytes of an .rds or .RData file as inert objects. Nothing in the file is evaluated.

The layout is that of "Serialization Formats" in R Internals. Each item starts with an integer of flags
whose low byte is its type. Code (closures, promises, bytecode) has no stored length, so it is walked.
"""

from __future__ import annotations

import gc
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edf_audit.formula.columns import level_text
from edf_audit.model.frame import Array
from edf_audit.sources.containers.limits import MAX_R_DEPTH, check_limit, step_limit
from edf_audit.sources.containers.r.objects import NULL, NUMERIC, Decoder, RObject, damaged
from edf_audit.sources.containers.r.streams import (
    AsciiStream,
    BinaryStream,
    Stream,
    codec_for,
    cut_short,
    read_string,
)

_HEADER = re.compile(
    rb"""(RD[XAB][23]\r?\n)?
    (   (?P<xdr>X\n)(?=\0\0\0[\x02\x03])
      | (?P<native>B\n)(?=[\x02\x03]\0\0\0)
      | A\r?\n(?=[23]\r?\n\d{6}\r?\n)  )""",
    re.VERBOSE,
)
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_FRAMES_PER_LEVEL = 5
_STRINGS_AS_ONE = 16  # stepping over this many costs as much as reading an object

_SYMBOL, _PAIRLIST, _ENVIRONMENT, _CALL, _STRING = 1, 2, 4, 6, 9
_BYTECODE, _POINTER, _WEAK_REFERENCE, _S4, _ALTREP, _NIL, _REFERENCE = 21, 22, 23, 25, 238, 254, 255
_CELLS = {_PAIRLIST: "pairlist", 3: "function", 5: "promise", _CALL: "call", 17: "dots"}
_VECTORS = {
    10: ("logical", "i4"),
    13: ("integer", "i4"),
    14: ("double", "f8"),
    15: ("complex", "c16"),
    24: ("raw", "u1"),
}
_CHARACTER, _LISTS, _PRIMITIVES = 16, (19, 20), (7, 8)
_NAMED_ENVIRONMENTS = (247, 248, 249)  # persistent names, packages and namespaces
_SINGLETONS = (241, 242, 250, 251, 252, 253)  # the fixed environments, and the missing and unbound values
# In bytecode's constants: calls and pairlists with attributes, a repeated one, and its first occurrence.
_ATTRIBUTED, _REPEAT, _FIRST = (239, 240), 243, 244
_LANGUAGE = frozenset({_CALL, _PAIRLIST, _FIRST, *_ATTRIBUTED})


def is_r_data(data: bytes) -> bool:
    return _HEADER.match(data) is not None


def read_r(data: bytes, file_size: int | None = None) -> RObject:
    """The object of an .rds, or a workspace's objects as a pairlist.

    ``data`` is already decompressed, and ``file_size`` is what it took on disk.
    """
    header = _HEADER.match(data)
    if header is None:
        raise damaged("it has no header")
    order = ">" if header["xdr"] else "<" if header["native"] else None
    stream = BinaryStream(data, header.end(), order) if order else AsciiStream(data, header.end())
    version, _writer, _reader = (stream.integer() for _ in range(3))
    if version == 3:
        stream.encoding = codec_for(stream.characters(stream.integer()))
    with _room_to_build():
        return _Reader(stream, step_limit(file_size or len(data))).item(0)


@contextmanager
def _room_to_build() -> Iterator[None]:
    """Python's calls use no C stack, so deep ones are safe. Collecting finds nothing and doubles the time."""
    depth, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(depth + _FRAMES_PER_LEVEL * MAX_R_DEPTH)
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(depth)
        if collecting:
            gc.enable()


class _Reader:
    def __init__(self, stream: Stream, most_objects: int) -> None:
        self.stream = stream
        self.integer = stream.integer
        self.references: list[RObject] = []
        self.objects, self.most_objects = 0, most_objects

    def item(self, depth: int, flags: int | None = None) -> RObject:
        flags = self.integer() if flags is None else flags
        code = flags & 255
        self._descend(depth)
        if code == _REFERENCE:
            index = flags >> 8 or self.integer()
            if not 0 < index <= len(self.references):
                raise damaged("it refers to an object that it does not hold")
            return self.references[index - 1]
        if code == _NIL:
            return NULL
        if code in _CELLS:
            return self._cells(flags, depth + 1)
        if code == _SYMBOL:
            return self._remember(RObject("symbol", read_string(self.stream, self.integer()) or ""))
        if code == _ENVIRONMENT:
            return self._environment(depth + 1)
        if code == _ALTREP:
            return self._compact(self.item(depth + 1), self.item(depth + 1), self._attributes(depth + 1))
        if code in _SINGLETONS:
            return RObject("special")
        if code in _NAMED_ENVIRONMENTS:
            self.integer()
            self._strings()
            return self._remember(RObject("namespace"))
        value = self._body(flags, depth + 1)
        if flags & _HAS_ATTRIBUTES:
            value.attributes = self._attributes(depth + 1)
        return value

    def _body(self, flags: int, depth: int) -> RObject:
        code = flags & 255
        if code in _VECTORS:
            kind, dtype = _VECTORS[code]
            return RObject(kind, self.stream.vector(dtype, self._length()))
        if code == _CHARACTER:
            return RObject("character", self._strings())
        if code in _LISTS:
            return RObject("list", [self.item(depth) for _ in range(self._count())])
        if code == _STRING:
            return RObject("character", [read_string(self.stream, flags)])
        if code in _PRIMITIVES:
            self.stream.characters(self.integer())
            return RObject("function")
        if code == _BYTECODE:
            self.integer()
            self._bytecode(depth)
            return RObject("bytecode")
        if code in (_POINTER, _WEAK_REFERENCE):
            pointer = self._remember(RObject("pointer"))
            for _ in range(2 if code == _POINTER else 0):
                self.item(depth)
            return pointer
        if code == _S4:
            return RObject("S4")
        raise damaged(f"it has an object of the unknown type {code}")

    def _cells(self, flags: int, depth: int) -> RObject:
        """A loop along the chain, which in a workspace is as long as there are objects.

        A function keeps its environment where other cells have a tag, and a promise its value as its head.
        """
        cells: list[tuple[str, RObject]] = []
        chain = RObject(
            _CELLS[flags & 255], cells, self._attributes(depth) if flags & _HAS_ATTRIBUTES else None
        )
        while True:
            tag = self.item(depth) if flags & _HAS_TAG else NULL
            cells.append((tag.text(), self.item(depth)))
            flags = self.integer()
            piped = chain.kind == "call" and flags & 255 == _CALL  # |> links its arguments as calls
            if flags & 255 != _PAIRLIST and not piped:
                break
            if flags & _HAS_ATTRIBUTES:
                self.item(depth)
        self.item(depth, flags)
        if chain.kind == "function":
            chain.attributes = {"environment": tag}
        return cells[0][1] if chain.kind == "promise" else chain

    def _environment(self, depth: int) -> RObject:
        bindings: list[tuple[str, RObject]] = []
        environment = self._remember(RObject("environment", bindings))  # first, since it may hold itself
        self.integer()
        _parent, frame, buckets = (self.item(depth) for _ in range(3))
        for chain in (frame, *(buckets.content if buckets.kind == "list" else ())):
            bindings += chain.content if chain.kind == "pairlist" else ()
        environment.attributes = self._attributes(depth)
        return environment

    def _compact(self, info: RObject, state: RObject, attributes: dict[str, RObject]) -> RObject:
        """ALTREP: a sequence, numbers that are yet to become strings, or a wrapped vector."""
        name = next(iter(info.elements()), NULL).text()
        inner = next(iter(state.elements()), NULL)
        if name in ("compact_intseq", "compact_realseq"):
            kind = "integer" if name == "compact_intseq" else "double"
            return RObject(kind, lambda: self._sequence(state), attributes)
        if name == "deferred_string":
            return RObject(
                "character",
                lambda: [None if x != x else level_text(x) for x in inner.numbers().tolist()],
                attributes,
            )
        if name.startswith("wrap_") and inner.kind in (*NUMERIC, "character", "list"):
            return inner.with_attributes(attributes)
        return RObject("ALTREP")

    def _sequence(self, state: RObject) -> Array:
        """A model stores several numbers for each row, so no sequence in it is longer than its file."""
        numbers = state.content if state.kind == "double" and not state.attributes else []
        if len(numbers) != 3 or not 0 <= numbers[0] <= len(self.stream.data):
            raise damaged("it has a sequence longer than the file")
        return np.asarray(numbers[1] + numbers[2] * np.arange(int(numbers[0])))

    def _bytecode(self, depth: int) -> None:
        self._descend(depth)
        self.item(depth + 1)
        for _ in range(self._count()):
            code = self.integer()
            if code == _BYTECODE:
                self._bytecode(depth + 1)
            else:
                self._constant(code, depth + 1)

    def _constant(self, code: int, depth: int) -> None:
        while code in _LANGUAGE:
            self._descend(depth)
            if code == _FIRST:
                self.integer()
                code = self.integer()
            if code in _ATTRIBUTED:
                self.item(depth + 1)
            self.item(depth + 1)
            self._constant(self.integer(), depth + 1)
            code = self.integer()
        if code == _REPEAT:
            self.integer()
        else:
            self.item(depth + 1)

    def _attributes(self, depth: int) -> dict[str, RObject]:
        cells = self.item(depth)
        return dict(cells.content) if cells.kind == "pairlist" else {}

    def _length(self) -> int:
        length = self.integer()
        if length == -1:
            length = (self.integer() << 32) + (self.integer() & 0xFFFFFFFF)
        if not 0 <= length <= len(self.stream.data):
            raise cut_short()
        return length

    def _remember(self, value: RObject) -> RObject:
        self.references.append(value)
        return value

    def _descend(self, depth: int) -> None:
        self.objects += 1
        if depth > MAX_R_DEPTH or self.objects > self.most_objects:
            check_limit(depth, MAX_R_DEPTH, "levels of nesting")
            self._check_room(0)

    def _check_room(self, more: int) -> None:
        check_limit(self.objects + more, self.most_objects, "R objects for a file of its size")

    def _count(self) -> int:
        count = self._length()
        if count > 1:  # refused before its elements are read
            self._check_room(count)
        return count

    def _strings(self) -> Decoder:
        count = self._length()
        self.objects += count // _STRINGS_AS_ONE
        self._check_room(0)
        return self.stream.strings(count)
