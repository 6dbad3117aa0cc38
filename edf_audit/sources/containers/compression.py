"""From a path to the bytes that it holds, whatever compressed them.

A decompression bomb is told from a large model by its rate of expansion. Once a sample has been produced,
the share of the file that it used up predicts the whole size, so a bomb is refused long before its end.
"""

from __future__ import annotations

import io
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TypeAlias

from edf_audit.model.errors import FileError
from edf_audit.sources.containers.limits import MAX_BYTES, MB, check_limit, decompressed_limit

_HEAD = 4096
_CHUNK = MB
_SAMPLE = 96 * MB  # output from which the whole size is predicted
_HELD_ON_TRUST = 192 * MB
_ORDINARY_EXPANSION = 20
_MAX_LAYERS = 3  # as when a compressed .rds or joblib file is compressed again to be sent


class _Metered(io.BytesIO):
    """Compressed input that is handed out in small pieces, so that its position shows what has been used."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._piece = min(max(len(data) // 1024, 32), 16384)

    def read(self, size: int | None = -1) -> bytes:
        return super().read(self._piece if size is None or size < 0 else min(size, self._piece))


Codec: TypeAlias = Callable[[_Metered], Iterator[bytes]]


def _library(module: str) -> Codec:
    def chunks(source: _Metered) -> Iterator[bytes]:
        with import_module(module).open(source, "rb") as stream:
            yield from iter(lambda: stream.read(_CHUNK), b"")

    return chunks


def _zlib(source: _Metered) -> Iterator[bytes]:
    """zlib has no file interface. It expands at most 1,032-fold, so each piece gives a bounded chunk."""
    stream = zlib.decompressobj()
    while not stream.eof:
        piece = source.read()
        if not piece:
            raise EOFError
        yield stream.decompress(piece)


def _arrow(codec: str) -> Codec:
    def chunks(source: _Metered) -> Iterator[bytes]:
        with import_module("pyarrow").CompressedInputStream(source, codec) as stream:
            try:
                yield from iter(lambda: stream.read(_CHUNK), b"")
            except OSError as error:
                raise (EOFError() if "Truncated" in str(error) else error) from None

    return chunks


_CODECS: dict[str, tuple[bytes, Codec]] = {  # with the pattern that each begins with
    "gzip": (rb"\x1f\x8b", _library("gzip")),
    "bzip2": (rb"BZh[1-9]", _library("bz2")),
    "xz": (rb"\xfd7zXZ\x00", _library("lzma")),
    "lzma": (rb"\]\x00\x00", _library("lzma")),
    "zlib": (rb"x[\x01\x9c\xda]|x\^(?![\t-\r -~]{12})", _zlib),  # a table can begin with x^ too
    "zstd": (rb"\x28\xb5\x2f\xfd", _arrow("zstd")),
    "lz4": (rb"\x04\x22\x4d\x18", _arrow("lz4")),
}


def read_contents(path: Path, wanted: Callable[[bytes], bool]) -> tuple[bytes, int]:
    """The file's contents, decompressed, and its size on disk."""
    try:
        if path.is_dir():
            raise FileError("it is a folder, not a model file")
        check_limit(path.stat().st_size, MAX_BYTES, "bytes")
        if not path.is_file():
            raise FileError("it is a pipe or a device, not a model file")
        data = path.read_bytes()
    except OSError as error:
        raise FileError(f"it cannot be read: {error.strerror}") from error
    return decompress(data, wanted), len(data)


def decompress(data: bytes, wanted: Callable[[bytes], bool] = bool) -> bytes:
    """Contents whose beginning is not ``wanted`` are expanded only far enough to say what they are."""
    limit, layers = decompressed_limit(len(data)), 0
    while name := _codec_of(data):
        layers += 1
        check_limit(layers, _MAX_LAYERS, "layers of compression")
        head = _beginning(data, name, limit)
        data = _expand(data, name, limit) if _codec_of(head) or wanted(head) else head
    return data


def _codec_of(data: bytes) -> str | None:
    return next((name for name, (magic, _) in _CODECS.items() if re.match(magic, data)), None)


def _beginning(data: bytes, name: str, limit: int) -> bytes:
    head = b""
    for chunk, _ in _chunks(data, name, limit):
        head += chunk
        if len(head) >= _HEAD:
            break
    return head


def _expand(data: bytes, name: str, limit: int) -> bytes:
    """Output that expands suspiciously is not held, but counted to its end and produced again if it fits."""
    output = io.BytesIO()
    chunks = _chunks(data, name, limit)
    for chunk, used in chunks:
        output.write(chunk)
        if output.tell() > max(_HELD_ON_TRUST, _ORDINARY_EXPANSION * used):
            output = io.BytesIO()
            deque(chunks, maxlen=0)
            output.writelines(again for again, _ in _chunks(data, name, limit))
    return output.getvalue()


def _chunks(data: bytes, name: str, limit: int) -> Iterator[tuple[bytes, int]]:
    """Each piece of the output, with the input used so far."""
    source = _Metered(data)
    produced = 0
    try:
        for chunk in _CODECS[name][1](source):
            produced += len(chunk)
            if produced > _SAMPLE:
                check_limit(produced * len(data) / source.tell(), limit, "bytes after decompression")
            yield chunk, source.tell()
    except FileError:
        raise
    except EOFError as error:
        raise FileError(f"it is cut short: the {name} stream ends early. Copy or save it again") from error
    except Exception as error:  # every codec has errors of its own, with no common base
        raise FileError(f"it is a damaged {name} file ({error})") from error
