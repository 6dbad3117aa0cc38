"""The user's data, arranged as pyGAM's ``fit`` received them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from edf_audit.formula.columns import as_numbers, by_level, level_numbers, looks_numeric
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Column, Factor
from edf_audit.model.options import ReadOptions
from edf_audit.sources.pygam.stored import StoredGam
from edf_audit.sources.table_rows import design_names

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table

_ROW_NAMES = re.compile(r"|Unnamed: \d+")  # as R and pandas write them


@dataclass(frozen=True, eq=False)
class Sample:
    source: Source
    rows: Array  # of the source
    names: tuple[str, ...]  # of the features
    features: Array  # those that the model does not use are zero
    response: Array
    weights: Array | None
    exposure: Array | None


class Source:
    """A table, or an array X whose columns are called x0, x1, ... unless the user names them."""

    def __init__(self, options: ReadOptions) -> None:
        self.table: Table | None = None
        if _is_table(options.data):
            from edf_audit.sources.table.read import read_table

            self.table = read_table(options.data)
            self.names, self.length = self.table.names, len(self.table)
            return
        matrix = _as_array(options.data, "X", dimensions=2)
        self.names = tuple(options.columns or (f"x{j}" for j in range(matrix.shape[1])))
        if len(set(self.names)) != matrix.shape[1] or len(self.names) != matrix.shape[1]:
            raise DataError(f"X has {matrix.shape[1]} columns, so columns= needs as many different names.")
        self.length, self._matrix = len(matrix), matrix

    def find(self, name: str) -> str:
        if self.table is not None:
            return self.table.find(name)
        if name not in self.names:
            raise DataError(f"X is an array, so it has no column '{name}'. Give a DataFrame instead.")
        return name

    def numbers(self, name: str) -> Array:
        """Categories are numbered in sorted order, as pandas and scikit-learn do it. The fit checks that."""
        if self.table is None:
            return self._matrix[:, self.names.index(self.find(name))]
        column = self.table.column(name)
        if not isinstance(column, Factor) or looks_numeric(column):
            return as_numbers(column, name)
        codes = level_numbers(column)
        if np.isnan(codes).any():
            codes = np.argsort(np.argsort(column.levels)).tolist()
        return by_level(column, codes, np.nan)

    def vector(self, given: Any, what: str) -> Array:
        """A column's name, or the values themselves."""
        values = self.numbers(given) if isinstance(given, str) else _as_array(given, what, dimensions=1)
        if len(values) != self.length:
            raise DataError(f"The data have {self.length:,} rows, but {what} has {len(values):,} values.")
        return values

    @cached_property
    def numeric_columns(self) -> dict[str, Array]:
        columns = {}
        for name in self.names:
            with suppress(DataError):
                columns[name] = self.numbers(name)
        return columns

    def design_columns(self, options: ReadOptions, rows: Array) -> dict[str, Column]:
        if self.table is not None:
            return self.table.design_columns(options, rows)
        return {name: self.numbers(name)[rows] for name in design_names(options)}


def arrange(gam: StoredGam, source: Source, options: ReadOptions, names: tuple[str, ...]) -> Sample:
    """``names`` are the columns to take as the features."""
    given = {
        "the response": options.response,
        "the weights": options.weights,
        "the exposure": options.exposure,
    }
    vectors = {what: source.vector(value, what) for what, value in given.items() if value is not None}
    features = feature_matrix(gam, source, names)
    rows = _fitted_rows(gam, source, names, [*features.T, *vectors.values()])
    response, weights, exposure = (vectors[what][rows] if what in vectors else None for what in given)
    assert response is not None
    return Sample(source, rows, names, features[rows], response, weights, exposure)


def feature_matrix(gam: StoredGam, source: Source, names: Sequence[str]) -> Array:
    features = np.zeros((source.length, len(names)))
    for feature in gam.used_features:
        features[:, feature] = source.numbers(names[feature])
    return features


def feature_choices(
    gam: StoredGam, source: Source, options: ReadOptions, fitted_names: Sequence[str]
) -> list[tuple[str, ...]]:
    """The columns that may be the features, likeliest first. A Pipeline remembers its ``fitted_names``.

    By default they are the first columns that are not the response, the weights or the exposure. The
    --time and --group columns may be among them or not.
    """
    if options.columns is not None:
        choices = [[source.find(name) for name in options.columns]]
    elif fitted_names and set(fitted_names) <= set(source.names):
        choices = [list(fitted_names)]
    elif source.table is None:
        choices = [list(source.names)]
    else:
        names = [name for name in source.names if not _ROW_NAMES.fullmatch(name)]
        for role in (options.response, options.weights, options.exposure):
            if isinstance(role, str) and (len(names) > gam.features or role is options.response):
                names = [name for name in names if name != source.find(role)]
        time, group = (name and source.find(name) for name in (options.time, options.group))
        aside = ((), (group,), (time,), (time, group))
        choices = [[name for name in names if name not in others][: gam.features] for others in aside]
    if len(choices[0]) != gam.features:
        raise DataError(
            f"The model was fitted to {gam.features:,} feature columns, but the data give "
            f"{len(choices[0]):,} ({', '.join(choices[0][:12])}). Name them all, in their order in X, "
            "with --columns."
        )
    return list(dict.fromkeys(tuple(names) for names in choices if len(names) == gam.features))


def _fitted_rows(gam: StoredGam, source: Source, names: Sequence[str], columns: Sequence[Array]) -> Array:
    """pyGAM takes no missing values, so incomplete rows were dropped: for the columns that the model uses,
    for all of X, or for the whole table."""
    usable = np.logical_and.reduce([np.isfinite(column) for column in columns])
    if usable.sum() == gam.rows:
        return np.flatnonzero(usable)
    for checked in (names, source.names):
        others = [source.numeric_columns[name] for name in checked if name in source.numeric_columns]
        complete = np.logical_and.reduce([usable, *map(np.isfinite, others)])
        if complete.sum() == gam.rows:
            return np.flatnonzero(complete)
    incomplete = "" if usable.all() else f", of which {usable.sum():,} are complete"
    raise DataError(
        f"The model was fitted to {gam.rows:,} rows, but the data have {source.length:,}{incomplete}. "
        "Give exactly the rows that it was trained on."
    )


def _is_table(data: Any) -> bool:
    named_fields = isinstance(data, np.ndarray) and data.dtype.names is not None
    data_frame = hasattr(data, "iloc") and data.ndim == 2
    return isinstance(data, str | os.PathLike | Mapping) or named_fields or data_frame


def _as_array(given: Any, what: str, dimensions: int) -> Array:
    """Like pyGAM, take a vector for a one-column X, and a column for a vector."""
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must hold numbers: {error}") from None
    if values.ndim not in (1, 2) or (dimensions == 1 and values.size != len(values)):
        raise DataError(f"{what} must have {'one column' if dimensions == 1 else 'rows and columns'}.")
    return values.ravel() if dimensions == 1 else values[:, None] if values.ndim == 1 else values
