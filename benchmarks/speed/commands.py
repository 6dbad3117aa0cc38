"""Whole processes, imports included, and the tasks that have no peer."""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import edf_audit
from benchmarks.speed.clocks import best_time, children_time, edf_audit_command, output_of
from benchmarks.speed.peers import HERE
from benchmarks.speed.tables import Race, duration
from benchmarks.speed.workloads import LADDER, Workload
from edf_audit.sources.table.read import read_table

TASKS_HEADER = ["Task", "Command", "Library"]
_EXAMPLES = HERE.parent.parent / "examples"
_FILES = 48
_UNPICKLE = "import pickle, sys, pygam; print(pickle.load(open(sys.argv[1], 'rb')).statistics_['edof'])"


def saved_in_r() -> Race:
    path = _EXAMPLES / "fit.rds"
    arguments = (path, "--max-k", LADDER[-1])
    ours, _ = best_time(partial(edf_audit_command, *arguments), children_time)
    theirs, printed = best_time(
        partial(output_of, ["Rscript", HERE / "loop.R", path, *LADDER]), children_time
    )
    edf = dict(zip(LADDER, (line.split() for line in printed.splitlines()), strict=True))
    terms = edf_audit.audit(path, max_k=LADDER[-1]).models[0].terms
    lasts = [term.refit.ladder[-1] for term in terms if term.refit]
    gap = max(abs(last.edf - float(edf[last.k[0]][i])) for i, last in enumerate(lasts))
    return Race("`edf-audit fit.rds`", ours, "`Rscript` running the loop", theirs, 2, gap)


def saved_in_python() -> Race:
    path = _EXAMPLES / "model.pkl"
    ours, printed = best_time(partial(edf_audit_command, path, "--json"), children_time)
    theirs, total = best_time(partial(output_of, [sys.executable, "-c", _UNPICKLE, path]), children_time)
    gap = abs(json.loads(printed)["models"][0]["edf_total"] - float(total))
    return Race("`edf-audit model.pkl`", ours, "`import pygam` and `pickle.load`", theirs, 2, gap)


def options(workload: Workload, seed: int) -> Iterator[list[str]]:
    """The audit with each of its dearer options, at the default largest k."""
    with TemporaryDirectory() as name:
        data, report = Path(name) / "data.csv", Path(name) / "report.html"
        pd.DataFrame(workload.simulate(seed)).to_csv(data, index=False)
        formula = workload.formula()
        rival = formula.rpartition(" + ")[0]
        audit, words = partial(edf_audit.audit, formula, data=data), (data, "--formula", formula)
        tasks: dict[str, tuple[tuple[object, ...], Callable[[], object]]] = {
            f"audit {workload.name}": (words, audit),
            "with `--cv 5`": ((*words, "--cv", 5), partial(audit, cv=5)),
            "with an HTML report": ((*words, "--report", report), lambda: audit().report(report)),
            "`compare` with a model of one smooth fewer": (
                ("compare", *words, "--formula", rival),
                partial(edf_audit.compare, [formula, rival], data=data),
            ),
        }
        for task, (arguments, call) in tasks.items():
            command, _ = best_time(partial(edf_audit_command, *arguments), children_time)
            yield [task, duration(command), duration(best_time(call)[0])]


def large_files(workload: Workload, seed: int) -> Iterator[list[str]]:
    table = pd.DataFrame(workload.simulate(seed))
    with TemporaryDirectory() as name:
        for suffix, write in (("csv", table.to_csv), ("parquet", table.to_parquet)):
            path = Path(name) / f"data.{suffix}"
            write(path, index=False)
            command = partial(edf_audit_command, path, "--formula", workload.formula(), "--no-refit")
            task = f"{workload.rows:,} rows of `.{suffix}`, {path.stat().st_size / 1e6:.0f} MB"
            yield [f"read {task}", "", duration(best_time(partial(_read_columns, path))[0])]
            yield ["read and fit them, with `--no-refit`", duration(best_time(command, children_time)[0]), ""]


def many_files() -> Iterator[list[str]]:
    """In elapsed time, since the point of more jobs is to use more cores."""
    with TemporaryDirectory() as name:
        paths = [shutil.copy(_EXAMPLES / "fit.rds", Path(name) / f"{i}.rds") for i in range(_FILES)]
        for jobs in (1, 2):
            command, _ = best_time(partial(edf_audit_command, *paths, "--jobs", jobs), time.perf_counter)
            library, _ = best_time(partial(edf_audit.audit, paths, jobs=jobs), time.perf_counter)
            yield [f"{_FILES} files with `--jobs {jobs}` (elapsed)", duration(command), duration(library)]


def _read_columns(path: Path) -> object:
    table = read_table(path)
    return [table.column(name) for name in table.names]
