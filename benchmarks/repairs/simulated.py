"""The true error and the coverage of the model as fitted and of the repaired one."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import pandas as pd

import edf_audit
from benchmarks.repairs.data import EFFECT, Simulated
from edf_audit.auditing.refit import audit_with_data
from edf_audit.fitting import Fit, Model
from edf_audit.model.frame import Array
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.repairing.remedies.space import EXPONENTIAL
from edf_audit.repairing.revised import revised_model
from edf_audit.repairing.run import repair
from edf_audit.reports.numbers import Z_95
from edf_audit.searching.baseline import as_fitted
from edf_audit.sources import read


def score(case: Simulated) -> tuple[dict[str, Any], dict[str, Any]]:
    """The figures, and the audit's JSON record."""
    (loaded,) = read(case.formula, ReadOptions(data=case.table, **case.keywords))
    start = time.process_time()
    first = audit_with_data(loaded, AuditOptions())
    middle = time.process_time()
    audit = repair(loaded, first)
    figures: dict[str, Any] = {"time": (time.process_time() - start) / (middle - start)}
    assert audit.recipe is not None
    revised = revised_model(loaded, audit.recipe.revision)
    fit = Model(audit.recipe.revision.spec, revised.frame or {}).fit(sp=audit.recipe.sp)
    own = _true_error(first.fitted, loaded, case.truth)
    figures["error"] = _true_error(fit, revised, case.truth) / own
    (ideal,) = read(case.ideal[0], ReadOptions(data=case.table, **case.ideal[1]))
    knowing = as_fitted(ideal)[1]
    figures["ideal_error"] = _true_error(knowing, ideal, case.truth) / own
    estimate, se = next(row[1:] for row in knowing.parametric() if row[0] == "dose")
    figures["covers_ideal"] = abs(estimate - EFFECT) < Z_95 * se
    (record,) = edf_audit.Result((audit,)).to_dict()["models"]
    for name, model in (("fitted", record), ("repaired", record["repaired"] or record)):
        dose = next(each for each in model["coefficients"] if each["name"] == "dose")
        figures[f"covers_{name}"] = abs(dose["estimate"] - EFFECT) < Z_95 * dose["se"]
    figures["changes"] = " ".join(change["kind"] for change in (record["repaired"] or {}).get("changes", ()))
    return figures, record


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    scores = scores.assign(no_worse=scores["error"] <= 1.05, ideal_no_worse=scores["ideal_error"] <= 1.05)
    scores["tripled"] = scores["time"] > 3
    how = {
        "error": "median",
        "no_worse": "mean",
        "ideal_no_worse": "mean",
        "covers_fitted": "mean",
        "covers_repaired": "mean",
        "covers_ideal": "mean",
        "time": "median",
        "tripled": "mean",
    }
    return pd.concat([scores, scores.assign(fault="all")]).groupby("fault", sort=False).agg(how)


def _true_error(fit: Fit, model: LoadedModel, truth: Array) -> float:
    """The mean squared error of the linear predictor, less any term that stands for correlated errors."""
    frame = model.frame or {}
    eta = fit.predict(frame)[0]
    for index, smooth in enumerate(fit.spec.smooths):
        margin = smooth.margins[0]
        if smooth.random or margin.basis == "fs" or (margin.basis, *margin.order[:1]) == ("gp", EXPONENTIAL):
            eta = eta - fit.smooth_values(index, frame)[0]
    rows = np.arange(len(truth)) if model.row_names is None else model.row_names - model.row_names.min()
    return float(np.mean((eta - truth[rows]) ** 2))
