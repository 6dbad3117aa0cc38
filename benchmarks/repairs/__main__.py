"""python -m benchmarks.repairs PART measures the repair. ``simulated`` and ``corpus`` need Rscript."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import Any

import pandas as pd

import edf_audit
from benchmarks.repairs import simulated
from benchmarks.repairs.data import FAULTS, simulate
from benchmarks.repairs.held_out import held_out_errors
from benchmarks.repairs.in_r import OUTCOMES, follow
from edf_audit.api.batch import one_blas_thread
from studies.corpus import read_manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("simulated", "corpus", "held-out"))
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=20, help="data sets for each fault, or splits")
    parser.add_argument("--in-r", type=int, default=13, help="how many of each fault's are refitted in R")
    parser.add_argument("--only", default="", help="a pattern for the faults or analyses")
    parser.add_argument("--manifest", type=Path, help="the folder of another corpus")
    parser.add_argument("--most-rows", type=int, default=1500, help="larger analyses are left out")
    parser.add_argument("--rows", type=Path, help="a CSV file for each model's own figures")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    with one_blas_thread():
        if arguments.part == "held-out":
            _show(rows := held_out_errors(seeds))
        elif arguments.part == "corpus":
            rows = _corpus(arguments.manifest, arguments.only, arguments.most_rows)
        else:
            rows = _simulated([f for f in FAULTS if re.search(arguments.only, f)], seeds, arguments.in_r)
    if arguments.rows:
        rows.to_csv(arguments.rows, index=False)


def _simulated(faults: list[str], seeds: range, in_r: int) -> pd.DataFrame:
    rows, advice = [], {}
    for fault in faults:
        for seed in seeds:
            figures, record = simulated.score(case := simulate(fault, seed))
            rows.append({"name": f"{fault} {seed}", "fault": fault} | figures)
            if seed in seeds[:in_r]:
                advice[f"{fault} {seed}"] = case.table, record
    _show(simulated.summary(scores := pd.DataFrame(rows)))
    return scores.merge(_followed(advice), how="left") if advice else scores


def _corpus(manifest: Path | None, only: str, most_rows: int) -> pd.DataFrame:
    advice, audited = {}, 0
    for analysis in read_manifest(manifest) if manifest else read_manifest():
        table = analysis.table()
        table = table if isinstance(table, pd.DataFrame) else pd.read_csv(table)
        if re.search(only, analysis.id) and len(table) <= most_rows:
            (record,) = edf_audit.audit(analysis.formula, data=table, **analysis.options).to_dict()["models"]
            audited += 1
            if record["repaired"]:
                advice[analysis.id] = table, record
    print(f"{len(advice)} of {audited} analyses were repaired.")
    return _followed(advice)


def _followed(advice: dict[str, tuple[pd.DataFrame, dict[str, Any]]]) -> pd.DataFrame:
    outcomes = follow(advice)
    _show(outcomes[outcomes["why"] != ""])
    print(f"Of {len(outcomes)} models:", outcomes[OUTCOMES].sum().to_dict())
    return outcomes


def _show(table: pd.DataFrame) -> None:
    print(table.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
