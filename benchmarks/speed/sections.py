"""The command, and which measurements make up each table."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click

from benchmarks.speed import commands, corpus, ladders, large
from benchmarks.speed.clocks import output_of
from benchmarks.speed.tables import machine, markdown, races, replace_section
from benchmarks.speed.workloads import MILLION, W1, W2

_PAGE = Path(__file__).parents[2] / "docs" / "speed.md"
_VERSIONS = 'cat("R ", format(getRversion()), ", mgcv ", format(packageVersion("mgcv")), sep = "")'


@dataclass(frozen=True)
class Run:
    seed: int
    only: tuple[str, ...]
    folder: Path | None

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    def contests(self, contests: Iterable[ladders.Contest]) -> str:
        wanted = (contest for contest in contests if self.wants(contest.workload.name))
        return races(race for contest in wanted for race in ladders.against_refits(contest, self.seed))

    def million(self) -> str:
        return races(large.against_bam(each, self.seed) for each in MILLION if self.wants(each.name))

    def growth(self) -> str:
        wanted = (each for each in MILLION if self.wants(each.name))
        return markdown(
            large.GROWTH_HEADER, (row for each in wanted for row in large.growth(each, self.seed))
        )

    def tasks(self) -> str:
        rows: Iterator[list[str]] = chain(
            commands.options(W2, self.seed),
            commands.large_files(MILLION[0], self.seed),
            commands.many_files(),
        )
        return markdown(commands.TASKS_HEADER, rows)

    def published(self) -> str:
        assert self.folder is not None
        return corpus.measure(self.folder, self.only)


SECTIONS: dict[str, Callable[[Run], str]] = {
    "ladders": lambda run: run.contests(ladders.CORE),
    "terms": lambda run: run.contests(ladders.OTHERS),
    "simulation": lambda run: races([ladders.simulation(W1, run.seed)]),
    "pygam": lambda run: races(
        race for each in (W1, W2) for race in ladders.against_gridsearch(each, run.seed)
    ),
    "processes": lambda run: races([commands.saved_in_r(), commands.saved_in_python()]),
    "million": Run.million,
    "growth": Run.growth,
    "tasks": Run.tasks,
    "corpus": Run.published,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option(
    "--only", multiple=True, help="Time this workload or analysis alone, and leave the page as it is."
)
@click.option(
    "--corpus",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with analyses.json, mgcv_results.json and their data.",
)
@click.option("--seed", default=2027, show_default=True, help="For the simulated data.")
@click.option(
    "--page", default=_PAGE, type=click.Path(exists=True, path_type=Path), help="The page to update."
)
def main(names: tuple[str, ...], only: tuple[str, ...], folder: Path | None, seed: int, page: Path) -> None:
    """Time edf-audit beside its peers, and write the named tables, or all of them, in docs/speed.md."""
    if "corpus" in names and folder is None:
        raise click.UsageError("the corpus table needs --corpus DIR")
    if not shutil.which("Rscript"):
        raise click.ClickException("the benchmark needs Rscript, with the packages mgcv and jsonlite")
    hardware = machine(output_of(["Rscript", "-e", _VERSIONS]))
    for name in names or [name for name in SECTIONS if folder or name != "corpus"]:
        text = SECTIONS[name](Run(seed, only, folder))
        click.echo(f"{text}\n")
        if not only:
            replace_section(page, name, text)
            replace_section(page, "machine", hardware)
