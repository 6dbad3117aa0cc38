"""From bytes to text."""

from __future__ import annotations

import chardet

from edf_audit.model.errors import FileError

# Among all the code pages, a few accented words are too little to tell which one they are in.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def decode(content: bytes) -> str:
    """Bytes of another encoding are escaped, so that different labels stay different."""
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    if found["encoding"] is None:
        raise FileError("it is not text, nor in another format that can be read.")
    return content.decode(found["encoding"], "backslashreplace")
