"""A million rows, and how time and memory grow on the way there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

from benchmarks.speed import peers
from benchmarks.speed.clocks import allocated, best_time, in_new_process
from benchmarks.speed.tables import Race, against, duration, times
from benchmarks.speed.workloads import LADDER, Workload
from edf_audit.model.results import ModelAudit

GROWTH_HEADER = ["Work", "Time", "Growth", "Allocated", "Growth", "Target"]
_MOST_BYTES = 2e9
_MOST_GROWTH = 12


def against_bam(workload: Workload, seed: int) -> Race:
    (seconds, audit), peak = in_new_process(_timed_audit, workload, seed)
    sizes = [(k,) for k in LADDER]
    found = peers.refit(peers.BAM, workload, workload.simulate(seed), sizes)
    work = f"{workload.describe()}; peak {peak / 1e9:.2f} GB ({against('2 GB', peak < _MOST_BYTES)})"
    return Race(work, seconds, peers.BAM, found.seconds, 1, found.gap(audit, sizes))


def growth(workload: Workload, seed: int) -> Iterator[list[str]]:
    """The workload at a tenth of its rows and at all of them, each against a tenth as many."""
    steps = [replace(workload, rows=workload.rows // divisor) for divisor in (100, 10, 1)]
    audits = (partial(step.audit, step.simulate(seed)) for step in steps)
    costs = [(best_time(audit)[0], allocated(audit)) for audit in audits]
    for step, (before, (seconds, memory)) in zip(steps[1:], pairwise(costs), strict=True):
        slower, larger = seconds / before[0], memory / before[1]
        target = against(f"{_MOST_GROWTH}x", max(slower, larger) <= _MOST_GROWTH)
        yield [
            step.describe(),
            duration(seconds),
            times(slower),
            f"{memory / 1e6:,.0f} MB",
            times(larger),
            target,
        ]


def _timed_audit(workload: Workload, seed: int) -> tuple[float, ModelAudit]:
    return best_time(partial(workload.audit, workload.simulate(seed)))
