"""Faulty models, audited and repaired from end to end: the code is the JSON's ``recommended``."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import edf_audit
from checks.round_trip.jobs import Job

REPAIRED: dict[str, dict[str, Any]] = {
    "spoilt ~ s(x) + s(z)": {},
    "fan ~ s(x)": {},
    "wide ~ s(x)": {"family": "poisson"},
    "grouped ~ s(x) + s(z)": {"group": "site"},
    'panel ~ s(day) + s(site, bs="re")': {},
    'season ~ s(month, bs="cc", k=6) + s(x)': {"time": "t"},
    "positive ~ s(x)": {},
    "zeros ~ s(x) + offset(log(area))": {"family": "poisson"},
    "y ~ s(x, k=4) + s(z)": {},
}


def repaired_jobs(formula: str, folder: Path) -> Iterator[Job]:
    result = edf_audit.audit(formula, data=folder / "shuffled.csv", **REPAIRED[formula])
    (record,) = result.to_dict()["models"]
    if record["repaired"] is None:
        raise ValueError("nothing was repaired")
    edf = tuple(term["edf"] for term in record["repaired"]["terms"])
    yield Job(formula, record["recommended"], table="shuffled.csv", edf=edf, tolerance=0.1, rows=record["n"])
