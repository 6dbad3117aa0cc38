"""Whole processes, imports included, and the tasks that have no peer."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.clocks import best_time, children_time, edf_audit_command, output_of
from benchmarks.speed.peers import HERE
from benchmarks.speed.tables import duration, times
from benchmarks.speed.workloads import Workload

PROCESSES_HEADER = ["Command", "Time", "Peer", "Its time"]
TASKS_HEADER = ["Model", "Audit", "Its repair", "HTML report", "Audit with `--cv 5`"]
_EXAMPLES = HERE.parent.parent / "examples"
_UNPICKLE = "import pickle, sys, pygam; print(pickle.load(open(sys.argv[1], 'rb')).statistics_['edof'])"


def processes() -> Iterator[list[str]]:
    in_r, in_python = _EXAMPLES / "fit.rds", _EXAMPLES / "model.pkl"
    contests: list[tuple[list[object], str, list[object]]] = [
        (
            [in_r, "--max-k", 80],
            "`Rscript` refitting by `gam`",
            ["Rscript", HERE / "loop.R", in_r, 10, 20, 40, 80],
        ),
        ([in_python], "`import pygam` and `pickle.load`", [sys.executable, "-c", _UNPICKLE, in_python]),
    ]
    for arguments, peer, command in contests:
        ours, _ = best_time(partial(edf_audit_command, *arguments), children_time)
        theirs, _ = best_time(partial(output_of, command), children_time)
        name = f"`edf-audit {Path(str(arguments[0])).name}`"
        yield [name, duration(ours), peer, f"{duration(theirs)} ({times(theirs / ours)})"]


def tasks(workload: Workload, seed: int) -> list[str]:
    """The repair is part of the audit, and is timed from its first line of progress."""
    table, marks = workload.simulate(seed), []

    def progress(message: str) -> None:
        marks.append((message, time.process_time()))

    start = time.process_time()
    result = workload.audit(table, progress=progress)
    end = time.process_time()
    repair = end - next((at for message, at in marks if "remedy" in message or "repaired" in message), end)
    with TemporaryDirectory() as folder:
        report, _ = best_time(partial(result.report, Path(folder) / "report.html"))
    folds, _ = best_time(partial(workload.audit, table, cv=5))
    return [workload.name, *map(duration, (end - start, repair, report, folds))]
