"""Published analyses. mgcv replays the rungs that the corpus's ``mgcv_results.json`` lists for each."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import edf_audit
from benchmarks.speed.clocks import best_time
from benchmarks.speed.peers import Job, Refits, run_jobs
from benchmarks.speed.tables import Race, against, duration, markdown, races, times
from edf_audit.fitting import Model
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula
from studies.corpus import Analysis, read_manifest

_PATIENCE = 0.2
_R_ARGUMENTS = ("method", "select", "gamma", "scale", "rho", "discrete")
_SLOWEST_SHOWN = 5

Rungs = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Timing:
    name: str
    audit: float
    refits: Refits  # ours, of mgcv's rungs
    mgcv: Refits

    @property
    def gap(self) -> float:
        return float(np.abs(np.subtract(self.refits.edf[-1], self.mgcv.edf[-1])).max())


def measure(folder: Path, wanted: Sequence[str] = ()) -> str:
    entries = {entry["id"]: entry for entry in json.loads((folder / "analyses.json").read_text())}
    ladders = {each["id"]: each["rungs"] for each in json.loads((folder / "mgcv_results.json").read_text())}
    ours, left_out = {}, []
    for analysis in read_manifest(folder):
        if not wanted or analysis.id in wanted:
            try:
                ours[analysis.id] = _ours(analysis, ladders[analysis.id])
            except EdfAuditError:
                left_out.append(analysis.id)
    theirs = run_jobs([_job(folder, entries[name], ladders[name]) for name in ours], _PATIENCE)
    timings = [Timing(name, *ours[name], mgcv) for name, mgcv in zip(ours, theirs, strict=True)]
    return "\n\n".join(_report(timings, left_out))


def _ours(analysis: Analysis, rungs: Rungs) -> tuple[float, Refits]:
    table = pd.read_csv(analysis.folder / str(analysis.frame))

    def audit() -> object:
        return edf_audit.audit(analysis.formula, data=table, **analysis.options)

    def refit(rung: Mapping[str, Any]) -> Sequence[float]:
        options = {**analysis.options, "knots": rung.get("knots", {})}
        loaded = load_formula(rung["formula"], ReadOptions(data=table, **options), analysis.id)
        assert loaded.spec is not None and loaded.frame is not None
        return Model(loaded.spec, loaded.frame).fit().edf

    seconds, _ = best_time(audit, patience=_PATIENCE)
    return seconds, Refits(*best_time(lambda: [refit(rung) for rung in rungs], patience=_PATIENCE))


def _job(folder: Path, entry: Mapping[str, Any], rungs: Rungs) -> Job:
    return Job(
        str(folder / entry["frame"]),
        [{"formula": rung["formula"], "knots": rung.get("knots")} for rung in rungs],
        entry["family"],
        entry.get("engine", "gam"),
        {name: entry[name] for name in _R_ARGUMENTS if entry.get(name) is not None},
        entry["factors"],
        entry.get("weights"),
        entry.get("ar_start"),
    )


def _report(timings: Sequence[Timing], left_out: Sequence[str]) -> Iterator[str]:
    total, count = sum(each.mgcv.seconds for each in timings), len(timings)
    sides = {
        "the whole default audit": [each.audit for each in timings],
        "the same refits as mgcv": [each.refits.seconds for each in timings],
    }
    gap = float(np.median([each.gap for each in timings]))
    yield races(
        Race(f"{count} analyses, {side}", sum(seconds), "mgcv", total, 10, gap if "refits" in side else None)
        for side, seconds in sides.items()
    )
    for side, seconds in sides.items():
        slower = sum(ours > each.mgcv.seconds for ours, each in zip(seconds, timings, strict=True))
        yield f"With {side}, {slower} are slower than mgcv (target: {against('none', not slower)})."
    worst = sorted(timings, key=lambda each: each.mgcv.seconds / each.audit)[:_SLOWEST_SHOWN]
    yield markdown(
        ["Lowest ratios", "Audit", "Same refits", "mgcv", "Ratio of the audit"],
        (
            [
                t.name,
                *map(duration, (t.audit, t.refits.seconds, t.mgcv.seconds)),
                times(t.mgcv.seconds / t.audit),
            ]
            for t in worst
        ),
    )
    apart = [each.name for each in timings if each.gap > 0.1]
    yield (
        "The edf gap is the median at the top rung. "
        f"It is over 0.1 in {len(apart)}: {', '.join(apart) or 'none'}. "
        f"Left out of both sides, because edf-audit cannot fit them: {', '.join(left_out) or 'none'}."
    )
