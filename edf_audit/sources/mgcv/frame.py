"""A saved model's data: its own model frame or, where that was stripped, the user's table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.formula.code import FitCall
from edf_audit.formula.columns import (
    LOGICAL,
    as_factor,
    as_numbers,
    is_missing,
    logical,
    relevelled,
    text_column,
)
from edf_audit.formula.error_structures import is_variance_function
from edf_audit.formula.evaluate import evaluate
from edf_audit.formula.names import matching_names
from edf_audit.formula.parser import parse
from edf_audit.formula.tree import Constant, Mistake, Name, Node, deparse
from edf_audit.formula.variables import AR_START, WEIGHTS
from edf_audit.model.errors import DataError, FormulaError, UnsupportedError
from edf_audit.model.frame import Array, Column, Factor, Frame, row_count, take_rows
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.containers.r.objects import NUMERIC, RObject, damaged
from edf_audit.sources.mgcv import summary as mgcv_summary
from edf_audit.sources.mgcv.code import RWriter
from edf_audit.sources.mgcv.contrasts import with_contrasts
from edf_audit.sources.mgcv.family import family_name
from edf_audit.sources.mgcv.predictors import saved_predictors
from edf_audit.sources.mgcv.table_code import with_other_columns
from edf_audit.sources.table.read import Table, read_table
from edf_audit.sources.table_rows import TableRows, design_names, is_blank, matching_rows

_ARGUMENT_COLUMNS = {"weights": WEIGHTS, "offset": "(offset)", "AR.start": AR_START}


def model_frame(
    gam: RObject, call: FitCall, options: ReadOptions, further: Sequence[str] = ()
) -> dict[str, Column]:
    """``further`` are variables that the formula does not name, such as the groups of random effects."""
    names = list(dict.fromkeys([*_variables(gam), *further]))
    stored = dict(gam["model"].items())
    if _holds_frame(gam) and all(name in stored for name in further):
        names += [name for name in _ARGUMENT_COLUMNS.values() if name in stored]
        columns = {name: _column(stored[name], name) for name in names}
        if len(set(map(len, columns.values()))) > 1:
            raise damaged("the columns of its model frame differ in length")
    elif options.data is None:
        raise UnsupportedError(
            "The model was saved without its data. Give the table with --data to refit it."
        )
    else:
        columns = _from_table(gam, names, call, options)[0]
    frame = {
        name: with_contrasts(_with_levels(gam, name, column), gam["contrasts"][name])
        for name, column in columns.items()
    }
    for name in (response_name(gam), *_ARGUMENT_COLUMNS.values()):
        if isinstance(column := frame.get(name), Factor) and column.levels == LOGICAL:
            frame[name] = as_numbers(column, name)
    censored = response_name(gam) if family_name(gam["family"]) == "cnorm" else None
    for name, column in frame.items():
        bounded = isinstance(column, Factor) or name == censored or np.isfinite(column).all()
        if is_missing(column).any() or not bounded:
            raise DataError(
                f"'{name}' has values that the model was not fitted to: missing, infinite or new levels."
            )
    return frame


def with_table(model: LoadedModel, gam: RObject, call: FitCall, options: ReadOptions) -> LoadedModel:
    """With the --time, --group and --space columns, from the model frame or else from the user's table."""
    frame = dict(model.frame or {})
    model = replace(model, row_names=_row_names(gam, row_count(frame)))
    own = {
        name: frame[found[0]] for name in design_names(options) if (found := matching_names(name, [*frame]))
    }
    lacking = [name for name in design_names(options) if name not in own]
    if options.data is None:
        if lacking:
            raise DataError(f"The model does not hold the column '{lacking[0]}'. Give the table with --data.")
        return replace(model, frame=own | frame)
    try:
        kept = _table_rows(gam, call, frame, options)
    except DataError as error:
        if lacking:
            raise
        notes = () if options.shared else (f"{error} So its other columns were not looked at.",)
        return replace(model, frame=own | frame, notes=(*model.notes, *notes))
    wanted = ReadOptions(
        time=options.time if options.time in lacking else None,
        group=options.group if options.group in lacking else None,
        space=[name for name in options.space if name in lacking],
    )
    model = kept.beside(
        replace(model, frame=kept.table.design_columns(wanted, kept.rows) | own | frame),
        call.with_arguments({"subset": None}).names,
    )
    assert isinstance(model.writer, RWriter)
    return replace(
        model, writer=with_other_columns(model.writer, [*lacking, *model.other_columns], kept.table)
    )


def _table_rows(gam: RObject, call: FitCall, frame: Frame, options: ReadOptions) -> TableRows:
    if not _holds_frame(gam):
        return _from_table(gam, _variables(gam), call, options)[1]
    return matching_rows(read_table(options.data, options.factors), frame, _row_names(gam, row_count(frame)))


def _holds_frame(gam: RObject) -> bool:
    stored = dict(gam["model"].items())
    return all(name in stored and has_rows(stored[name]) for name in _variables(gam))


def response_name(gam: RObject) -> str:
    return saved_predictors(gam)[0].variables[0]


def _variables(gam: RObject) -> list[str]:
    names = [name for predictor in saved_predictors(gam) for name in predictor.variables]
    for smooth in gam["smooth"].elements():
        names += smooth["term"].texts() + [by for by in [smooth["by"].text()] if by != "NA"]
    return list(dict.fromkeys(names))


def has_rows(stored: RObject) -> bool:
    return bool(len(stored.content if stored.kind in NUMERIC else stored.strings()))


def _column(stored: RObject, name: str) -> Column:
    if stored.kind == "character":
        distinct: dict[str, int] = {}
        codes = np.array([distinct.setdefault(text, len(distinct)) for text in stored.texts()])
        return as_factor(text_column(codes, list(distinct)))
    values = stored.array()
    if "factor" in stored.classes:
        levels = tuple(stored.attribute("levels").texts())
        if values.ndim > 1:
            raise UnsupportedError(f"'{name}' is a matrix of factors, which cannot be refitted here.")
        if not ((values >= 1) & (values <= len(levels))).all():
            raise damaged(f"'{name}' has codes that are not among its levels")
        return Factor(values.astype(np.intp) - 1, levels, "ordered" in stored.classes)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    return logical(values != 0) if stored.kind == "logical" and values.ndim == 1 else values


def _levels(gam: RObject, name: str) -> list[str]:
    return gam["xlevels"][name].texts() or gam["var.summary"][name].attribute("levels").texts()


def _with_levels(gam: RObject, name: str, column: Column) -> Column:
    """The levels in the model's own order, which depends on the locale of its author."""
    example, levels = gam["var.summary"][name], _levels(gam, name)
    if not levels or (isinstance(column, Factor) and gam["model"][name].attribute("levels")):
        return column
    if not isinstance(column, Factor) and column.ndim > 1:
        raise damaged(f"the matrix '{name}' has levels")
    factor = relevelled(as_factor(column), levels)
    return replace(
        factor,
        ordered=factor.ordered
        or "ordered" in example.classes
        or gam["contrasts"][name].text() == "contr.poly",
    )


def _from_table(
    gam: RObject, names: list[str], call: FitCall, options: ReadOptions
) -> tuple[dict[str, Column], TableRows]:
    """The rows that R would have used: the subset, less those with missing values."""
    table = read_table(options.data, options.factors)
    expressions = {name: _expression(name, table) for name in names}
    arguments = {
        **call.arguments,
        **({"weights": Name(options.weights)} if isinstance(options.weights, str) else {}),
    }
    given = {key: node for key, node in arguments.items() if node != Constant(None)}
    if is_variance_function(deparse(given.get("weights", Constant(None)))):
        del given["weights"]
    expressions |= {name: given[key] for key, name in _ARGUMENT_COLUMNS.items() if key in given}
    columns = {name: _evaluated(node, table) for name, node in expressions.items()}
    expected = mgcv_summary.row_count(gam)
    had_empty = [name for name in columns if "" in _levels(gam, name)]
    used = ~np.logical_or.reduce(
        [(is_missing if name in had_empty else is_blank)(column) for name, column in columns.items()]
    )
    if "subset" in given and used.sum() != expected:
        used &= as_numbers(_evaluated(given["subset"], table), "subset") == 1
    if not used.any() or expected not in (None, used.sum()):
        raise DataError(
            f"{table.name} has {used.sum():,} complete rows, but the model was fitted to {expected or 0:,}."
        )
    rows = np.flatnonzero(used)
    frame = take_rows(columns, rows)
    for name, column in frame.items():
        if gam["var.summary"][name].kind == "double":
            frame[name] = as_numbers(column, name)
    return frame, TableRows(table, rows)


def _expression(name: str, table: Table) -> Node:
    """The table may be the model frame itself, with a column called ``log(x)``."""
    try:
        return Name(name) if name in table.names else parse(name)
    except FormulaError:
        return Name(name)


def _evaluated(node: Node, table: Table) -> Column:
    try:
        return evaluate(node, table)
    except Mistake as mistake:
        raise DataError(f"The model needs {deparse(node)}. {mistake}") from None


def _row_names(gam: RObject, count: int) -> Array | None:
    """R stores 1 to n as a pair of numbers."""
    stored = gam["model"].attribute("row.names")
    names = np.array(stored.texts()) if stored.texts() else stored.numbers()
    if len(names) != count or count == 2:
        return None
    return names if stored.texts() else names.astype(np.intp)
