"""Follows the advice: runs recommended code in R, and audits the model that it gives."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import edf_audit

OUTCOMES = ["runs", "edf_agree", "unchanged", "clean"]  # clean is unchanged, with no smooth unresolved


def follow(advice: Mapping[str, tuple[pd.DataFrame, dict[str, Any]]]) -> pd.DataFrame:
    """``advice`` holds each model's table and its JSON record. The result has a row for each."""
    with tempfile.TemporaryDirectory() as scratch:
        stems = {name: Path(scratch) / str(number) for number, name in enumerate(advice)}
        for name, (table, record) in advice.items():
            table.to_csv(stems[name].with_suffix(".csv"), index=False)
            stems[name].with_suffix(".R").write_text(record["recommended"], "utf-8")
        subprocess.run(["Rscript", Path(__file__).with_name("refit.R"), scratch], check=True)
        return pd.DataFrame([{"name": name} | _outcome(stems[name], advice[name][1]) for name in advice])


def _outcome(stem: Path, record: dict[str, Any]) -> dict[str, Any]:
    text = stem.with_suffix(".edf").read_text("utf-8")
    if not stem.with_suffix(".rds").exists():
        return dict.fromkeys(OUTCOMES, False) | {"why": text.strip()}
    promised = [term["edf"] for term in (record["repaired"] or record)["terms"]]
    edf = np.array(text.split(), dtype=float)
    agree = len(edf) == len(promised) and np.allclose(edf, promised, rtol=0.02, atol=0.1)
    outcome: dict[str, Any] = {
        "runs": True,
        "edf_agree": agree,
        "why": "" if agree else f"edf {edf.round(2)}, not {np.round(promised, 2)}; ",
    }
    try:
        (second,) = edf_audit.audit(stem.with_suffix(".rds"), data=stem.with_suffix(".rows.csv")).to_dict()[
            "models"
        ]
    except edf_audit.EdfAuditError as error:
        return outcome | {"unchanged": False, "clean": False, "why": f"{outcome['why']}{error}"}
    asked = [term["reason_code"] for term in second["terms"] if term["verdict"] == "too_small"]
    asked += [change["kind"] for change in (second["repaired"] or {}).get("changes", ())]
    asked += second["notes"][:1] * (not second["refitted"])
    left = asked + [term["reason_code"] for term in second["terms"] if term["verdict"] == "unresolved"]
    return outcome | {"unchanged": not asked, "clean": not left, "why": outcome["why"] + " ".join(left)}
