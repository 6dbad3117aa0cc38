"""The results as Markdown, and their places in the page."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from edf_audit.reports.files import write_whole

_SAME_EDF = 0.1  # the audit's own tolerance


@dataclass(frozen=True)
class Race:
    """One piece of work, done by us and by a peer."""

    work: str
    ours: float
    peer: str
    theirs: float
    target: float | None  # for their time over ours
    edf_gap: float | None  # None where the two do not estimate the same thing

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def cells(self) -> list[str]:
        gap = "" if self.edf_gap is None else f"{self.edf_gap:.3f}"
        if (self.edf_gap or 0) > _SAME_EDF:
            gap = f"**{gap}**"
        target = "" if self.target is None else against(f"{self.target:,g}x", self.ratio >= self.target)
        return [
            self.work,
            duration(self.ours),
            self.peer,
            duration(self.theirs),
            times(self.ratio),
            target,
            gap,
        ]


def against(target: str, met: bool) -> str:
    return f"{target}, {'met' if met else '**missed**'}"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.1f}x"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def races(found: Iterable[Race]) -> str:
    header = ["Work", "edf-audit", "Peer", "Its time", "Ratio", "Target", "edf gap"]
    return markdown(header, (race.cells() for race in found))


def machine(mgcv: str) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = os.environ.get("OPENBLAS_CORETYPE")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "gamrs", "pygam"))
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, {platform.system()}"
        + (f", OpenBLAS held to its {kernels} kernels on both sides" if kernels else "")
        + f". Python {platform.python_version()}, {libraries}; {mgcv}."
    )


def replace_section(page: Path, name: str, text: str) -> None:
    """Replace what lies between ``<!-- name -->`` and ``<!-- /name -->``."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    write_whole(page, f"{before}{opening}\n{text}\n{closing}{rest.split(closing)[1]}")
