"""Faulty models, audited from end to end. The recommended code has to give the repaired model's edf."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import edf_audit
from checks.round_trip.jobs import Job, promising, saved_job

FAULTY_FORMULAS: dict[str, dict[str, Any]] = {
    "heavy ~ s(x) + s(z)": {},
    "grouped ~ s(x) + s(z)": {"group": "site"},
    'panel ~ s(day) + s(site, bs="re")': {},
    'season ~ s(month, bs="cc", k=6) + s(x)': {"time": "t"},
    "positive ~ s(x)": {},
    "zeros ~ s(x) + offset(log(area))": {"family": "poisson"},
    "y ~ s(x, k=4) + s(z)": {},
}


def audited_file(file: Path) -> Iterator[Job]:
    table = file.with_name("shuffled.csv" if file.stem == "faulty_panel" else "d.csv")
    (record,) = edf_audit.audit(file, data=table).to_dict()["models"]
    job = replace(saved_job(record["name"], file), table=table.name, same="rows offsets", sorted=True)
    yield _recommended(job, record)


def audited_formula(formula: str, folder: Path) -> Iterator[Job]:
    result = edf_audit.audit(formula, data=folder / "shuffled.csv", **FAULTY_FORMULAS[formula])
    yield _recommended(Job(formula, "", table="shuffled.csv"), result.to_dict()["models"][0])


def _recommended(job: Job, record: dict[str, Any]) -> Job:
    if record["repaired"] is None:
        raise ValueError("the audit found nothing to repair")
    edf = tuple(term["edf"] for term in record["repaired"]["terms"])
    return promising(replace(job, name=f"{job.name}, repaired", code=record["recommended"]), edf, record["n"])
