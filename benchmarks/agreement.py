"""Rewrites the tables of docs/agreement.md: ``python -m benchmarks.agreement CORPUS_DIR``."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from benchmarks.agreement_fits import Pair, Rung, ladders
from benchmarks.speed.tables import markdown, replace_section

PAGE = Path(__file__).parents[1] / "docs" / "agreement.md"
_SCORES = ("mgcv's criterion", "Ours at its λ", "Ours")


def share(flags: Iterable[bool]) -> str:
    outcomes = list(flags)
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.1%})"


def summary(first: Sequence[Rung], higher: Sequence[Rung]) -> str:
    checks: list[tuple[str, Sequence[Rung], Callable[[Pair], bool]]] = [
        ("Published models: our fit converged", first, lambda pair: pair.fit.converged),
        ("… every edf agrees", first, lambda pair: pair.edf_agrees),
        ("… edf, AIC and p-values agree", first, lambda pair: pair.agrees),
        ("Higher rungs: every edf agrees", higher, lambda pair: pair.edf_agrees),
        ("… or ours is the better optimum", higher, lambda pair: pair.edf_agrees or pair.better),
    ]
    rows = (
        [name, share(passes(rung.settled) for rung in rungs), share(passes(rung.stored) for rung in rungs)]
        for name, rungs, passes in checks
    )
    return markdown(["Check", "Against settled fits", "Against stored fits"], rows)


def scores(pair: Pair) -> list[str]:
    return [f"{score:.8g}" for score in (pair.theirs["score"], pair.at_mgcv_lambdas.score, pair.fit.score)]


def finding(rung: Rung) -> str:
    pair = rung.settled
    if (spread := pair.theirs.get("edf_spread")) and pair.edf_gap <= spread + 0.01:
        return f"rounding moves mgcv's own edf by {spread:.2f}"
    if not pair.fit.converged:
        return "ours did not converge"
    if pair.edf_agrees:
        return "the stored fit stopped early; settled, it is ours"
    if pair.better:
        return "ours is the better optimum"
    return "mgcv's is the better optimum" if pair.same_basis else "the bases differ"


def edf_misses(rungs: Iterable[Rung]) -> str:
    """With the settled fit's figures, unless only the stored one differs."""
    rows = []
    for rung in rungs:
        if not (pair := rung.stored if rung.settled.edf_agrees else rung.settled).edf_agrees:
            model = [pair.id, str(max(map(max, pair.fit.sizes))), pair.fit.spec.method]
            rows.append([*model, f"{pair.edf_gap:.2f}", *scores(pair), finding(rung)])
    return markdown(["Analysis", "Largest k", "Method", "edf gap", *_SCORES, "Finding"], rows)


def other_misses(rungs: Iterable[Rung]) -> str:
    header = ["Analysis", *_SCORES, "AIC gap", "p gap, settled", "p gap, stored"]
    rows = (
        [
            settled.id,
            *scores(settled),
            f"{settled.aic_gap:.2f}",
            f"{settled.p_gap:.1%}",
            f"{stored.p_gap:.1%}",
        ]
        for stored, settled in rungs
        if stored.edf_agrees and settled.edf_agrees and not (stored.agrees and settled.agrees)
    )
    return markdown(header, rows)


@click.command()
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpus: Path) -> None:
    """Fit the analyses in CORPUS and their higher rungs, and compare them with mgcv's answers."""
    every = list(ladders(corpus))
    first, higher = [ladder[0] for ladder in every], [rung for ladder in every for rung in ladder[1:]]
    sections = {
        "Results": summary(first, higher),
        "Published models whose edf differs": edf_misses(first),
        "Published models whose AIC or p-values differ": other_misses(first),
        "Higher rungs whose edf differs": edf_misses(higher),
    }
    replace_section(PAGE, "results", "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items()))
    click.echo(sections["Results"])


if __name__ == "__main__":
    main()
