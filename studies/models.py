"""How the study meets a model: to refit it by hand, or to have it audited."""

from __future__ import annotations

from typing import Any

from edf_audit import Result, audit
from edf_audit.api.internals import AuditOptions, Model, ReadOptions, audit_model, load_formula

CLEARED = ("adequate", "understated", "at_limit")


def bind(formula: str, data: Any, **options: Any) -> Model:
    loaded = load_formula(formula, ReadOptions(data=data, **options))
    assert loaded.spec is not None and loaded.frame is not None
    return Model(loaded.spec, loaded.frame)


def audited(formula: str, data: Any, **options: Any) -> dict[str, Any]:
    """The model's part of the audit's JSON document."""
    return dict(audit(formula, data=data, **options).to_dict()["models"][0])


def unrepaired(formula: str, data: Any, **options: Any) -> dict[str, Any]:
    """The same verdicts, without the repair that follows them and can take longer than they do."""
    hints = {name: options[name] for name in ("time", "group", "space") if name in options}
    found = audit_model(load_formula(formula, ReadOptions(data=data, **options)), AuditOptions(**hints))
    return dict(Result((found,)).to_dict()["models"][0])


def gravest(terms: list[dict[str, Any]]) -> dict[str, Any]:
    """The smooth whose verdict asks most of the user."""
    return max(terms, key=lambda term: (term["verdict"] == "too_small", term["verdict"] == "unresolved"))
