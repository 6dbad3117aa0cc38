"""The study as one HTML report, and as a page of the manual."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from edf_audit.reports.blocks import Banner, Block, Bullets, Heading, Paragraph, Pictures, Title
from edf_audit.reports.files import write_whole
from edf_audit.reports.html import render_page
from edf_audit.reports.markdown import escape, render_markdown
from studies import display
from studies.claims import deciding
from studies.criteria import NOT_SUPPORTED, SUPPORTED, UNCHECKED
from studies.figures import FIGURES, Tables, png

_HERE = Path(__file__).parent
_WORDS = tomllib.loads((_HERE / "sections.toml").read_text(encoding="utf-8"))


def write_report(tables: Tables, results: Path) -> None:
    blocks = list(_opening(tables))
    for section in _WORDS["sections"]:
        name = section["name"]
        blocks += [Heading(section["title"]), Paragraph(section["text"])]
        if name in FIGURES:
            blocks.append(Pictures([(_saved(name, tables, results / "figures"), section["title"])]))
        blocks.append(_table(name, tables))
    write_whole(results / "report.html", render_page(blocks, wide=True))


def write_page(tables: Tables, page: Path) -> None:
    parts = [render_markdown(list(_opening(tables))), (_HERE / "running.md").read_text(encoding="utf-8")]
    for section in _WORDS["sections"]:
        name, shown = section["name"], section.get("manual", ())
        if shown:
            parts.append(render_markdown([Heading(section["title"]), Paragraph(section["text"])]))
        if "figure" in shown:
            _saved(name, tables, page.with_suffix(""))
            parts.append(f"![{escape(section['title'])}]({page.stem}/{name}.png)\n")
        if "table" in shown:
            parts.append(render_markdown([_table(name, tables)]))
    write_whole(page, "\n".join([*parts, render_markdown(list(_agreement(tables)))]))


def _opening(tables: Tables) -> Iterator[Block]:
    figures = tables["claim_figures"]
    yield Title(_WORDS["title"])
    yield Paragraph(_WORDS["introduction"])
    yield _headline(figures, tables["analyses"], tables["settings"].replicates.min())
    yield Heading("The claims")
    yield display.claims(deciding(figures))
    yield Heading("What the sample can and cannot show")
    yield Bullets(_WORDS["limits"])
    yield Heading("The figures behind each verdict")
    yield Paragraph(_WORDS["criterion"])
    yield display.claim_figures(figures)


def _headline(figures: pd.DataFrame, smooths: pd.DataFrame, replicates: int) -> Banner:
    verdicts = [set(each) - {UNCHECKED} for _, each in deciding(figures).groupby("id").verdict]
    groups = {
        "supported": {SUPPORTED},
        "supported on one basis and not on the other": {SUPPORTED, NOT_SUPPORTED},
        "not supported": {NOT_SUPPORTED},
        "cannot be checked on this sample": set(),
    }
    tally = {words: verdicts.count(kind) for words, kind in groups.items()}
    counts = "; ".join(f"{count} {words}" for words, count in tally.items() if count)
    sample = (
        f"The corpus has {len(smooths)} smooths in {smooths.analysis.nunique()} analyses, "
        f"and the simulation {replicates:,} data sets for each setting."
    )
    return Banner(f"Of {len(verdicts)} claims: {counts}.", "neutral", [sample])


def _table(name: str, tables: Tables) -> Block:
    return display.show(name, tables[name]) if len(tables[name]) else Paragraph("There are none.")


def _saved(name: str, tables: Tables, folder: Path) -> bytes:
    folder.mkdir(parents=True, exist_ok=True)
    image = png(name, tables)
    (folder / f"{name}.png").write_bytes(image)
    return image


def _agreement(tables: Tables) -> Iterator[Block]:
    figures, fits = tables["mgcv_corpus"], tables["mgcv_simulated"]
    yield Heading("Agreement with mgcv")
    yield Paragraph(_WORDS["agreement"].format(analyses=figures.analyses.iloc[0]))
    yield display.plain(figures.drop(columns="analyses"))
    yield Paragraph(_WORDS["differences"])
    yield _table("mgcv_corpus_differences", tables)
    others = fits[fits.outcome != "agrees"]
    better = (others.outcome == "ours is better").sum()
    yield Paragraph(
        f"Of a random {len(fits)} simulated fits, {len(fits) - len(others)} agree with mgcv within 0.01 edf. "
        f"Ours has the lower criterion in {better} of the other {len(others)}."
    )
    if len(others):
        yield Paragraph(_WORDS["optima"])
        shown = others[["setting", "formula", "method", "edf_difference", "score_difference"]]
        yield display.plain(shown.rename(columns=lambda name: name.replace("_", " ")))
