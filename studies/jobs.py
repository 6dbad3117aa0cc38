"""What the commands that the Snakefile runs have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from math import isnan
from pathlib import Path
from typing import Any

import click
import pandas as pd

from edf_audit import EdfAuditError
from edf_audit.api.internals import render_csv, write_whole
from studies.records import Records, Task, run_share

PATH = click.Path(path_type=Path)


def shared_among_jobs(tasks: Callable[..., list[Task]]) -> Callable[..., None]:
    """Turn a function that lists tasks into a command that does one job's share of them."""

    @click.option("--job", default=0, help="Counted from 0.")
    @click.option("--jobs", default=1)
    @click.option("--every", default=1, help="Do only one task in so many.")
    @click.option("--output", type=PATH, required=True, help="A folder.")
    @wraps(tasks)
    def command(job: int, jobs: int, every: int, output: Path, **options: Any) -> None:
        try:
            run_share(tasks(**options)[::every], job, jobs).write(output)
        except EdfAuditError as error:
            raise click.ClickException(str(error)) from None

    return command


def read_jobs(folders: Sequence[Path], kind: str) -> Records:
    """The jobs of one kind, whose folders are in a folder of that name."""
    return Records.read([folder for folder in folders if folder.parent.name == kind])


def write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        rows = [{str(key): _rounded(value) for key, value in row.items()} for row in table.to_dict("records")]
        write_whole(folder / f"{name}.csv", render_csv(rows) or ",".join(table.columns))


def read_tables(folder: Path) -> dict[str, pd.DataFrame]:
    """A rival is called "null", which pandas would otherwise take for a missing value."""
    return {
        path.stem: pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in folder.glob("*.csv")
    }


def _rounded(value: object) -> object:
    if isinstance(value, float):
        return None if isnan(value) else float(f"{value:.7g}")
    return value
