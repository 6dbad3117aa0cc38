"""The steps of the study that simulate. The Snakefile runs them."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click
import pandas as pd

from simulations import agreement, beyond, gaussian, verdicts
from simulations.scoring.faults import FAULTS
from studies.jobs import PATH, read_jobs, shared_among_jobs, write_tables
from studies.records import Records, Task

_replicates = click.option("--replicates", type=click.IntRange(1), required=True, help="Data sets a setting.")
_seed = click.option("--seed", type=click.IntRange(0), required=True)


@click.group()
def main() -> None:
    """Simulations with a known truth."""


@main.command("gaussian")
@_replicates
@_seed
@shared_among_jobs
def gaussian_tasks(replicates: int, seed: int) -> list[Task]:
    """The paper's design."""
    return gaussian.tasks(replicates, seed)


@main.command("beyond")
@_replicates
@_seed
@shared_among_jobs
def beyond_tasks(replicates: int, seed: int) -> list[Task]:
    """What the paper leaves out."""
    return beyond.tasks(replicates, seed)


@main.command("verdicts")
@_replicates
@_seed
@click.option("--cache", type=PATH, help="Keeps the refits that do not depend on the audit.")
@shared_among_jobs
def verdict_tasks(replicates: int, seed: int, cache: Path | None) -> list[Task]:
    """Our own audit, against a known truth."""
    return [
        partial(_score, scenario, replicate, seed, cache)
        for scenario in verdicts.SCENARIOS
        for replicate in range(verdicts.data_sets(scenario, replicates))
    ]


def _score(scenario: str, replicate: int, seed: int, cache: Path | None) -> Records:
    return Records(verdicts.run(scenario, [replicate], scoring=True, seed=seed, cache=cache), pd.DataFrame())


@main.command("tabulate-verdicts")
@click.argument("fits", type=PATH, nargs=-1)
@click.option("--output", type=PATH, required=True)
def tabulate_verdicts(fits: tuple[Path, ...], output: Path) -> None:
    rows = read_jobs(fits, "verdicts").smooths
    traits = ("kind", "response", "method", "design")
    faults = f"^({'|'.join(FAULTS)})/"
    pooled = rows.assign(scenario=rows.scenario.str.replace(faults, "all faults/", regex=True))
    by_trait = pd.concat(verdicts.table(pooled, trait).rename(columns={trait: "among"}) for trait in traits)
    faulty = pooled[pooled.scenario != rows.scenario]
    tables = {
        "": pd.concat([verdicts.table(faulty), verdicts.table(rows)]),
        "_by_trait": by_trait,
        "_each": rows.drop(columns="task", errors="ignore"),
    }
    write_tables({output.stem + suffix: table for suffix, table in tables.items()}, output.parent)


@main.command("against-mgcv")
@click.argument("fits", type=PATH, nargs=-1)
@_seed
@click.option("--output", type=PATH, required=True)
def against_mgcv(fits: tuple[Path, ...], seed: int, output: Path) -> None:
    """Fit a random 200 of the simulated models again in mgcv."""
    found = agreement.compare(read_jobs(fits, "gaussian").smooths, read_jobs(fits, "beyond").smooths, seed)
    write_tables({output.stem: found}, output.parent)


if __name__ == "__main__":
    main()
