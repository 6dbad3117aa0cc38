"""Results as plain data: the JSON document, and the term table behind the DataFrame and the CSV."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from edf_audit.model import checks
from edf_audit.model.frame import Array
from edf_audit.model.repair import Conclusions, Repair, RepairedTerm
from edf_audit.model.results import Curve, Failure, ModelAudit, TermAudit
from edf_audit.model.spec import Size
from edf_audit.reports import faults, remedies, sections
from edf_audit.reports.reasons import reason
from edf_audit.reports.terms import name_of
from edf_audit.version import __version__

SCHEMA = 1
_NESTED = ("ladder", "shift", "k_margins", "checked_to", "curve")


def document(**fields: Any) -> dict[str, Any]:
    return strict({"schema": SCHEMA, "version": __version__, **fields})


def audit_document(models: Sequence[ModelAudit], failures: Sequence[Failure]) -> dict[str, Any]:
    return document(
        models=[model_record(model) for model in models], errors=[asdict(failure) for failure in failures]
    )


def term_rows(models: Sequence[ModelAudit]) -> list[dict[str, Any]]:
    return [
        strict(
            {"model": model.name} | {k: v for k, v in _term_record(model, term).items() if k not in _NESTED}
        )
        for model in models
        for term in model.terms
    ]


def strict(value: Any) -> Any:
    """Only what JSON can hold: no NumPy scalars or tuples, and None for NaN and infinity."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def model_record(model: ModelAudit) -> dict[str, Any]:
    summary = model.summary
    return {
        "name": model.name,
        "source": model.source,
        "n": summary.n,
        "rows_dropped": model.rows_dropped,
        "formula": model.formula,
        "family": summary.family,
        "link": summary.link,
        "method": summary.method,
        "tuned": summary.tuned,
        "edf_total": summary.edf_total,
        "aic": summary.aic,
        "aic_limit": model.aic_limit,
        "refitted": model.refitted,
        "untested": model.untested,
        "reproduced": model.reproduced,
        "recommended": remedies.recommended(model),
        "repaired": _repair_record(model, model.repaired) if model.repaired else None,
        "next_step": model.next_step,
        "coefficients": [asdict(coefficient) for coefficient in model.coefficients],
        "causes": list(dict.fromkeys(check.name for check in faults.found(model))),
        "checks": [_check_record(model, check) for check in model.checks],
        "held_out": [asdict(score) for score in model.held_out],
        "notes": sections.notes(model),
        "options": {name: value for name, value in asdict(model.options).items() if name != "spelling"},
        "terms": [_term_record(model, term) for term in model.terms],
    }


def _repair_record(model: ModelAudit, repair: Repair) -> dict[str, Any]:
    rough = repair.rough_curve
    return {
        "changes": [
            {
                "kind": step.change.kind,
                "sentence": remedies.sentence(model, step),
                "fault": step.fault,
                "in_code": not step.omitted,
            }
            for step in repair.steps
        ],
        **_conclusions_record(repair.conclusions),
        "remaining": [check.name for check in (*repair.remaining, *repair.unchecked)],
        "unresolved": repair.unresolved,
        "rough_curve": {"code": rough.code, **_conclusions_record(rough.conclusions)} if rough else None,
    }


def _conclusions_record(conclusions: Conclusions) -> dict[str, Any]:
    return {
        "family": conclusions.family,
        "terms": list(map(_repaired_term_record, conclusions.terms)),
        "coefficients": list(map(asdict, conclusions.coefficients)),
        "aic": conclusions.aic,
    }


def _repaired_term_record(term: RepairedTerm) -> dict[str, Any]:
    curve, original = term.curve, term.original
    return {
        "label": term.label,
        "original": original and original.label,
        "k": math.prod(term.k),
        "k_margins": term.k,
        "edf": term.edf,
        "p_value": _exp(term.log_p),
        "log_p": term.log_p,
        "shift": original and asdict(original.shift),
        "curve": curve
        and {"variables": curve.variables, "axes": curve.axes, **_estimate_record(curve.estimate, curve.se)},
    }


def _check_record(model: ModelAudit, check: checks.Check) -> dict[str, Any]:
    measured = check.measured
    variable, estimates = _main_figures(measured)
    return {
        "name": check.name,
        "status": check.status,
        "evidence": faults.evidence(model, check),
        "variable": variable if check.status == "found" else None,
        "estimates": estimates,
        "remedy": remedies.remedy(model, check),
        "along": check.along,
        "rows": measured.rows if isinstance(measured, checks.Outliers | checks.RepeatedRows) else (),
    }


def _main_figures(measured: checks.Measurement | None) -> tuple[str | None, Sequence[float]]:
    """A check's ``variable`` and ``estimates``."""
    match measured:
        case checks.CyclicEnds():
            return measured.variable, measured.better or ()
        case checks.MissingMainEffect():
            return measured.factors[0], ()
        case checks.UnequalVariance():
            return next(iter(measured.variables), None), [measured.ratio]
        case checks.Outliers() | checks.RepeatedRows() if measured.rows:
            return None, [len(measured.rows)]
        case checks.Overdispersion():
            return None, [measured.dispersion]
        case checks.SamplingWeights():
            return None, [measured.power]
        case checks.Autocorrelation():
            return measured.time, [measured.correlation]
        case checks.Clustering():
            return next(iter(measured.groups), None), [measured.correlation]
        case checks.SpatialCorrelation():
            return measured.coordinates[0], [measured.range, measured.share]
    return None, ()


def _term_record(model: ModelAudit, term: TermAudit) -> dict[str, Any]:
    summary, refit, k_check = term.summary, term.refit, term.k_check
    allowing = refit and refit.gain_allowing
    return {
        "label": summary.label,
        "title": name_of(term),
        "verdict": term.verdict,
        "k": math.prod(summary.k),
        "k_assumed": summary.k_assumed,
        "recommended_k": refit and _number_or_margins(refit.recommended_k),
        "heuristic_k": summary.heuristic_k,
        "k_margins": summary.k,
        "basis": summary.basis or None,
        "columns": summary.columns,
        "null_dim": summary.null_dim,
        "edf": summary.edf,
        "edf_exact": summary.edf_exact,
        "ratio": term.ratio,
        "flag": term.flag,
        "k_index": k_check and k_check.index,
        "k_check_p": k_check and k_check.p_value,
        "p_value": _exp(term.log_p),
        "p_value_limit": _exp(term.log_p_limit),
        "log_p": term.log_p,
        "log_p_limit": term.log_p_limit,
        "edf_limit": refit and refit.edf_limit,
        "edf_recommended": term.edf_recommended,
        "delta": refit and refit.delta,
        "ladder": [
            {"k": math.prod(rung.k), "edf": rung.edf, "k_margins": rung.k}
            for rung in (refit.ladder if refit else ())
        ],
        "stabilised": refit and refit.stabilised,
        "checked_to": refit and _number_or_margins(refit.checked_to),
        "gain": refit and refit.gain.value,
        "gain_allowing": allowing.value if allowing else None,
        "edf_allowing": allowing.edf if allowing else None,
        "shift": refit and asdict(refit.shift),
        "curve": _curve_record(refit.curve) if refit and refit.curve else None,
        "reason": reason(model, term),
        "reason_code": term.reason_code,
    }


def _curve_record(curve: Curve) -> dict[str, Any]:
    return {
        "variables": curve.variables,
        "axes": curve.axes,
        "as_fitted": _estimate_record(curve.fitted, curve.fitted_se),
        "larger_k": _estimate_record(curve.revised, curve.revised_se)
        | {"k": _number_or_margins(curve.revised_k)},
    }


def _estimate_record(estimate: Array, se: Array) -> dict[str, Any]:
    """To about four digits of the standard error, which halves the document."""
    places = 4 - math.floor(math.log10(np.nanmedian(se))) if np.nanmedian(se) > 0 else 12
    return {"estimate": estimate.round(places), "se": se.round(places)}


def _number_or_margins(k: Size | None) -> int | Size | None:
    return k[0] if k is not None and len(k) == 1 else k


def _exp(log_p: float | None) -> float | None:
    return None if log_p is None else math.exp(log_p)
