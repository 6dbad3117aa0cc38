"""The question that the paper raises and cannot answer: is k really too small, and does it matter?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from edf_audit import EdfAuditError
from studies.corpus import Analysis
from studies.intervals import share
from studies.models import CLEARED, audited, gravest
from studies.records import Records, Row
from studies.study import LEVEL, with_columns

_Z = 1.96
_MOVE = 2  # standard errors


def audit_rows(analysis: Analysis) -> Records:
    """A row for each smooth that has a k. The audit is told nothing of times, groups or places."""
    about = {"setting": analysis.id, "unit": analysis.dataset}
    try:
        model = audited(analysis.formula, analysis.table(), **analysis.options)
    except EdfAuditError as error:
        return Records.of([about | {"problem": str(error)}])
    terms = [term for term in model["terms"] if term["verdict"] != "not_applicable"]
    if not terms or not model["refitted"]:
        return Records.of([about | {"problem": "It could not be refitted with a larger k."}])
    whole = {"gravest": gravest(terms)["verdict"], "faults": ", ".join(model["causes"]), **conclusions(model)}
    return Records.of(
        about | whole | {"smooth": term["label"], "verdict": term["verdict"], "reason": term["reason_code"]}
        for term in terms
    )


def conclusions(model: Mapping[str, Any]) -> dict[str, bool]:
    """What differs in the repaired model, among the smooths and coefficients that both models have."""
    repaired = model["repaired"] or {"terms": [], "coefficients": []}
    before = {term["label"]: term for term in model["terms"] if term["verdict"] != "not_applicable"}
    smooths = [(before[term["original"]], term) for term in repaired["terms"] if term["original"] in before]
    pairs = [(old["p_value"], new["p_value"]) for old, new in smooths]
    signs = [_signs(one["coefficients"]) for one in (model, repaired)]
    return {
        "repaired": bool(model["repaired"]),
        "p_crosses": any((old < LEVEL) != (new < LEVEL) for old, new in pairs if None not in (old, new)),
        "coefficient_crosses": any(signs[0][name] != signs[1][name] for name in signs[0].keys() & signs[1]),
        "curve_moves": any((new["shift"]["standard_errors"] or 0) > _MOVE for _, new in smooths),
    }


def _signs(coefficients: list[dict[str, Any]]) -> dict[str, int]:
    """On which side of zero each 95% interval lies, if on either."""
    return {
        each["name"]: (each["estimate"] > _Z * each["se"]) - (each["estimate"] < -_Z * each["se"])
        for each in coefficients
        if not each["name"].startswith("(Intercept)") and None not in (each["estimate"], each["se"])
    }


def table(audits: pd.DataFrame, models: pd.DataFrame) -> Iterator[Row]:
    """``models`` are the analyses that the paper's procedure was run on."""
    flags = ["repaired", "p_crosses", "coefficient_crosses", "curve_moves"]
    rows = with_columns(audits, ["setting", "unit", "problem", "gravest", "faults", *flags])
    rows = (
        rows[rows.problem.isna()]
        .drop_duplicates("setting")
        .astype(dict.fromkeys(flags, bool))
        .set_index("unit")
    )
    groups = {
        "all": rows,
        "discrepant": rows[rows.setting.isin(models.setting[models.discrepant])],
        "k is too small": rows[rows.gravest == "too_small"],
    }
    for name, own in groups.items():
        measures = {
            "k is too small for some smooth": own.gravest == "too_small",
            "none is too small, but one is unresolved": own.gravest == "unresolved",
            "every smooth is cleared": own.gravest.isin(CLEARED),
            "another fault was found": own.faults != "",
            "the repaired model differs": own.repaired,
            "a conclusion changes in it": own.p_crosses | own.coefficient_crosses,
            "a smooth's p-value crosses 0.05": own.p_crosses,
            "a coefficient's interval crosses zero": own.coefficient_crosses,
            "a curve moves by over two standard errors": own.curve_moves,
        }
        for measure, values in measures.items():
            yield {"sample": name, "measure": measure, "statistic": "share", **share(values)._asdict()}
