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
from joblib import Memory

from benchmarks.speed.clocks import MOST_RUNS, PATIENCE, best_time, output_of
from benchmarks.speed.designs import Table
from benchmarks.speed.workloads import LADDER, Workload, factors
from edf_audit.model.results import ModelAudit

HERE = Path(__file__).parent
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "gam": {"method": "REML"},
    "gamm": {"method": "REML"},
    "bam": {"method": "fREML", "discrete": True},
}
_CODE_OPTIONS = ("weights", "random", "correlation")  # spelt alike in an audit and in R


@dataclass(frozen=True)
class Refits:
    seconds: float
    edf: Sequence[Sequence[float]]  # by rung, then by smooth

    def gap(self, audit: ModelAudit, multiples: Sequence[int]) -> float | None:
        """The largest difference from an audit's edf, with each smooth at the largest k that both fitted."""
        gaps = []
        for index, term in enumerate(audit.terms):
            ladder = term.refit.ladder if term.refit else ()
            sizes = [tuple(multiple * k for k in ladder[0].k) for multiple in multiples] if ladder else []
            theirs = {size: edf[index] for size, edf in zip(sizes, self.edf, strict=False)}
            gaps += [abs(rung.edf - theirs[rung.k]) for rung in ladder if rung.k in theirs][-1:]
        return max(gaps, default=None)


@dataclass(frozen=True)
class Job:
    """One ladder for refits.R."""

    table: str  # the text of a CSV file
    rungs: Sequence[Mapping[str, Any]]  # each has a formula, and may have knots
    engine: str
    arguments: Mapping[str, Any]  # passed to the engine as they are
    code: Mapping[str, str]  # further arguments, as R code
    factors: Sequence[str] = field(default_factory=list)


def _run(jobs: list[dict[str, Any]], patience: float) -> str:
    with TemporaryDirectory() as folder:
        for number, job in enumerate(jobs):
            (path := Path(folder) / f"{number}.csv").write_text(job["table"], encoding="utf-8")
            job["table"] = str(path)
        path = Path(folder) / "jobs.json"
        path.write_text(json.dumps({"jobs": jobs, "most_runs": MOST_RUNS, "patience": patience}))
        return output_of(["Rscript", HERE / "refits.R", path])


@dataclass(frozen=True)
class Mgcv:
    cache: Path | None = None  # keeps the times of jobs that were run before

    def run(self, jobs: Sequence[Job], patience: float = PATIENCE) -> list[Refits]:
        printed = Memory(self.cache, verbose=0).cache(_run)([asdict(job) for job in jobs], patience)
        return [Refits(**found) for found in json.loads(printed)]

    def refit(self, function: str, workload: Workload, table: Table, formulas: Sequence[str]) -> Refits:
        code = {name: workload.options[name] for name in _CODE_OPTIONS if name in workload.options}
        if "rho" in workload.options:
            code |= {"rho": str(workload.options["rho"]), "AR.start": f"{workload.options['ar_start']} == 1"}
        text, rungs = pd.DataFrame(table).to_csv(index=False), [{"formula": each} for each in formulas]
        job = Job(
            text, rungs, function, _ARGUMENTS[function], code | {"family": workload.family}, factors(table)
        )
        return self.run([job])[0]


def features(table: Table) -> np.ndarray:
    return np.column_stack([column for name, column in table.items() if name != "y"])


def gamrs_refits(workload: Workload, table: Table) -> Refits:
    """By the faster of its two criteria."""
    import gamrs

    gamrs.set_blas_threads(1)
    columns, family = features(table), workload.family.removesuffix("()")

    def ladder(method: str) -> Refits:
        def edf_at(k: int) -> list[float]:
            terms = [gamrs.CrTerm(column, k=k) for column in range(columns.shape[1])]
            return gamrs.Gam(terms=terms, family=family, method=method).fit(columns, table["y"]).edf_

        return Refits(*best_time(lambda: [edf_at(10 * multiple) for multiple in LADDER]))

    return min(map(ladder, ("REML", "fREML")), key=lambda refits: refits.seconds)


def pygam_model(smooths: int, k: int) -> Any:
    from pygam import LinearGAM, s
    from pygam.terms import TermList

    return LinearGAM(TermList(*(s(column, n_splines=k) for column in range(smooths))))
