"""Rewrites the table of docs/agreement.md: ``python -m benchmarks.agreement CORPUS_DIR``."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from benchmarks.agreement_fits import Pair, ladders
from benchmarks.speed.tables import markdown, replace_section

PAGE = Path(__file__).parents[1] / "docs" / "agreement.md"


def share(flags: Iterable[bool]) -> str:
    outcomes = list(flags)
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})"


def summary(first: Sequence[Pair], higher: Sequence[Pair]) -> str:
    rows = [
        ["As published: our fit converged", share(pair.fit.converged for pair in first)],
        ["… every edf agrees", share(pair.edf_agrees for pair in first)],
        ["… edf, AIC and p-values agree", share(pair.agrees for pair in first)],
        ["At a larger k: every edf agrees", share(pair.edf_agrees for pair in higher)],
        ["… or ours is the better optimum", share(pair.edf_agrees or pair.better for pair in higher)],
    ]
    return markdown(["Check", "Fits"], rows)


def finding(pair: Pair) -> str:
    if pair.edf_agrees:
        return f"AIC differs by {pair.aic_gap:.2f}, p by {pair.p_gap:.0%}"
    if (spread := pair.theirs.get("edf_spread")) and pair.edf_gap <= spread + 0.01:
        return f"rounding moves mgcv's own edf by {spread:.2f}"
    if not pair.fit.converged:
        return "ours did not converge"
    if pair.better:
        return "ours is the better optimum"
    return "mgcv's is the better optimum" if pair.same_basis else "the bases differ"


def differences(pairs: Iterable[Pair]) -> str:
    """Lower criteria are better. Where ours at mgcv's λ equals mgcv's, the two only stopped elsewhere."""
    header = [
        "Analysis",
        "Largest k",
        "Method",
        "edf gap",
        "mgcv's criterion",
        "Ours at its λ",
        "Ours",
        "Finding",
    ]
    rows = (
        [
            *(pair.id, str(max(map(max, pair.fit.sizes))), pair.fit.spec.method, f"{pair.edf_gap:.2f}"),
            *(f"{score:.8g}" for score in (pair.theirs["score"], pair.at_mgcv_lambdas.score, pair.fit.score)),
            finding(pair),
        ]
        for pair in pairs
    )
    return markdown(header, rows)


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpus: Path) -> None:
    """Fit the analyses in CORPUS and their higher rungs, and list those that differ from mgcv's answers."""
    every = list(ladders(corpus))
    first, higher = [ladder[0] for ladder in every], [pair for ladder in every for pair in ladder[1:]]
    replace_section(PAGE, "results", results := summary(first, higher))
    click.echo(f"{results}\n\n{differences(pair for pair in first if not pair.agrees)}\n")
    click.echo(differences(pair for pair in higher if not pair.edf_agrees))


if __name__ == "__main__":
    main()
