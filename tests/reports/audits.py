"""Audits built by hand, so that each report can be checked against findings that are known."""

import math
from dataclasses import replace

import numpy as np

from edf_audit import Result
from edf_audit.model.loaded import ModelSummary, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.results import (
    Cause,
    Coefficient,
    Curve,
    HeldOutScore,
    ModelAudit,
    Rung,
    Shift,
    TermAudit,
)

HOSTILE = '=1+1<script>alert("x")</script>\x1b[2J\n# | [a](http://b) *c* $\\frac$ `d` \u202e&lt;'


def curve(*variables):
    grid = np.linspace(0, 1, 20)
    fitted = grid if len(variables) == 1 else np.outer(grid, grid**2)
    se = np.full_like(fitted, 0.1)
    points = tuple(np.random.default_rng(0).uniform(size=(len(variables), 50)))
    return Curve(variables, (grid,) * len(variables), fitted, se, 2 * fitted, se, (40,), points, points[0])


def term(label="s(x)", verdict="adequate", **changed):
    refitted = TermAudit(
        TermSummary(label, (10,), 9, 1, 3.0, basis="tp"),
        verdict,
        "The reason.",
        ratio=0.25,
        flag=False,
        k_index=1.0,
        k_check_p=0.5,
        log_p=math.log(0.01),
        log_p_limit=math.log(0.02),
        edf_limit=3.1,
        ladder=(Rung((10,), 3.0, 9), Rung((20,), 3.1, 19)),
        checked_to=(160,),
        recommended_k=(40,) if verdict == "too_small" else None,
        shift=Shift(0.2, {"x": 0.5}),
    )
    return replace(refitted, **changed)


def model(*terms, **changed):
    summary = ModelSummary(tuple(t.summary for t in terms), 400, "gaussian", "identity", "REML", 5, 100, True)
    causes = tuple(Cause(name, "not_found", "None.") for name in ("unequal_variance", "autocorrelation"))
    refitted = ModelAudit("fit.rds", "mgcv", summary, terms, AuditOptions(), True, True, causes=causes)
    return replace(refitted, **changed)


def unrefitted(ratio):
    verdict = "flagged" if ratio > 0.8 else "not_flagged"
    summary = TermSummary("s(x)", (10,), 9, 1, 1 + 8 * ratio)
    only = TermAudit(summary, verdict, "The reason.", ratio, ratio > 0.8)
    return ModelAudit("model.pkl", "pygam", ModelSummary((summary,)), (only,), AuditOptions())


def eventful(name="x"):
    """Something to say in every section, with ``name`` wherever a user's text can turn up."""
    small = term(name, "too_small", log_p=math.log(0.3), log_p_limit=-900.0, curve=curve(name))
    surface = term(f"te({name},z)", "understated", curve=curve(name, "z"), shift=Shift(5.0, {name: 0.25}))
    audit = model(
        small,
        surface,
        name=name,
        formula=f"y ~ s({name!r})",
        recommended=f"gam(y ~ s({name!r}, k = 40))",
        aic_limit=80.0,
        coefficients=(Coefficient(name, 0.00083, 0.00009, 0.00037, 0.0001),),
        causes=(
            Cause("overdispersion", "found", f"Dispersion 3 in {name}", remedy="family = nb()"),
            Cause("autocorrelation", "not_checked", "No order of the rows was given."),
        ),
        held_out=(HeldOutScore(name, -1, 2, 0, 0, 0, 0), HeldOutScore("k = 20", -0.5, 1, 0.5, 0.1, -1, 0.2)),
        notes=(name,),
        options=AuditOptions(cv=5),
    )
    return Result((audit,))
