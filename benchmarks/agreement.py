"""Rewrites the tables of docs/agreement.md: ``python -m benchmarks.agreement CORPUS_DIR``."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchmarks.agreement_fits import Pair, ladders

PAGE = Path(__file__).parents[1] / "docs" / "agreement.md"
MARKER = "<!-- Everything below is written by python -m benchmarks.agreement -->"
_SCORES = ("mgcv's criterion", "Ours at its λ", "Ours")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def share(flags: Iterable[bool]) -> str:
    outcomes = list(flags)
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})"


def summary(first: Sequence[Pair], higher: Sequence[Pair]) -> str:
    counts = {
        "Published models: our fit converged": (pair.fit.converged for pair in first),
        "… every edf agrees": (pair.edf_agrees for pair in first),
        "… edf, AIC and stored p-values agree": (pair.agrees(False) for pair in first),
        "… edf, AIC and precise p-values agree": (pair.agrees(True) for pair in first),
        "Higher rungs: every edf agrees": (pair.edf_agrees for pair in higher),
        "… or ours is the better optimum": (pair.edf_agrees or pair.better for pair in higher),
    }
    return table(["Check", "Passes"], ([check, share(flags)] for check, flags in counts.items()))


def scores(pair: Pair) -> list[str]:
    return [f"{score:.8g}" for score in (pair.score, pair.at_mgcv_lambdas.score, pair.fit.score)]


def finding(pair: Pair) -> str:
    if "edf_spread" in pair.precise and pair.edf_gap <= pair.precise["edf_spread"] + 0.01:
        return f"rounding moves mgcv's own edf by {pair.precise['edf_spread']:.2f}"
    if not pair.fit.converged:
        return "ours did not converge"
    if pair.better:
        return "ours is the better optimum"
    return "mgcv's is the better optimum" if pair.same_basis else "the bases differ"


def edf_misses(pairs: Iterable[Pair]) -> str:
    header = ["Analysis", "Largest k", "Method", "edf gap", *_SCORES, "Finding"]
    rows = (
        [
            pair.id,
            str(max(map(max, pair.fit.sizes))),
            pair.fit.spec.method,
            f"{pair.edf_gap:.2f}",
            *scores(pair),
            finding(pair),
        ]
        for pair in pairs
        if not pair.edf_agrees
    )
    return table(header, rows)


def other_misses(pairs: Iterable[Pair]) -> str:
    header = ["Analysis", *_SCORES, "AIC gap", "p gap", "p gap, precise"]
    rows = (
        [
            pair.id,
            *scores(pair),
            f"{pair.aic_gap:.2f}",
            *(f"{pair.p_gap(precise):.1%}" for precise in (False, True)),
        ]
        for pair in pairs
        if pair.edf_agrees and not (pair.agrees(False) and pair.agrees(True))
    )
    return table(header, rows)


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpus: Path) -> None:
    """Fit the analyses in CORPUS and their higher rungs, and compare them with mgcv's stored answers."""
    every = list(ladders(corpus))
    first, higher = [ladder[0] for ladder in every], [pair for ladder in every for pair in ladder[1:]]
    sections = {
        "Results": summary(first, higher),
        "Published models whose edf differs": edf_misses(first),
        "Published models whose AIC or p-values differ": other_misses(first),
        "Higher rungs whose edf differs": edf_misses(higher),
    }
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    tables = "".join(f"\n## {title}\n\n{body}\n" for title, body in sections.items())
    PAGE.write_text(f"{introduction}{MARKER}\n{tables}", encoding="utf-8")
    click.echo(sections["Results"])


if __name__ == "__main__":
    main()
