"""Lays blocks out as HTML that needs no script and no network."""

from __future__ import annotations

import base64
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from edf_audit.reports.blocks import Block, Title, printable
from edf_audit.reports.code import PAGE_WIDTH, code_lines
from edf_audit.version import __version__


def render_page(blocks: Sequence[Block], wide: bool = False) -> str:
    title = next((block.text for block in blocks if isinstance(block, Title)), "")
    page = _templates().get_template("page.html")
    return page.render(blocks=blocks, title=title, version=__version__, wide=wide)


def render_fragment(blocks: Sequence[Block]) -> str:
    """For a notebook: its styles reach nothing outside it."""
    return _templates().get_template("fragment.html").render(blocks=blocks)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("edf_audit.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["lines"] = lambda code: code_lines(code, PAGE_WIDTH)
    templates.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return templates
