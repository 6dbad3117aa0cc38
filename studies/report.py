"""The study as one HTML report, and its main results as a page of the manual."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from edf_audit.api.internals import blocks, render_markdown, render_page, write_whole
from studies import display
from studies.claims import deciding
from studies.criteria import INCONCLUSIVE, NOT_SUPPORTED, SUPPORTED, UNCHECKED
from studies.figures import FIGURES, Tables, png

_HERE = Path(__file__).parent
_WORDS = tomllib.loads((_HERE / "sections.toml").read_text(encoding="utf-8"))


def write_report(tables: Tables, results: Path) -> None:
    parts = [*_main_results(tables), *_sections("details", tables, results / "figures")]
    write_whole(results / "report.html", render_page(parts, wide=True))


def write_page(tables: Tables, page: Path) -> None:
    running = (_HERE / "running.md").read_text(encoding="utf-8")
    write_whole(page, f"{render_markdown(list(_main_results(tables)))}\n{running}")


def _main_results(tables: Tables) -> Iterator[blocks.Block]:
    yield blocks.Title(_WORDS["title"])
    yield blocks.Paragraph(_WORDS["introduction"])
    yield from _sections("main", tables)
    yield blocks.Heading("What these samples cannot show")
    yield blocks.Bullets(_WORDS["caveats"])


def _sections(part: str, tables: Tables, figures: Path | None = None) -> Iterator[blocks.Block]:
    for section in _WORDS[part]:
        name = section["name"]
        if "title" in section:
            yield blocks.Heading(section["title"])
        yield from map(blocks.Paragraph, section["text"].split("\n\n"))
        if name == "claims":
            yield _headline(tables)
        if figures and name in FIGURES:
            figures.mkdir(parents=True, exist_ok=True)
            (figures / f"{name}.png").write_bytes(image := png(name, tables))
            yield blocks.Pictures([(image, section["title"])])
        table = tables[section.get("table", name)]
        yield display.show(name, table) if len(table) else blocks.Paragraph("There are none.")


def _headline(tables: Tables) -> blocks.Banner:
    outcomes = deciding(tables["claim_figures"]).groupby("id").verdict.agg(_outcome).value_counts(sort=False)
    counts = "; ".join(f"{count} {words}" for words, count in outcomes.sort_index(ascending=False).items())
    smooths, replicates = tables["analyses"], tables["settings"].replicates.min()
    sample = (
        f"The corpus has {len(smooths)} smooths in {smooths.analysis.nunique()} analyses, "
        f"and the simulation {replicates:,} data sets for each setting."
    )
    return blocks.Banner(f"Of {outcomes.sum()} claims: {counts}.", "neutral", [sample])


def _outcome(verdicts: pd.Series) -> str:
    """Of one claim, over the corpus and the simulation."""
    found = set(verdicts)
    if {SUPPORTED, NOT_SUPPORTED} <= found:
        return "split between the corpus and the simulation"
    return next(each for each in (NOT_SUPPORTED, SUPPORTED, INCONCLUSIVE, UNCHECKED) if each in found)
