"""Integers, vectors and strings in the three encodings of R's serialisation: XDR, native binary and ASCII."""

from __future__ import annotations

import codecs
import re
import struct
from functools import cache

import numpy as np

from edf_audit.model.errors import FileError
from edf_audit.model.frame import Array
from edf_audit.sources.containers.r.objects import NA_INTEGER, Decoder, damaged

_CHARSXP = 9
_LATIN1, _UTF8 = 1 << 14, 1 << 15
_LOCALE = re.compile(rb"(?i)(cp|iso|latin|euc|gb|big5|koi8|shift_jis|sjis)[\w-]*")
_RUN = 128  # strings that one match of a pattern steps over
_SHORT = 100  # the bytes that each of them may have


class BinaryStream:
    def __init__(self, data: bytes, position: int, order: str, encoding: str = "utf-8") -> None:
        self.data, self.position, self.order, self.encoding = data, position, order, encoding
        self._one = struct.Struct(order + "i").unpack_from
        self._two = struct.Struct(order + "ii").unpack_from

    def integer(self) -> int:
        try:
            (value,) = self._one(self.data, self.position)
        except struct.error:
            raise cut_short() from None
        self.position += 4
        return int(value)

    def vector(self, code: str, count: int) -> Array:
        """A view of the file's own bytes."""
        dtype = np.dtype(self.order + code)
        return np.frombuffer(self.data, dtype, count, self._advance(count * dtype.itemsize))

    def characters(self, count: int) -> bytes:
        return self.data[self._advance(count) : self.position]

    def strings(self, count: int) -> Decoder:
        """Step over a character vector. Row names make millions of strings that are never looked at."""
        start = self.position
        self._skip_strings(count)
        return lambda: read_strings(BinaryStream(self.data, start, self.order, self.encoding), count)

    def _skip_strings(self, count: int) -> None:
        while count:
            step = min(count, _RUN)
            count -= step
            if count > 8 * _RUN and (run := _run_of_strings(self.order).match(self.data, self.position)):
                self.position = run.end()
                continue
            for _ in range(step):
                flags, size = self._two(self.data, self._advance(8))
                if flags & 255 != _CHARSXP:
                    raise damaged("a character vector holds something else")
                self._advance(max(size, 0))

    def _advance(self, count: int) -> int:
        start = self.position
        if not 0 <= count <= len(self.data) - start:
            raise cut_short()
        self.position += count
        return start


class AsciiStream:
    """One value a line. A string's line has C's escapes, also for spaces."""

    def __init__(self, data: bytes, position: int) -> None:
        self.data, self.position, self.encoding = data, position, "utf-8"

    def integer(self) -> int:
        line = self._line()
        try:
            return NA_INTEGER if line == b"NA" else int(line[:20])
        except ValueError:
            raise damaged("a whole number is expected") from None

    def vector(self, code: str, count: int) -> Array:
        if code == "c16":
            return self.vector("f8", 2 * count).view(complex)
        if count > len(self.data) - self.position:
            raise cut_short()
        try:
            if code == "u1":
                return np.fromiter((int(self._line(), 16) for _ in range(count)), code, count)
            return np.fromiter(
                (self.integer() if code == "i4" else self._real() for _ in range(count)), code, count
            )
        except (ValueError, OverflowError):
            raise damaged("a number is expected") from None

    def characters(self, count: int) -> bytes:
        return re.sub(rb"\\([0-3]?[0-7]{1,2}|.)", _unescape, self._line())

    def strings(self, count: int) -> Decoder:
        strings = read_strings(self, count)
        return lambda: strings

    def _real(self) -> float:
        line = self._line().decode("ascii")
        return np.nan if line == "NA" else float.fromhex(line) if "x" in line else float(line)

    def _line(self) -> bytes:
        end = self.data.find(b"\n", self.position)
        if end < 0:
            raise cut_short()
        line, self.position = self.data[self.position : end], end + 1
        return line.rstrip(b"\r")


Stream = BinaryStream | AsciiStream


def read_string(stream: Stream, flags: int) -> str | None:
    if flags & 255 != _CHARSXP:
        raise damaged("a string is expected")
    size = stream.integer()
    if size < 0:
        return None
    encoding = "cp1252" if flags & _LATIN1 else "utf-8" if flags & _UTF8 else stream.encoding
    text = stream.characters(size)
    try:
        return text.decode(encoding)
    except UnicodeDecodeError:  # version 2 names no encoding, and R on Windows did not write UTF-8
        return text.decode("cp1252", "backslashreplace")


def codec_for(locale: bytes) -> str:
    """A string that is not marked otherwise is in the writer's encoding, which the file's header names."""
    try:
        return codecs.lookup(locale.decode()).name if _LOCALE.fullmatch(locale) else "utf-8"
    except LookupError:
        return "utf-8"


def read_strings(stream: Stream, count: int) -> list[str | None]:
    return [read_string(stream, stream.integer()) for _ in range(count)]


def cut_short() -> FileError:
    return FileError("it is cut short: the R data end early. Copy or save it again")


def _unescape(escape: re.Match[bytes]) -> bytes:
    known = escape[1][:1] in b"01234567abfnrtv"
    return codecs.decode(escape[0], "unicode_escape").encode("latin-1") if known else escape[1]


@cache
def _run_of_strings(order: str) -> re.Pattern[bytes]:
    """A pattern cannot read a length and skip that far, but it can list every short length."""
    sized = [
        re.escape(struct.pack(order + "i", size)) + b".{%d}" % max(size, 0) for size in (*range(_SHORT), -1)
    ]
    flags = rb"...\x09" if order == ">" else rb"\x09..."
    return re.compile(b"(?>%b(?:%b)){%d}" % (flags, b"|".join(sized), _RUN), re.DOTALL)
