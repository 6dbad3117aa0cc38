"""The code to run in R for each model, and what it has to fit."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edf_audit.bases.registry import is_resizable
from edf_audit.fitting import Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.model.frame import row_count
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ModelSpec
from edf_audit.sources import read
from edf_audit.sources.code import model_code

STRUCTURE = "rows weights offsets terms knots family errors criterion"
NOT_REFITTED = {"gacv", "penalised_parametric"}  # these get the code for a doubled k
ON_AN_EARLIER_BASIS = {"rows_added"}  # which no call on all the rows can have
NEED_THE_TABLE = {"frame_removed"}

FORMULAS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "numbered_groups": ("d", 'grouped ~ s(x) + s(factor(id), bs="re")', {}),
    "numbered_curves": ("d", 'panel ~ s(day, k=6) + s(day, as.factor(id), bs="fs", k=4, m=1)', {}),
    "declared_groups": ("d", 'grouped ~ s(x) + s(id, bs="re") + month', {"factors": ["id", "Month"]}),
    "text_by": ("d", "y ~ arm + s(x, by=arm, k=6)", {"weights": "W"}),
    "words": ("d", "answer ~ s(x) + gappy", {"family": "binomial"}),
    "dates": ("d", "season ~ s(date) + s(x)", {}),
    "letter_case": ("d", "COUNT ~ s(X) + offset(log(Area))", {"family": "poisson", "method": "GCV"}),
    "series": ("d", "panel ~ s(day, k=6)", {"rho": 0.5, "ar_start": "first"}),
    "correlated": ("d", "panel ~ s(day, k=6)", {"correlation": "corAR1(form = ~ Day | Site)"}),
    "nested": ("d", "grouped ~ s(x)", {"random": "list(ID = ~1, plot = ~1)", "method": "REML"}),
    "crossed": ("d", "grouped ~ s(x)", {"random": "~ (1 | site) + (1 | month)"}),
    "spread": ("d", "fan ~ s(x)", {"weights": "varPower(form = ~X)"}),
    "series_with_offset": ("d", "panel ~ s(day, k=6) + offset(3 * z)", {"rho": 0.5}),
    "counts_in_series": ("d", "count ~ s(x)", {"family": "poisson", "rho": 0.2, "method": "fREML"}),
    "two_formulas": ("d", "list(fan ~ s(x) + ns(z, 3), ~ s(X, k=5))", {"family": "gaulss"}),
    "headings": (
        "sheet",
        '`yield (t/ha)` ~ s(rain) + s(`Month no`, bs="cc", k=5) + s(factor(farm), bs="re") + `Soil type`',
        {"knots": {"month no": (0.5, 12.5)}, "weights": "area"},
    ),
}


@dataclass(frozen=True)
class Job:
    name: str
    code: str
    file: str = ""  # of the original, which the code may refer to as fit
    path: str = ""  # to it, within the file
    table: str = ""  # which the code may refer to as data
    same: str = ""  # what has to be as in the original: see facts() in run.R
    sorted: bool = False  # whether the rows may be in another order
    edf: tuple[float, ...] = ()  # as promised
    tolerance: float = 0.05
    rows: int = 0


def saved_jobs(file: Path) -> Iterator[Job]:
    """At its own k the code has to give the original fit, and at a larger k the edf that ours has."""
    table = str(file.with_name("d.csv")) if file.stem in NEED_THE_TABLE else None
    for model in read(file, ReadOptions(data=table)):
        job = saved_job(model.name, file)
        if file.stem in NOT_REFITTED:
            yield replace(job, name=f"{job.name}, doubled", code=model.next_step or "", same=STRUCTURE)
            continue
        if model.spec is None or model.frame is None or model.saved is None:
            raise ValueError(model.obstacle)
        reproduce(Model(model.spec, model.frame), model.saved)
        same = STRUCTURE if file.stem in ON_AN_EARLIER_BASIS else f"{STRUCTURE} fit"
        yield replace(job, code=model_code(model, model.spec), same=same)
        yield _raised(replace(job, same=STRUCTURE), model)


def saved_job(name: str, file: Path) -> Job:
    path = re.sub(r"\$(gam|finalModel|fit)$", "", name.partition(".rds")[2])
    return Job(file.stem + path, "", file.name, re.sub(r"\$(\w+)", r"$`\1`", path))


def formula_jobs(name: str, folder: Path) -> Iterator[Job]:
    table, formula, options = FORMULAS[name]
    (model,) = read(formula, ReadOptions(data=folder / f"{table}.csv", **options))
    yield _raised(Job(name, "", table=f"{table}.csv"), model)


def promising(job: Job, edf: tuple[float, ...], rows: int) -> Job:
    """lme stops its search earlier than mgcv, and bam(discrete=TRUE) rounds the covariates.

    In "fs", "cs" and t2, rounding error in R can decide how the straight lines are penalised.
    """
    arbitrary, rough = re.search(r'"[fc]s"|t2\(', job.code), re.search("gamm|discrete", job.code)
    return replace(job, edf=edf, rows=rows, tolerance=0.25 if arbitrary else 0.1 if rough else 0.05)


def _raised(job: Job, model: LoadedModel) -> Job:
    assert model.spec is not None and model.frame is not None
    spec = _larger(model.spec)
    job = replace(job, name=f"{job.name}, larger", code=model_code(model, spec))
    return promising(job, Model(spec, model.frame).fit().edf, row_count(model.frame))


def _larger(spec: ModelSpec) -> ModelSpec:
    sizes = [
        tuple(math.ceil(1.4 * k) for k in smooth.k) if is_resizable(smooth) else smooth.k
        for smooth in spec.smooths
    ]
    return spec.with_sizes(sizes)
