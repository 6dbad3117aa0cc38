"""The paper's procedure on one published analysis."""

from __future__ import annotations

from dataclasses import replace

from edf_audit import EdfAuditError
from edf_audit.api.internals import Model, ModelSpec, ParametricSpec, column_name, expand, parse, pointing_at
from studies.corpus import Analysis
from studies.procedure import Ladder, climb
from studies.records import Records, Row, smooth_rows

BASES = ("tp", "cr", "ps")
PUBLISHED = "published"  # in the column "basis", for the model as its source has it
_SMALLEST_P_SPLINE = 4


def refit(analysis: Analysis) -> Records:
    """As published and, if its smooths allow that, in each of the bases that the paper compares."""
    name = {"setting": analysis.id, "unit": analysis.dataset}
    about = name | {"field": analysis.field, "citation": analysis.citation, "source": _source(analysis)}
    try:
        model = analysis.model()
        published = _climbed(model)
    except EdfAuditError as error:
        return Records.of([about | {"basis": PUBLISHED, "problem": str(error)}])
    rows = [about | row | {"basis": PUBLISHED} for row in published.values()]
    for basis in BASES if _basis_can_change(model.spec) else ():
        spec = _in_basis(model.spec, basis)
        try:
            found = published if spec == model.spec else _climbed(Model(spec, model.frame))
        except EdfAuditError as error:
            found = {0: {"problem": str(error)}}
        rows += [about | row | {"basis": basis} for row in found.values()]
    return Records.of(rows, [name | rival for rival in _rivals(analysis, model)])


def _climbed(model: Model) -> dict[int, Row]:
    if all(smooth.random for smooth in model.spec.smooths):
        raise EdfAuditError("Its smooths are all random effects, which have no k.")
    ladder = climb(model)
    _require_second_rung(ladder)
    return smooth_rows(ladder, model)


def _require_second_rung(ladder: Ladder) -> None:
    if len(ladder.fits) == 1 and not ladder.settled:
        raise EdfAuditError(f"No larger k could be fitted: {ladder.stop}.")


def _rivals(analysis: Analysis, model: Model) -> list[Row]:
    """A rival that is another analysis gets its AIC from that analysis's own job."""
    rows: list[Row] = [{"kind": "published", "rival": rival} for rival in analysis.rivals]
    formulas = [("published", formula) for formula in analysis.parametric_rivals]
    formulas += [("null", analysis.null_formula)] if analysis.null_formula else []
    for kind, formula in formulas:
        row: Row = {"kind": kind, "rival": formula}
        try:
            aic = _without_smooths(model, formula).fit().aic
            rows.append(row | {"rival_aic": aic, "rival_aic_limit": aic})
        except EdfAuditError as error:
            rows.append(row | {"problem": str(error)})
    return rows


def _without_smooths(model: Model, formula: str) -> Model:
    """A rival on the very rows of the model, so it can use only the model's own variables."""
    with pointing_at(formula):
        terms = expand(parse(formula))
    parametric = tuple(ParametricSpec(tuple(map(column_name, term))) for term in terms.parametric)
    offsets = tuple(map(column_name, terms.offsets))
    used = {*offsets, *(name for term in parametric for name in term.variables)}
    if terms.smooths or column_name(terms.response) != model.spec.response or not used <= set(model.frame):
        raise EdfAuditError(f"'{formula}' must have the model's response, only its variables, and no smooth.")
    spec = replace(model.spec, smooths=(), parametric=parametric, offsets=offsets, intercept=terms.intercept)
    return Model(spec, model.frame)


def _basis_can_change(spec: ModelSpec) -> bool:
    return all(
        len(smooth.variables) == 1
        and smooth.k[0] >= _SMALLEST_P_SPLINE
        and all(margin.basis in BASES and not margin.knots and not margin.order for margin in smooth.margins)
        for smooth in spec.smooths
        if not smooth.random
    )


def _in_basis(spec: ModelSpec, basis: str) -> ModelSpec:
    smooths = [
        smooth if smooth.random else replace(smooth, margins=(replace(smooth.margins[0], basis=basis),))
        for smooth in spec.smooths
    ]
    return replace(spec, smooths=tuple(smooths))


def _source(analysis: Analysis) -> str:
    source = analysis.source
    return source if isinstance(source, str) else " ".join(map(str, source.values()))
