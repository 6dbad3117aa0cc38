"""What R has to be told of a table, to read its columns as they were read here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from edf_audit.formula.code import FitCall
from edf_audit.formula.names import matching_names
from edf_audit.formula.tree import Call, Constant, Name, Node, column_name, deparse, rewrite, walk
from edf_audit.formula.variables import matrix_columns
from edf_audit.model.frame import Factor, Frame, values
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.code import RWriter
from edf_audit.sources.mgcv.data_code import syntactic, unused_name
from edf_audit.sources.table.read import Table

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def formula_writer(call: FitCall, model: LoadedModel, table: Table, options: ReadOptions) -> RWriter:
    """``call`` has the names as the user typed them, which may be in another letter case, or not R's."""
    assert model.spec is not None and model.frame is not None
    typed = [name for name in {*call.names, *model.frame, *model.other_columns} if _is_column(name, table)]
    spelling = {name: syntactic(table.find(name)) for name in sorted(typed)}
    changes: dict[Node, Node] = {Name(name): Name(spelt) for name, spelt in spelling.items()}
    variables = {
        column_name(node): rewrite(node, changes.get)
        for node in (*walk(call.formula), *map(Name, spelling))
        if column_name(node) in model.frame or node in changes
    }
    call = call.with_variables(changes)
    variables |= {
        f"({key})": call.arguments[key] for key in ("weights", "AR.start") if f"({key})" in model.frame
    }
    conversions = _dates(spelling, table)
    grouping = [model.spec.response, *(name for s in model.spec.smooths for name in (*s.variables, s.by))]
    declared = [name for name in spelling if any(matching_names(own, [name]) for own in options.factors)]
    for name in dict.fromkeys((*declared, *_factors(grouping, model.frame))):
        node = variables[name]
        if isinstance(node, Name):
            conversions[node.name] = Call("factor", (node,), _without_empty(name, model.frame, table))
        elif name != model.spec.response:  # mgcv fails on s(factor(g), bs = "re")
            variables[name] = Name(column := unused_name(deparse(node), [*map(syntactic, table.names)]))
            conversions[column] = node if _makes_factor(node) else Call("factor", (node,))
            call = call.with_variables({node: variables[name]})
    for name in dict.fromkeys(name for name in grouping[1:] if name and values(model.frame[name]).ndim > 1):
        node = variables[name]
        if count := len(matrix_columns(name, table.names)):
            numbered = Call(
                "paste0", (Constant(f"{name}."), Call(":", (Constant(1.0), Constant(float(count)))))
            )
            conversions[name] = Call("I", (Call("as.matrix", (Call("[", (Name("data"), numbered)),)),))
        elif isinstance(node, Call):  # mgcv fails on a long cbind()
            first = deparse(node.arguments[0] if node.arguments else node)
            variables[name] = Name(column := unused_name(f"{first}_matrix", [*table.names, *conversions]))
            conversions[column] = Call("I", (node,))
            call = call.with_variables({node: variables[name]})
    renamed = frozenset(spelt for name, spelt in spelling.items() if spelt != table.find(name))
    return RWriter(call, variables, conversions=conversions, renamed=renamed)


def with_other_columns(writer: RWriter, names: Iterable[str], table: Table) -> RWriter:
    """For a saved model, whose table has the names that it has in R."""
    others = {name: table.find(name) for name in names if _is_column(name, table)}
    return replace(writer, others=others, conversions=_dates(others, table))


def _is_column(name: str, table: Table) -> bool:
    return len(matching_names(name, table.names)) == 1


def _factors(names: Iterable[str | None], frame: Frame) -> list[str]:
    """R reads text as text, which a smooth or a binomial response cannot use."""
    return [name for name in names if name and isinstance(frame[name], Factor)]


def _without_empty(name: str, frame: Frame, table: Table) -> tuple[tuple[str, Node], ...]:
    """Arguments for factor(), where the rows with an empty cell were dropped."""
    read, fitted = table.column(name), frame.get(name)
    if isinstance(read, Factor) and isinstance(fitted, Factor) and read.levels == ("", *fitted.levels):
        return (("levels", Call("c", tuple(map(Constant, fitted.levels)))),)
    return ()


def _makes_factor(node: Node) -> bool:
    return isinstance(node, Call) and node.function in (
        "factor",
        "as.factor",
        "ordered",
        "interaction",
        "cut",
    )


def _dates(spelling: Mapping[str, str], table: Table) -> dict[str, Node]:
    return {
        spelt: _days(Name(spelt), name, table) for name, spelt in spelling.items() if table.holds_dates(name)
    }


def _days(column: Name, name: str, table: Table) -> Node:
    """Since 1970. Left as text, dates would sort by their first number."""
    from edf_audit.sources.table.cells import DATE_GAPS, spelling_of

    cells, days = table.cells_of(name), table.numbers(name)
    timed, text, keywords = (days % 1 > 0).any(), Call("sub", (Constant("T"), Constant(" "), column)), []
    if not _ISO_DATE.match(str(cells[np.isfinite(days)].iloc[0])):
        if (form := spelling_of(cells, days)) is None:
            return Call("stop", (Constant(f"Convert {column.name} to days"),))
        text = Call("gsub", (Constant(DATE_GAPS), Constant(" "), Call("trimws", (column,))))
        if "%d" not in form:
            text, form = Call("paste", (Constant(1.0), text)), f"%d {form}"
        keywords = [("format", Constant(form))]
    if not timed:
        return Call("as.numeric", (Call("as.Date", (text if keywords else column,), tuple(keywords)),))
    seconds = Call("as.numeric", (Call("as.POSIXct", (text,), (("tz", Constant("UTC")), *keywords)),))
    return Call("/", (seconds, Constant(86_400.0)))
