"""The intercept and parametric terms, coded and named as R's ``model.matrix`` does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod

import numpy as np

from edf_audit.engine.columns import Block, Term, row_products
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Column, Factor, Frame, row_count
from edf_audit.model.spec import ModelSpec, ParametricSpec

_MANY_LEVELS = 100
_MOST_ENTRIES = 250_000_000  # 2 GB, for each copy of the columns


def parametric_term(spec: ModelSpec, frame: Frame) -> tuple[Term, tuple[str, ...], frozenset[str]]:
    """The columns with their ridges, their names, and which of those belong to ns() or bs()."""
    if spec.family.predictors > 1:
        return _of_several_formulas(spec, frame)
    columns = [np.ones((row_count(frame), int(spec.intercept)))]
    names = ["(Intercept)"] if spec.intercept else []
    ridges = [0.0] * len(names)
    splines: set[str] = set()
    for term, in_full in _codings(spec, frame):
        _check_size(term, frame, len(names))
        # The first variable of an interaction varies fastest.
        coded = [_coded(name, frame[name], name in in_full) for name in reversed(term.variables)]
        columns.append(row_products([matrix for matrix, _ in coded]))
        names += [":".join(parts[::-1]) for parts in product(*(labels for _, labels in coded))]
        splines.update(names[len(ridges) :] if term.spline else ())
        ridges += [term.ridge] * columns[-1].shape[1]
    penalties = np.array(ridges)[:, None] if any(ridges) else np.zeros((len(names), 0))
    return Term(Block(np.hstack(columns, dtype=float)), penalties), tuple(names), frozenset(splines)


def _check_size(term: ParametricSpec, frame: Frame, earlier: int) -> None:
    factors = [column for name in term.variables if isinstance(column := frame[name], Factor)]
    count, rows = prod(len(factor.levels) for factor in factors), row_count(frame)
    if count > _MANY_LEVELS and max(rows, count) * (earlier + count) > _MOST_ENTRIES:
        raise UnsupportedError(
            f"{':'.join(term.variables)} has {count:,} levels, which as fixed effects on {rows:,} rows would "
            f'not fit in memory. Make it a random effect, s({", ".join(term.variables)}, bs="re")'
        )


def _of_several_formulas(spec: ModelSpec, frame: Frame) -> tuple[Term, tuple[str, ...], frozenset[str]]:
    """Side by side. As in mgcv, the names of the second formula end in ".1", and so on."""
    terms, owns, splines = zip(*(parametric_term(formula, frame) for formula in spec.formulas), strict=True)

    def numbered(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
        return tuple(f"{name}.{j}" if j else name for j, group in enumerate(groups) for name in group)

    names, block = numbered(owns), Block(np.hstack([term.block.dense() for term in terms]))
    return Term(block, np.zeros((len(names), 0))), names, frozenset(numbered(splines))


def _codings(spec: ModelSpec, frame: Frame) -> Iterator[tuple[ParametricSpec, set[str]]]:
    """The terms, lowest order first, each with its factors that get a column for every level.

    A factor gets contrasts if the rest of its term lies within an earlier term. Without an intercept, the
    first factor of the model stands in for it.
    """
    earlier: list[set[str]] = [set()]
    needs_constant = not spec.intercept
    for term in sorted(spec.parametric, key=lambda term: len(term.variables)):
        variables = set(term.variables)
        factors = [name for name in term.variables if isinstance(frame[name], Factor)]
        in_full = {f for f in factors if term.all_levels or not any(variables - {f} <= e for e in earlier)}
        if needs_constant and factors:
            in_full.add(factors[0])
            needs_constant = False
        earlier.append(variables)
        yield term, in_full


def _coded(name: str, column: Column, in_full: bool) -> tuple[Array, list[str]]:
    if not isinstance(column, Factor):
        matrix = column[:, None] if column.ndim == 1 else column
        count = matrix.shape[1]
        return matrix, [name] if count == 1 else [f"{name}{j + 1}" for j in range(count)]
    if column.contrasts and not in_full:
        coding = np.column_stack(list(column.contrasts.values()))
        return coding[column.codes], [name + suffix for suffix in column.contrasts]
    count = len(column.levels)
    if column.ordered and not in_full:
        suffixes = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count))][: count - 1]
        return _polynomial_contrasts(count)[column.codes], [name + suffix for suffix in suffixes]
    first = 0 if in_full else 1
    indicators = column.codes[:, None] == np.arange(first, count)
    return indicators, [name + level for level in column.levels[first:]]


def _polynomial_contrasts(count: int) -> Array:
    """Orthonormal polynomials of the levels' positions, by Gram-Schmidt on each one times the position."""
    position = np.arange(count) - (count - 1) / 2
    contrasts = np.full((count, count), count**-0.5)
    for degree in range(1, count):
        raised = position * contrasts[:, degree - 1]
        raised -= contrasts[:, :degree] @ (raised @ contrasts[:, :degree])
        contrasts[:, degree] = raised / np.linalg.norm(raised)
    return contrasts[:, 1:]
