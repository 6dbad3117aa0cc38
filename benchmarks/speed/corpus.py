"""Published analyses. mgcv replays the rungs that the corpus's ``mgcv_results.json`` lists for each."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import edf_audit
from benchmarks.speed.clocks import best_time
from benchmarks.speed.peers import Job, Mgcv
from benchmarks.speed.tables import duration, times
from studies.corpus import read_manifest

HEADER = ["Analyses", "Audits", "mgcv", "Ratio of the totals", "Median ratio", "Slower than mgcv"]
_PATIENCE = 0.2
_BATCH = 15  # analyses for one R process
_R_ARGUMENTS = ("method", "select", "gamma", "scale", "rho", "discrete")


def measure(mgcv: Mgcv, folder: Path, wanted: Sequence[str], every: int) -> list[str]:
    listed = read_manifest(folder)
    analyses = [each for each in listed if each.id in wanted] if wanted else listed[::every]
    theirs = np.array(mgcv_times(mgcv, folder, [each.id for each in analyses]))
    ours = np.empty(len(analyses))
    for position, analysis in enumerate(analyses):
        table = pd.read_csv(analysis.folder / str(analysis.frame))
        audit = partial(edf_audit.audit, analysis.formula, data=table, **analysis.options)
        ours[position] = best_time(audit, patience=_PATIENCE)[0]
    totals = [duration(ours.sum()), duration(theirs.sum()), times(theirs.sum() / ours.sum())]
    spread = [times(float(np.median(theirs / ours))), str((ours > theirs).sum())]
    return [f"{len(ours)} of {len(listed)}", *totals, *spread]


def mgcv_times(mgcv: Mgcv, folder: Path, names: Sequence[str]) -> list[float]:
    entries = {entry["id"]: entry for entry in json.loads((folder / "analyses.json").read_text())}
    ladders = {each["id"]: each["rungs"] for each in json.loads((folder / "mgcv_results.json").read_text())}
    jobs = [_job(folder, entries[name], ladders[name]) for name in names]
    batches = (jobs[first : first + _BATCH] for first in range(0, len(jobs), _BATCH))
    return [refits.seconds for batch in batches for refits in mgcv.run(batch, _PATIENCE)]


def _job(folder: Path, entry: Mapping[str, Any], rungs: Sequence[Mapping[str, Any]]) -> Job:
    code = {name: entry[name] for name in ("family", "weights") if entry.get(name)}
    if entry.get("ar_start"):
        code["AR.start"] = f"as.logical({entry['ar_start']})"
    return Job(
        (folder / entry["frame"]).read_text(encoding="utf-8"),
        [{"formula": rung["formula"], "knots": rung.get("knots")} for rung in rungs],
        entry.get("engine", "gam"),
        {name: entry[name] for name in _R_ARGUMENTS if entry.get(name) is not None},
        code,
        entry["factors"],
    )
