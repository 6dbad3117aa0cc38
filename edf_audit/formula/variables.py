"""The variables of a formula, each in the type that its place in the model calls for."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from itertools import count, takewhile

import numpy as np

from edf_audit.bases.registry import BASES
from edf_audit.formula.columns import LOGICAL, Text, as_factor, as_numbers, looks_numeric, relevelled
from edf_audit.formula.evaluate import Columns, evaluate
from edf_audit.formula.names import matching_names
from edf_audit.formula.smooths import SmoothCall
from edf_audit.formula.terms import Terms
from edf_audit.formula.tree import Name, Node, column_name
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Column, Factor, Frame, values
from edf_audit.model.spec import FamilySpec, ModelSpec

WEIGHTS, AR_START = "(weights)", "(AR.start)"  # R's names for them in a model frame


def model_columns(
    terms: Terms, smooths: Sequence[SmoothCall], family: FamilySpec, table: Columns
) -> dict[str, Column]:
    found = {column_name(terms.response): _response(terms.response, family, table)}
    for node in dict.fromkeys(node for term in terms.parametric for node in term):
        found[column_name(node)] = _numbers_or_factor(node, evaluate(node, table))
    for smooth in smooths:
        roles = {name: BASES[margin.basis].factors for margin in smooth.margins for name in margin.variables}
        for node, name in zip(smooth.call.arguments, smooth.names, strict=True):
            found[name] = _in_role(_column_or_matrix(node, table), name, roles[name])
        if smooth.by is not None:
            found[column_name(smooth.by)] = _numbers_or_factor(smooth.by, _column_or_matrix(smooth.by, table))
    for node in terms.offsets:
        found[column_name(node)] = evaluate(node, table)
    return found


def check_covariates_vary(spec: ModelSpec, frame: Frame) -> None:
    """A ``by`` variable may be constant: a column of ones is the usual switch for a random effect."""
    names = [name for term in spec.parametric for name in term.variables]
    names += [name for smooth in spec.smooths if not smooth.random for name in smooth.variables]
    names += [smooth.variables[0] for smooth in spec.smooths if len(smooth.variables) == 1]
    for name in dict.fromkeys(names):
        column = values(frame[name])
        if (column == column.flat[0]).all():
            raise DataError(
                f"'{name}' is constant: it has one value in all {len(column):,} complete rows. "
                "Take it out of the formula."
            )


def numbered_group_notes(spec: ModelSpec, frame: Frame) -> list[str]:
    """mgcv gives a numeric column a slope, which is rarely what is meant if the column numbers groups."""
    notes = {}
    for smooth in spec.smooths:
        if smooth.random and len(smooth.variables) == 1 and _numbers_groups(frame[smooth.variables[0]]):
            name = smooth.variables[0]
            notes[name] = (
                f"'{name}' is numeric, so {smooth.label} is one random slope, as in mgcv. If its numbers "
                f"name groups, declare it with --factor or factor()."
            )
    return list(notes.values())


def near_level_notes(frame: Frame) -> list[str]:
    """R keeps "north" and "North." apart, and so does the fit, but one of them is probably a slip."""
    notes = []
    for name, column in frame.items():
        if isinstance(column, Factor) and "" in column.levels:
            empty = (column.codes == column.levels.index("")).sum()
            notes.append(
                f"'{name}' is empty in {empty:,} of the rows, which are fitted as a level of their own, as "
                "after R's read.csv. Write NA there to drop them."
            )
        first: dict[str, str] = {}
        for level in column.levels if isinstance(column, Factor) else ():
            other = first.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
            if other != level:
                notes.append(
                    f"'{name}' has both {other!r} and {level!r}, which are fitted as different levels."
                )
                break
    return notes


def _numbers_groups(column: Column) -> bool:
    if isinstance(column, Factor):
        return False
    return bool((column == np.round(column)).all()) and 2 < np.unique(column).size < column.size


def matrix_columns(name: str, names: Sequence[str]) -> list[str]:
    """R's write.csv splits a matrix L into L.1, L.2 and so on. None of those count if there is a column L."""
    known = set(names)
    columns = list(takewhile(known.__contains__, (f"{name}.{j}" for j in count(1))))
    return columns if len(columns) > 1 and not matching_names(name, names) else []


def _column_or_matrix(node: Node, table: Columns) -> Column:
    if isinstance(node, Name) and (columns := matrix_columns(node.name, table.names)):
        return np.column_stack([as_numbers(table.column(name), name) for name in columns])
    return evaluate(node, table)


def _in_role(column: Column, name: str, role: str | None) -> Column:
    """``role`` is what the basis does with factors."""
    if role is None:
        return _covariate(column, name)
    if values(column).ndim > 1:
        raise UnsupportedError(f"A random or regional effect of a matrix, such as {name}, cannot be fitted.")
    return as_factor(column) if role == "regions" else column


def _covariate(column: Column, name: str) -> Column:
    try:
        return as_numbers(column, name)
    except DataError as error:
        if looks_numeric(column):
            raise
        raise DataError(f'{error} A categorical column is a plain term, a by= variable or bs="re".') from None


def _numbers_or_factor(node: Node, column: Column) -> Column:
    """R would make a factor of numbers with a slip among them, and silently fit another model."""
    if not looks_numeric(column):
        return column
    try:
        return as_numbers(column, column_name(node))
    except DataError as error:
        raise DataError(f"{error} If it is categorical, declare it with --factor or factor().") from None


def _response(node: Node, family: FamilySpec, table: Columns) -> Column:
    column = evaluate(node, table)
    if isinstance(column, Factor) and family.name in ("binomial", "quasibinomial"):
        if isinstance(column, Text) and len(column.levels) == 3 and not column.levels[0]:
            # R would count "" as failure, and both words as success.
            return relevelled(column, column.levels[1:])
        two_words = len(column.levels) == 2 and not looks_numeric(column) and column.levels != LOGICAL
        if two_words or not (isinstance(column, Text) or column.levels == LOGICAL):
            return column
        if isinstance(column, Text) and not looks_numeric(column):
            shown = ", ".join(map(repr, column.levels[:5]))
            raise DataError(
                f"A binomial response in words needs two values, "
                f"but '{column_name(node)}' has {len(column.levels)}: {shown}."
            )
    return as_numbers(column, column_name(node))
