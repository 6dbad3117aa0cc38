"""Changes of every kind that a repair makes, each to a model whose call makes it hard to write."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from checks.round_trip.jobs import Job, promising, saved_job
from edf_audit.fitting import Model
from edf_audit.model.frame import row_count
from edf_audit.model.options import ReadOptions
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import (
    CorrelationSpec,
    ErrorSpec,
    FamilySpec,
    MarginSpec,
    ModelSpec,
    ParametricSpec,
    SmoothSpec,
)
from edf_audit.model.spec.error_model import RandomSpec, VarianceSpec
from edf_audit.repairing.revised import revised_model
from edf_audit.sources import read
from edf_audit.sources.mgcv.code import RWriter

_SITE = Derived("site_factor", "factor", ("site",))


def _plus(spec: ModelSpec, margin: MarginSpec, k: int, predictor: int = 0) -> ModelSpec:
    added = SmoothSpec("added", (margin,), (k,), call=len(spec.smooths), predictor=predictor)
    return replace(spec, smooths=(*spec.smooths, added), method="REML")


def _moved(spec: ModelSpec, function: str, constant: float) -> Revision:
    first, *others = spec.smooths
    moved = replace(first, margins=(replace(first.margins[0], variables=("moved",), saved=None),))
    column = Derived("moved", function, first.variables, constant)  # type: ignore[arg-type]
    return Revision(replace(spec, smooths=(moved, *others)), (column,))


def _series(spec: ModelSpec) -> Revision:
    spec = replace(spec, errors=ErrorSpec.in_row_order(0.5, "starts"), method="fREML")
    return Revision(spec, (Derived("starts", "first", ("site",)),), ("site", "day"))


def _errors(spec: ModelSpec, errors: ErrorSpec) -> Revision:
    return Revision(replace(spec, errors=errors, method="ML"), (_SITE,) * (_SITE.name in errors.columns))


CHANGES: dict[str, Callable[[ModelSpec], Revision]] = {
    "nb": lambda spec: Revision(replace(spec, family=FamilySpec("nb", "log"), method="REML")),
    "quasi": lambda spec: Revision(replace(spec, family=FamilySpec("quasipoisson", "log"))),
    "scat": lambda spec: Revision(replace(spec, family=FamilySpec("scat"), method="REML")),
    "gaulss": lambda spec: Revision(
        replace(_plus(spec, MarginSpec(("x",)), 5, 1), family=FamilySpec("gaulss"), errors=ErrorSpec())
    ),
    "season": lambda spec: Revision(
        replace(_plus(spec, MarginSpec(("month",), "cr"), 4, 1), family=FamilySpec("gaulss"))
    ),
    "random": lambda spec: Revision(_plus(spec, MarginSpec((_SITE.name,), "re"), 12), (_SITE,)),
    "slope": lambda spec: Revision(
        _plus(spec, MarginSpec((_SITE.name, "centred"), "re"), 12),
        (_SITE, Derived("centred", "rescaled", ("x",), points=((0.5, 0), (0.8, 1)))),
    ),
    "curves": lambda spec: Revision(_plus(spec, MarginSpec(("x", _SITE.name), "fs", (1,)), 5), (_SITE,)),
    "january": lambda spec: Revision(
        replace(spec, parametric=(*spec.parametric, ParametricSpec(("january",)))),
        (Derived("january", "equals", ("month",), 1),),
    ),
    "halves": lambda spec: Revision(
        replace(spec, parametric=(ParametricSpec(("halves",)),)), (Derived("halves", "factor", ("half",)),)
    ),
    "cycle": lambda spec: Revision(
        _plus(spec, MarginSpec(("phase",), "cc", knots=((0.0, 12.0),)), 6),
        (Derived("phase", "modulo", ("t",), 12),),
    ),
    "surface": lambda spec: Revision(_plus(spec, MarginSpec(("lon", "lat")), 8)),
    "log": lambda spec: _moved(spec, "log", 0.5),
    "capped": lambda spec: _moved(spec, "at_most", 0.9),
    "factor": lambda spec: Revision(
        replace(spec, smooths=spec.smooths[1:], parametric=(ParametricSpec(("months",)),)),
        (Derived("months", "factor", ("month",)),),
    ),
    "weights": lambda spec: Revision(
        replace(spec, weights="precision"),
        (Derived("precision", "interpolated", ("x",), points=((0.1, 9), (0.9, 1))),),
    ),
    "held": lambda spec: Revision(
        replace(spec, smooths=(replace(spec.smooths[0], sp=(0.02,)), *spec.smooths[1:]))
    ),
    "fast": lambda spec: Revision(replace(spec, method="fREML")),
    "series": _series,
    "ar1": lambda spec: _errors(
        spec, ErrorSpec(CorrelationSpec("AR1", covariates=("day",), groups=(_SITE.name,)))
    ),
    "ar2": lambda spec: _errors(
        spec, ErrorSpec(CorrelationSpec("ARMA", (1.1, -0.4), fixed=True, groups=(_SITE.name,), p=2))
    ),
    "spread": lambda spec: Revision(
        replace(spec, errors=ErrorSpec(variance=VarianceSpec("Exp", "scaled")), method="ML"),
        (Derived("scaled", "rescaled", ("t",), points=((1, 0), (201, 1))),),
    ),
    "mixed": lambda spec: _errors(spec, ErrorSpec(random=(RandomSpec((_SITE.name,)),))),
    "power": lambda spec: _errors(spec, ErrorSpec(variance=VarianceSpec("Power", "x"))),
}

# A saved model of models.R or a formula, and the changes to make to it.
REVISED = {
    "rows_dropped": "scat gaulss random series ar1 ar2 power spread",
    "missing_values": "series cycle slope curves january",
    "subset_argument": "series surface weights",
    "weights_outside": "series log",
    "magrittr_dot": "random series capped",
    "offset_argument": "nb mixed fast",
    "bam_offset_discrete": "nb quasi random",
    "distributed_lag": "halves",
    "bam_offset_gaussian": "series",
    "sp_fixed": "random held",
    "by_factor": "held",
    "cyclic": "factor mixed season",
    "transformed": "series log",
    "gamm_subset": "gaulss ar1 series fast",
    "PANEL ~ s(day, k=6) + Gappy": "series ar1 random",
    "season ~ s(month, k=5) + s(x)": "factor cycle gaulss weights",
}


def revised_jobs(name: str, folder: Path) -> Iterator[Job]:
    file, table = folder / f"{name}.rds", "shuffled.csv" if "~" in name else "d.csv"
    (model,) = read(name if "~" in name else file, ReadOptions(data=folder / table))
    job = (
        Job(name, "")
        if "~" in name
        else replace(saved_job(model.name, file), same="rows offsets", sorted=True)
    )
    assert model.spec is not None and isinstance(model.writer, RWriter)
    for change in REVISED[name].split():
        revision = CHANGES[change](model.spec)
        frame, code = revised_model(model, revision).frame or {}, model.writer.revised(model, revision, None)
        changed = replace(job, name=f"{name}, {change}", code=code, table=table)
        yield promising(changed, Model(revision.spec, frame).fit().edf, row_count(frame))
