"""A model from a formula and a table."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edf_audit.formula.code import FitCall
from edf_audit.formula.columns import as_numbers, complete_frame
from edf_audit.formula.error_structures import error_columns
from edf_audit.formula.family import family_code, read_family, read_method
from edf_audit.formula.names import matching_names, suggestion
from edf_audit.formula.parser import parse, pointing_at
from edf_audit.formula.smooths import SmoothCall, smooth_specs
from edf_audit.formula.terms import Terms, expand_each, with_dot_as
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, column_name, rewrite, walk
from edf_audit.formula.variables import (
    AR_START,
    WEIGHTS,
    check_covariates_vary,
    model_columns,
    near_level_notes,
    numbered_group_notes,
)
from edf_audit.model.errors import DataError, FormulaError
from edf_audit.model.frame import Array, Column, Frame, numeric, take_rows
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ErrorSpec, ModelSpec, ParametricSpec, SmoothSpec
from edf_audit.model.spec.model import PredictorSpec
from edf_audit.sources.mgcv.argument_code import revised_arguments
from edf_audit.sources.mgcv.mixed_options import typed_errors
from edf_audit.sources.mgcv.table_code import formula_writer
from edf_audit.sources.table.read import Table, read_table
from edf_audit.sources.table_rows import TableRows


def load_formula(formula: str, options: ReadOptions, name: str | None = None) -> LoadedModel:
    tree = parse(formula)
    family = read_family(options.family, options.link)
    _check_settings(options)
    errors, options = typed_errors(options)
    table = read_table(options.data, options.factors)
    with pointing_at(formula):
        tree = with_dot_as(tree, _unused_columns(tree, table, options))
        terms, *later = formulas = expand_each(tree, family)
        _check_terms(formulas, tree)
        calls = [(j, SmoothCall(call)) for j, own in enumerate(formulas) for call in own.smooths]
        columns = error_columns(errors, table)
        for j, own in enumerate(formulas):
            columns |= model_columns(own, [call for a, call in calls if a == j], family, table)
        censored = [column_name(terms.response)] if family.name == "cnorm" else []
        frame, rows = complete_frame(columns | _option_columns(options, table), censored)
        knots = _knots(options.knots, [call for _, call in calls])
        smooths = tuple(
            _in_predictor(smooth, calls[smooth.call][0])
            for smooth in smooth_specs([call for _, call in calls], frame, knots)
        )
    spec = ModelSpec(
        response=column_name(terms.response),
        smooths=smooths,
        parametric=tuple(
            ParametricSpec(tuple(map(column_name, term)), predictor=j)
            for j, own in enumerate(formulas)
            for term in own.parametric
        ),
        intercept=terms.intercept,
        family=family,
        method=read_method(options.method, family, options.family),
        weights=WEIGHTS if WEIGHTS in frame else None,
        offsets=tuple(map(column_name, terms.offsets)),
        later=tuple(PredictorSpec(own.intercept, tuple(map(column_name, own.offsets))) for own in later),
        select=options.select,
        gamma=options.gamma,
        scale=options.scale,
        errors=errors,
    )
    _check_data(spec, frame, rows, options)
    model = LoadedModel(
        name=name or " ".join(formula.split()),
        source="formula",
        spec=spec,
        frame=table.design_columns(options, rows) | frame,
        rows_dropped=len(table) - len(rows),
        notes=(*numbered_group_notes(spec, frame), *near_level_notes(frame)),
    )
    model = TableRows(table, rows).beside(model, _names_used(tree, options))
    writer = formula_writer(_fit_call(tree, spec, options), model, table, options)
    inputs = {
        table.find(n): table.column(n) for n in _names_used(tree, options) - frame.keys() if table.has(n)
    }
    return replace(model, writer=replace(writer, inputs=take_rows(inputs, rows)))


def _in_predictor(smooth: SmoothSpec, index: int) -> SmoothSpec:
    return (
        replace(smooth, predictor=index, label=smooth.label.replace("(", f".{index}(", 1))
        if index
        else smooth
    )


def _check_settings(options: ReadOptions) -> None:
    if options.data is None:
        raise DataError("A formula needs a table of data.")
    if options.exposure is not None:
        raise FormulaError("In a formula, an exposure is written + offset(log(exposure)).")
    if not 0 < options.gamma < math.inf:
        raise FormulaError(f"gamma must be a positive number, not {options.gamma}.")
    if not -1 < options.rho < 1:
        raise FormulaError(f"rho must be between -1 and 1, not {options.rho}.")
    if not math.isfinite(options.scale):
        raise FormulaError(f"scale must be a number, not {options.scale}.")


def _check_terms(formulas: Sequence[Terms], tree: Node) -> None:
    if not any(terms.smooths for terms in formulas):
        raise Mistake("The formula has no smooth to audit. Write one as s(x)", tree.span)
    for offset in (offset for terms in formulas for offset in terms.offsets[1:]):
        raise Mistake("mgcv uses only a formula's first offset. Join them as offset(a + b)", offset.span)


def _names_used(tree: Node, options: ReadOptions) -> set[str]:
    names = {node.name for node in walk(tree) if isinstance(node, Name)}
    return names | {name for name in (options.weights, options.ar_start) if isinstance(name, str)}


def _unused_columns(tree: Node, table: Table, options: ReadOptions) -> list[str]:
    """What ``.`` stands for."""
    names = _names_used(tree, options)
    if "." not in names:
        return []
    used = {found for name in names for found in matching_names(name, table.names)}
    return [name for name in table.names if name not in used]


def _option_columns(options: ReadOptions, table: Table) -> dict[str, Column]:
    given = {WEIGHTS: options.weights, AR_START: options.ar_start}
    return {key: _numbers(value, key, table) for key, value in given.items() if value is not None}


def _numbers(given: object, key: str, table: Table) -> Array:
    if isinstance(given, str):
        return table.numbers(given)
    column = as_numbers(read_table({key: given}).column(key), key)
    if len(column) != len(table):
        raise DataError(f"There are {len(column):,} {key.strip('()')} for {len(table):,} rows.")
    return column


def _knots(given: Mapping[str, Sequence[float]], calls: Sequence[SmoothCall]) -> dict[str, Sequence[float]]:
    covariates = list(dict.fromkeys(name for call in calls for name in call.names))
    knots = {}
    for name, positions in given.items():
        found = matching_names(name, covariates)
        if not found:
            raise FormulaError(
                f"There are knots for '{name}', which is in no smooth.{suggestion(name, covariates)}"
            )
        if len(positions) < 2 or not np.isfinite(positions).all():
            raise FormulaError(f"The knots of '{name}' must be two or more numbers.")
        knots[found[0]] = positions
    return knots


def _check_data(spec: ModelSpec, frame: Frame, rows: Array, options: ReadOptions) -> None:
    check_covariates_vary(spec, frame)
    if spec.weights is None:
        return
    weights = numeric(frame, spec.weights)
    name = options.weights if isinstance(options.weights, str) else "weights"
    if (weights < 0).any():
        raise DataError(
            f"'{name}' is negative in data row {rows[weights < 0][0] + 1}, which a weight cannot be."
        )
    if not weights.any():
        raise DataError(f"'{name}' is zero in every row.")


def _fit_call(tree: Node, spec: ModelSpec, options: ReadOptions) -> FitCall:
    """The call that fits this model in R."""
    arguments = {
        "family": family_code(spec.family, extended=not spec.family.ordinary),
        "data": Name("data"),
        "method": Constant("GCV.Cp" if spec.method == "GCV" else spec.method),
    }
    if spec.weights:
        arguments["weights"] = Name(options.weights if isinstance(options.weights, str) else "weights")
    for key in ("select", "gamma", "scale"):
        if getattr(spec, key) != getattr(ModelSpec, key):
            arguments[key] = Constant(getattr(spec, key))
    function = "bam" if spec.method == "fREML" else "gam"
    call = FitCall(function, rewrite(tree, _in_splines_package), arguments)
    start = Call("as.logical", (Name(options.ar_start or ""),))
    independent = replace(spec, errors=ErrorSpec())
    return revised_arguments(call, independent, spec, lambda name: start if name == AR_START else Name(name))


def _in_splines_package(node: Node) -> Node | None:
    """mgcv does not attach it."""
    if isinstance(node, Call) and node.function in ("ns", "bs"):
        return replace(node, function=f"splines::{node.function}")
    return None
