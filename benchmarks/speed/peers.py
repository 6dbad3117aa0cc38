"""The other tools' side: bare refits at each size, with no checks and no verdicts."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.speed.clocks import MOST_RUNS, PATIENCE, best_time, output_of
from benchmarks.speed.workloads import LADDER, Table, Workload
from edf_audit.model.results import ModelAudit
from edf_audit.model.spec import Size

HERE = Path(__file__).parent
GAM, BAM, GAMRS = "`gam`", "discrete `bam`", "gamrs"
_ENGINES: dict[str, tuple[str, dict[str, Any]]] = {
    GAM: ("gam", {"method": "REML"}),
    BAM: ("bam", {"method": "fREML", "discrete": True}),
}


@dataclass(frozen=True)
class Refits:
    seconds: float
    edf: Sequence[Sequence[float]]  # by rung, then by smooth

    def gap(self, audit: ModelAudit, sizes: Sequence[Size]) -> float:
        """The largest difference from an audit's edf, with each smooth at the largest k that both fitted."""
        gaps = []
        for index, term in enumerate(audit.terms):
            theirs = {size: edf[index] for size, edf in zip(sizes, self.edf, strict=True)}
            ladder = term.refit.ladder if term.refit else ()
            gaps += [abs(rung.edf - theirs[rung.k]) for rung in ladder if rung.k in theirs][-1:]
        return max(gaps)


@dataclass(frozen=True)
class Job:
    """One ladder for refits.R."""

    data: str  # the path of a CSV file
    rungs: Sequence[Mapping[str, Any]]  # each has a formula, and may have knots
    family: str
    engine: str
    arguments: Mapping[str, Any] = field(default_factory=dict)  # passed to the engine as they are
    factors: Sequence[str] = ()
    weights: str | None = None
    ar_start: str | None = None


def run_jobs(jobs: Sequence[Job], patience: float = PATIENCE) -> list[Refits]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "jobs.json"
        request = {"jobs": [asdict(job) for job in jobs], "most_runs": MOST_RUNS, "patience": patience}
        path.write_text(json.dumps(request))
        return [Refits(**found) for found in json.loads(output_of(["Rscript", HERE / "refits.R", path]))]


def mgcv(
    peer: str, formulas: Sequence[str], table: Table, family: str = "gaussian", factors: Sequence[str] = ()
) -> Refits:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        pd.DataFrame(table).to_csv(path, index=False)
        rungs = [{"formula": formula} for formula in formulas]
        return run_jobs([Job(str(path), rungs, f"{family}()", *_ENGINES[peer], factors)])[0]


def refit(peer: str, workload: Workload, table: Table, sizes: Sequence[Size]) -> Refits:
    if peer == GAMRS:
        return min((_gamrs(workload, table, sizes, m) for m in ("REML", "fREML")), key=lambda r: r.seconds)
    return mgcv(peer, [workload.formula(size) for size in sizes], table, workload.family, workload.factors)


def _gamrs(workload: Workload, table: Table, sizes: Sequence[Size], method: str) -> Refits:
    import gamrs

    gamrs.set_blas_threads(1)
    columns = features(workload, table)

    def edf_at(k: int) -> list[float]:
        terms = [gamrs.CrTerm(column, k=k) for column in range(workload.smooths)]
        return gamrs.Gam(terms=terms, family=workload.family, method=method).fit(columns, table["y"]).edf_

    return Refits(*best_time(lambda: [edf_at(k) for (k,) in sizes]))


def features(workload: Workload, table: Table) -> np.ndarray:
    return np.column_stack([table[name] for name in workload.covariates])


def pygam_model(smooths: int, k: int) -> Any:
    from pygam import LinearGAM, s
    from pygam.terms import TermList

    return LinearGAM(TermList(*(s(column, n_splines=k) for column in range(smooths))))


def gridsearch(columns: np.ndarray, y: np.ndarray) -> float:
    """The seconds that pyGAM takes to choose λ at each k of the ladder."""
    smooths = columns.shape[1]
    return best_time(
        lambda: [pygam_model(smooths, k).gridsearch(columns, y, progress=False) for k in LADDER]
    )[0]
