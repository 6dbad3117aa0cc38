"""python -m checks.round_trip [PATTERN] needs Rscript, with mgcv, nlme, gamm4, caret and magrittr."""

from __future__ import annotations

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from checks.round_trip.audits import FAULTY_FORMULAS, audited_file, audited_formula
from checks.round_trip.jobs import FORMULAS, Job, formula_jobs, saved_jobs
from checks.round_trip.revisions import REVISED, revised_jobs
from edf_audit.model.errors import EdfAuditError


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose names match")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the models, which are saved only if it is new"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        if not (folder / "d.csv").exists():
            folder.mkdir(parents=True, exist_ok=True)
            _run_r("save.R", str(folder), "" if arguments.keep else arguments.pattern)
        jobs: list[Job] = []
        failures = []
        for name, case in _cases(folder):
            try:
                jobs += case() if re.search(arguments.pattern, name) else ()
            except (EdfAuditError, ValueError) as error:
                failures.append(f"{name}: {error}")
        for job, result in zip(jobs, _results(jobs, folder), strict=True):
            if fault := _fault(job, result):
                failures.append(f"{job.name}: {fault}\n    " + job.code.replace("\n", "\n    "))
    models = {(job.file, job.path) for job in jobs if job.file}
    print(
        *failures,
        f"{len(jobs)} calls for {len(models)} saved models and the formulas: {len(failures)} failed.",
        sep="\n",
    )
    return 1 if failures or not jobs else 0


def _cases(folder: Path) -> Iterator[tuple[str, Callable[[], Iterable[Job]]]]:
    for file in sorted(folder.glob("*.rds")):
        yield file.stem, partial(audited_file if file.stem.startswith("faulty") else saved_jobs, file)
    for name in FORMULAS:
        yield f"formula_{name}", partial(formula_jobs, name, folder)
    for name in FAULTY_FORMULAS:
        yield f"faulty_{name}", partial(audited_formula, name, folder)
    for name in REVISED:
        yield f"revised_{name}", partial(revised_jobs, name, folder)


def _results(jobs: list[Job], folder: Path) -> list[dict[str, str]]:
    if not jobs:
        return []
    with (folder / "jobs.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(asdict(jobs[0])))
        writer.writeheader()
        writer.writerows(map(asdict, jobs))
    _run_r("run.R", str(folder))
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _fault(job: Job, result: Mapping[str, str]) -> str | None:
    if result["error"]:
        return f"R stopped: {result['error']}"
    if result["differ"]:
        return f"it differs from the original in {result['differ']}"
    if job.rows not in (0, int(result["rows"])):
        return f"it has {result['rows']} rows, not {job.rows}"
    edf = [float(value) for value in result["edf"].split()]
    if job.edf and (
        len(edf) != len(job.edf) or any(abs(a - b) > job.tolerance for a, b in zip(edf, job.edf, strict=True))
    ):
        return f"its edf are {[round(a, 2) for a in edf]}, not {[round(b, 2) for b in job.edf]}"
    return None


def _run_r(script: str, *arguments: str) -> None:
    subprocess.run(
        ["Rscript", script, *arguments], cwd=Path(__file__).parent, check=True, stdout=subprocess.DEVNULL
    )


if __name__ == "__main__":
    sys.exit(main())
