"""The results as Markdown, and their places in the page."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from edf_audit.reports.files import write_whole


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"


def edf_gap(gap: float | None) -> str:
    return "" if gap is None else f"{gap:.2f}"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.1f}x"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def machine(mgcv: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "gamrs", "pygam"))
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {platform.system()}"
        + f". Python {platform.python_version()}, {libraries}; {mgcv}."
    )


def replace_section(page: Path, name: str, text: str) -> None:
    """Replace what lies between ``<!-- name -->`` and ``<!-- /name -->``."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    write_whole(page, f"{before}{opening}\n{text}\n{closing}{rest.split(closing)[1]}")
