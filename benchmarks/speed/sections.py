"""The command, and which measurements make up each table."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from benchmarks.speed import bases, commands, contests, corpus, workloads
from benchmarks.speed.clocks import output_of
from benchmarks.speed.contests import Contests
from benchmarks.speed.peers import Mgcv
from benchmarks.speed.tables import machine, markdown, replace_section
from benchmarks.speed.workloads import Workload

_PAGE = Path(__file__).parents[2] / "docs" / "speed.md"
_VERSIONS = 'cat("R ", format(getRversion()), ", mgcv ", format(packageVersion("mgcv")), sep = "")'


@dataclass(frozen=True)
class Run:
    contests: Contests
    only: tuple[str, ...]
    folder: Path | None
    every: int

    def rows(
        self, measure: Callable[[Workload], list[str]], candidates: Iterable[Workload]
    ) -> list[list[str]]:
        return [measure(each) for each in candidates if not self.only or each.name in self.only]

    def wide(self) -> list[list[str]]:
        return self.rows(self.contests.wide, workloads.WIDE) + self.rows(
            self.contests.pygam, [workloads.FEATURES]
        )

    def tasks(self) -> list[list[str]]:
        return self.rows(partial(commands.tasks, seed=self.contests.seed), workloads.TASKS)

    def published(self) -> list[list[str]]:
        assert self.folder is not None
        return [corpus.measure(self.contests.mgcv, self.folder, self.only, self.every)]


SECTIONS: dict[str, tuple[Sequence[str], Callable[[Run], Iterable[list[str]]]]] = {
    "few": (contests.FEW_HEADER, lambda run: run.rows(run.contests.few, workloads.FEW)),
    "long": (contests.LONG_HEADER, lambda run: run.rows(run.contests.long, workloads.LONG)),
    "wide": (contests.WIDE_HEADER, Run.wide),
    "largest": (contests.LARGEST_HEADER, lambda run: run.rows(run.contests.largest, workloads.LARGEST)),
    "kinds": (
        contests.KINDS_HEADER,
        lambda run: run.rows(run.contests.kind, (*bases.BASES, *workloads.KINDS)),
    ),
    "corpus": (corpus.HEADER, Run.published),
    "processes": (commands.PROCESSES_HEADER, lambda run: commands.processes()),
    "tasks": (commands.TASKS_HEADER, Run.tasks),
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
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that keeps mgcv's times for later runs.",
)
@click.option("--every", default=1, type=click.IntRange(1), help="Time only every Nth published analysis.")
@click.option("--seed", default=2027, show_default=True, help="For the simulated data.")
@click.option(
    "--page", default=_PAGE, type=click.Path(exists=True, path_type=Path), help="The page to update."
)
def main(
    names: tuple[str, ...],
    only: tuple[str, ...],
    folder: Path | None,
    cache: Path | None,
    every: int,
    seed: int,
    page: Path,
) -> None:
    """Time edf-audit beside its peers, and write the named tables, or all of them, in docs/speed.md."""
    if "corpus" in names and folder is None:
        raise click.UsageError("the corpus table needs --corpus DIR")
    if folder and not (folder / "mgcv_results.json").is_file():
        raise click.UsageError(f"{folder} has no mgcv_results.json, which lists the rungs of mgcv's ladders")
    if not shutil.which("Rscript"):
        raise click.ClickException("the benchmark needs Rscript, with the packages mgcv and jsonlite")
    hardware = machine(output_of(["Rscript", "-e", _VERSIONS]))
    for name in names or [name for name in SECTIONS if folder or name != "corpus"]:
        header, rows = SECTIONS[name]
        text = markdown(header, rows(Run(Contests(Mgcv(cache), seed), only, folder, every)))
        click.echo(f"{text}\n")
        if not only:
            replace_section(page, name, text)
            replace_section(page, "machine", hardware)
