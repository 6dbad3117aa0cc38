"""The text of a manuscript's file. A row of a table becomes one line, with tabs between its cells."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from edf_audit.model.errors import FileError
from edf_audit.sources.table.text import decode

MAX_BYTES = 50_000_000  # of a file, which may hold figures
MAX_TEXT = 5_000_000
_MAX_SPAN = 100

_UNREADABLE = {
    b"%PDF": "a PDF",
    b"{\\rtf": "in rich text",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_HTML = re.compile(r"<(table|pre|html)[\s>]", re.IGNORECASE)
_LATEX_ROW = re.compile(r"\\\\(?:\[[^]\n]{0,20}\])?|\\tabularnewline")
_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_LATEX_START = re.compile(rf"(\\begin\{{(?:tabular|long)[a-z*]*\}}(?:\[\w*\]|{_GROUP})*)")
_LATEX_MARKUP = (
    (r"\^?\{?\\prime\}?", "'"),
    (r"\\times", "x"),
    (r"\\textless", "<"),
    (rf"(?:\\textsuperscript|\\tnote|\\footnote|\\label|\\caption|\^){_GROUP}|\^[^\s$]", ""),
    (rf"\\(?:multirow(?:\[\w\])?{_GROUP}|cline|cmidrule(?:\(\w*\))?|\w*color(?:\[\w*\])?){_GROUP}", ""),
    (r"\\addlinespace\[[^]]*\]|\\[A-Za-z]+|\\[(),]|(?<!\\)[{}$]", ""),
    (r"~", " "),
    (r"\\(.)", r"\1"),
)


def text_of(content: bytes, name: str) -> str:
    _check_size(len(content), MAX_BYTES, name)
    for start, kind in _UNREADABLE.items():
        if content.startswith(start):
            raise FileError(f"{name} is {kind}. Copy the table of smooths into a text file.")
    office = content.startswith((_ZIP, _OLD_OFFICE))
    return without_markup(_office(content, name) if office else _decoded(content, name), name)


def without_markup(text: str, name: str) -> str:
    _check_size(len(text), MAX_BYTES, name)
    if _HTML.search(text):
        text = _html(text)
    _check_size(len(text), MAX_TEXT, name)
    return _latex(text) if "&" in text and _LATEX_ROW.search(text) else text


def frame_text(frame: Any) -> str:
    """Of a DataFrame, with its row names if they are words."""
    named = all(isinstance(label, str) for label in frame.index)
    return str(frame.to_csv(sep="\t", index=named))


def _decoded(content: bytes, name: str) -> str:
    try:
        return decode(content)
    except FileError:
        raise FileError(
            f"{name} is not text, a Word file or a spreadsheet. For a saved model, use audit."
        ) from None


def _check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise FileError(f"{name} holds over {limit // 10**6} MB. Copy the table of smooths into a text file.")


def _line(cells: Iterable[str]) -> str:
    return "\t".join(" ".join(cell.split()) for cell in cells)


def _span(given: str | None) -> int:
    return min(max(int(given[:4]), 1), _MAX_SPAN) if given and given.isdecimal() else 1


def _office(content: bytes, name: str) -> str:
    try:
        return (content.startswith(_ZIP) and _word_file(content, name)) or _sheets(content)
    except FileError:
        raise
    except Exception:  # each library has errors of its own
        raise FileError(
            f"{name} cannot be opened as a .docx file or a spreadsheet. Copy its table into a text file."
        ) from None


def _sheets(content: bytes) -> str:
    import pandas as pd

    sheets = pd.read_excel(
        io.BytesIO(content), None, header=None, dtype=str, na_filter=False, engine="calamine"
    )
    return "\n".join(_line(row) for sheet in sheets.values() for row in sheet.to_numpy())


def _word_file(content: bytes, name: str) -> str | None:
    """None if the archive is of another kind."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {
            part.filename: part.file_size for part in archive.infolist() if part.filename.endswith(".xml")
        }
        _check_size(sum(parts.values()), MAX_BYTES, name)
        if "word/document.xml" not in parts:
            return None
        return "\n".join(_word(ElementTree.fromstring(archive.read("word/document.xml")))) + "\n"


def _word(element: ElementTree.Element) -> Iterator[str]:
    for child in element:
        if child.tag == f"{_WORD}p":
            yield _word_text(child)
        elif child.tag == f"{_WORD}tr":
            yield _line(text for cell in child.iter(f"{_WORD}tc") for text in _word_cell(cell))
        else:
            yield from _word(child)


def _word_cell(cell: ElementTree.Element) -> list[str]:
    span = cell.find(f"{_WORD}tcPr/{_WORD}gridSpan")
    return [" ".join(_word(cell)), *[""] * (_span(None if span is None else span.get(f"{_WORD}val")) - 1)]


def _word_text(paragraph: ElementTree.Element) -> str:
    """Without superscripts, which mark footnotes, and without text that was deleted."""
    raised = f"{_WORD}rPr/{_WORD}vertAlign[@{_WORD}val='superscript']"
    marks = {"tab": "\t", "br": "\n", "noBreakHyphen": "-"}
    return "".join(
        part.text or "" if part.tag.endswith("}t") else marks.get(part.tag.removeprefix(_WORD), "")
        for run in paragraph.iterfind(".//{*}r")
        if run.find(raised) is None
        for part in run
    )


def _html(text: str) -> str:
    import lxml.etree
    import lxml.html

    page = lxml.html.document_fromstring(f"<div>{text}</div>")
    lxml.etree.strip_elements(page, "script", "style", "sup", with_tail=False)
    for block in page.iter("p", "br", "div", "pre", "caption"):
        block.tail = "\n" + (block.tail or "")
    for table in reversed(list(page.iter("table"))):
        lines = "\n".join(_html_rows(table))
        table.clear(keep_tail=True)
        table.text = f"\n{lines}\n"
    return str(page.text_content())


def _html_rows(table: Any) -> Iterator[str]:
    """A cell that spans rows or columns leaves the others that it covers empty."""
    covered: dict[int, int] = {}  # for each column, the first row that is free again
    for number, row in enumerate(table.iter("tr")):
        cells: list[str] = []
        for cell in row.iterchildren("td", "th"):
            while covered.get(len(cells), 0) > number:
                cells.append("")
            if len(cells) > _MAX_SPAN:
                break
            for text in [cell.text_content(), *[""] * (_span(cell.get("colspan")) - 1)]:
                covered[len(cells)] = number + _span(cell.get("rowspan"))
                cells.append(text)
        yield _line(cells)


def _latex(text: str) -> str:
    text = _LATEX_START.sub(r"\\\\", re.sub(r"(?<!\\)%.*", "", text))
    rows = (re.split(r"(?<!\\)&", row) for row in _LATEX_ROW.split(text))
    return "\n".join(
        _line(part for cell in row for part in _latex_cell(cell)) if row[1:] else row[0] for row in rows
    )


def _latex_cell(cell: str) -> list[str]:
    spanning = re.search(rf"\\multicolumn\{{(\d+)\}}{_GROUP}", cell)
    if spanning:
        cell = cell.replace(spanning[0], "")
    for markup, plain in _LATEX_MARKUP:
        cell = re.sub(markup, plain, cell)
    return [cell, *[""] * (_span(spanning and spanning[1]) - 1)]
