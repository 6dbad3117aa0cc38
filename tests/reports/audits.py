"""Audits built by hand, so that each report can be checked against findings that are known."""

import math
from dataclasses import fields, replace

import numpy as np

from edf_audit import Result
from edf_audit.model.checks import Check, Overdispersion
from edf_audit.model.loaded import ModelSummary, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.results import (
    NEEDS_ACTION,
    Coefficient,
    Curve,
    Gain,
    HeldOutScore,
    KCheck,
    ModelAudit,
    Refit,
    Rung,
    TermAudit,
)
from edf_audit.model.shift import Shift

HOSTILE = '=1+1<script>alert("x")</script>\x1b[2J\n# | [a](http://b) *c* $\\frac$ `d` \u202e&lt;'
USUAL_REASONS = {
    "adequate": "no_gain",
    "understated": "edf_rises",
    "too_small": "larger_basis_better",
    "unresolved": "explained_by_fault",
    "flagged": "ratio_high",
    "not_flagged": "ratio_low",
}


def curve(*variables):
    grid = np.linspace(0, 1, 20)
    fitted = grid if len(variables) == 1 else np.outer(grid, grid**2)
    se = np.full_like(fitted, 0.1)
    points = tuple(np.random.default_rng(0).uniform(size=(len(variables), 50)))
    return Curve(variables, (grid,) * len(variables), fitted, se, 2 * fitted, se, (40,), points, points[0])


def term(label="s(x)", verdict="adequate", reason_code=None, **changed):
    """``changed`` may name fields of the smooth or of its refit."""
    refit = Refit(
        ladder=(Rung((10,), 3.0, 9), Rung((20,), 3.1, 19)),
        stabilised=True,
        checked_to=(160,),
        edf_limit=3.1,
        delta=0.03,
        gain=Gain(25.0 if verdict in NEEDS_ACTION else 0.4, 3.1),
        gain_allowing=None,
        recommended_k=(40,) if verdict in ("too_small", "understated") else None,
        held_sp=(),
        obstruction=None,
        shift=Shift(0.2, 0.002, {"x": 0.5}),
        curve=None,
    )
    refit = replace(refit, **{f.name: changed.pop(f.name) for f in fields(Refit) if f.name in changed})
    summary = TermSummary(label, (10,), 9, 1, 3.0, basis="tp")
    code = reason_code or USUAL_REASONS[verdict]
    refitted = TermAudit(
        summary, verdict, code, 0.25, False, KCheck(1.0, 0.5), math.log(0.01), math.log(0.02), 3.1, refit
    )
    return replace(refitted, **changed)


def model(*terms, **changed):
    summary = ModelSummary(tuple(t.summary for t in terms), 400, "gaussian", "identity", "REML", 5, 100, True)
    checks = tuple(Check(name, "not_found", (("x",),)) for name in ("unequal_variance", "autocorrelation"))
    refitted = ModelAudit("fit.rds", "mgcv", summary, terms, AuditOptions(), True, True, checks=checks)
    return replace(refitted, **changed)


def unrefitted(ratio):
    verdict = "flagged" if ratio > 0.8 else "not_flagged"
    summary = TermSummary("s(x)", (10,), 9, 1, 1 + 8 * ratio)
    only = TermAudit(summary, verdict, USUAL_REASONS[verdict], ratio, ratio > 0.8)
    return ModelAudit("model.pkl", "pygam", ModelSummary((summary,)), (only,), AuditOptions())


def eventful(name="x"):
    """Something to say in every section, with ``name`` wherever a user's text can turn up."""
    small = term(name, "too_small", log_p=math.log(0.3), log_p_limit=-900.0, curve=curve(name))
    surface = term(
        f"te({name},z)", "understated", curve=curve(name, "z"), shift=Shift(5.0, 0.3, {name: 0.25})
    )
    audit = model(
        small,
        surface,
        name=name,
        formula=f"y ~ s({name!r})",
        recommended=f"gam(y ~ s({name!r}, k = 40))",
        aic_limit=80.0,
        coefficients=(Coefficient(name, 0.00083, 0.00009, 0.00037, 0.0001),),
        checks=(
            Check("overdispersion", "found", measured=Overdispersion(3.0)),
            Check("clustering", "not_found", ((name,),)),
            Check("autocorrelation", "not_checked", exemption="no_candidate"),
        ),
        held_out=(HeldOutScore(name, -1, 2, 0, 0, 0, 0), HeldOutScore("k = 20", -0.5, 1, 0.5, 0.1, -1, 0.2)),
        notes=(name,),
        options=AuditOptions(cv=5),
    )
    return Result((audit,))
