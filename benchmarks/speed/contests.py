"""Whole audits inside one process, against other tools' refits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import edf_audit
from benchmarks.speed import peers
from benchmarks.speed.clocks import best_time, in_new_process
from benchmarks.speed.designs import Table
from benchmarks.speed.peers import Mgcv, Refits
from benchmarks.speed.tables import duration, edf_gap, gigabytes, times
from benchmarks.speed.workloads import LADDER, Workload
from edf_audit.model.results import ModelAudit

FEW_HEADER = ["Smooths", "Rows", "Audit", "`gam`", "Discrete `bam`", "gamrs", "edf gap to `gam`"]
LONG_HEADER = ["Smooths", "Rows", "Audit", "Peak memory", "Discrete `bam`"]
WIDE_HEADER = ["Model", "Rows", "Audit", "Peak memory", "One discrete `bam` at 2k"]
LARGEST_HEADER = ["Model", "Rows", "Audit", "Peak memory", "Time over that of a tenth"]
KINDS_HEADER = ["Kind", "Audit", "mgcv at k, 2k and 4k", "edf gap"]

_TOP_K = 10 * LADDER[-1]
_GAM_ROWS = 10_000  # beyond which `gam` takes minutes


@dataclass(frozen=True)
class Contests:
    """Each method gives the row of one workload."""

    mgcv: Mgcv
    seed: int

    def few(self, workload: Workload) -> list[str]:
        table = workload.simulate(self.seed)
        seconds, audit = _timed(workload, self.seed, _TOP_K)
        gam = self._refit("gam", workload, table, LADDER) if workload.rows <= _GAM_ROWS else None
        gamrs = peers.gamrs_refits(workload, table) if '"cr"' in workload.template else None
        rivals = [
            _against(each, seconds) for each in (gam, self._refit("bam", workload, table, LADDER), gamrs)
        ]
        return [
            *_named(workload),
            duration(seconds),
            *rivals,
            edf_gap(gam.gap(audit, LADDER) if gam else None),
        ]

    def long(self, workload: Workload) -> list[str]:
        (seconds, _), peak = in_new_process(_timed, workload, self.seed, _TOP_K)
        bam = self._refit("bam", workload, workload.simulate(self.seed), LADDER)
        return [*_named(workload), duration(seconds), gigabytes(peak), _against(bam, seconds)]

    def wide(self, workload: Workload) -> list[str]:
        (seconds, _), peak = in_new_process(_timed, workload, self.seed)
        bam = self._refit("bam", workload, workload.simulate(self.seed), [2])
        return [*_named(workload), duration(seconds), gigabytes(peak), _against(bam, seconds)]

    def pygam(self, workload: Workload) -> list[str]:
        table = workload.simulate(self.seed)
        columns = peers.features(table)
        gam = peers.pygam_model(columns.shape[1], 10).fit(columns, table["y"])
        seconds, peak = in_new_process(_timed_pygam, gam, columns, table["y"])
        bam = self._refit("bam", workload, table, [2])
        name = f"pyGAM, {columns.shape[1]} features"
        return [name, f"{workload.rows:,}", duration(seconds), gigabytes(peak), _against(bam, seconds)]

    def largest(self, workload: Workload) -> list[str]:
        (seconds, _), peak = in_new_process(_timed, workload, self.seed)
        tenth, _ = _timed(workload.with_rows(workload.rows // 10), self.seed)
        return [*_named(workload), duration(seconds), gigabytes(peak), times(seconds / tenth)]

    def kind(self, workload: Workload) -> list[str]:
        seconds, audit = _timed(workload, self.seed)
        found = self._refit(workload.function, workload, workload.simulate(self.seed), LADDER[:3])
        return [
            workload.name,
            duration(seconds),
            _against(found, seconds),
            edf_gap(found.gap(audit, LADDER[:3])),
        ]

    def _refit(self, function: str, workload: Workload, table: Table, multiples: Sequence[int]) -> Refits:
        return self.mgcv.refit(function, workload, table, [workload.formula(each) for each in multiples])


def _timed(workload: Workload, seed: int, max_k: int | None = None) -> tuple[float, ModelAudit]:
    table = workload.simulate(seed)
    return best_time(lambda: workload.audit(table, max_k=max_k).models[0])


def _timed_pygam(gam: object, columns: np.ndarray, y: np.ndarray) -> float:
    return best_time(partial(edf_audit.audit, gam, columns, y))[0]


def _named(workload: Workload) -> list[str]:
    return [workload.name, f"{workload.rows:,}"]


def _against(peer: Refits | None, ours: float) -> str:
    return "" if peer is None else f"{duration(peer.seconds)} ({times(peer.seconds / ours)})"
