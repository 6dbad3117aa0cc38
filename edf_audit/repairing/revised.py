"""The user's model and rows, as a revision changes them."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from edf_audit.formula.derived import derive
from edf_audit.model.frame import Array, Frame, row_count, take_rows, values
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec, SmoothSpec

SmoothKey: TypeAlias = tuple[int, str | None, int]


def key(smooth: SmoothSpec) -> SmoothKey:
    """What a smooth keeps through any revision, though its label and covariates may change."""
    return smooth.call, smooth.level, smooth.predictor


def positions(spec: ModelSpec) -> dict[SmoothKey, int]:
    return {key(smooth): index for index, smooth in enumerate(spec.smooths)}


def all_columns(loaded: LoadedModel) -> Frame:
    return {**loaded.other_columns, **(loaded.frame or {})}


def row_order(loaded: LoadedModel, revision: Revision) -> Array:
    """For each row of the revised model, its position in the user's."""
    columns = all_columns(loaded)
    keys = [values(columns[name]) for name in reversed(revision.order)]
    return np.lexsort(keys) if keys else np.arange(row_count(columns))


def revised_model(loaded: LoadedModel, revision: Revision) -> LoadedModel:
    """Sorted, with the derived columns, and with no saved fit or code of its own."""
    assert loaded.frame is not None
    columns = dict(all_columns(loaded))
    names = np.arange(row_count(columns)) + 1 if loaded.row_names is None else loaded.row_names
    if revision.order:
        rows = row_order(loaded, revision)
        columns, names = take_rows(columns, rows), names[rows]
    for column in revision.derived:
        columns[column.name] = derive(column, columns)
    used = {*loaded.frame, *revision.spec.covariates, *revision.spec.errors.columns, *revision.order}
    used |= {name for column in revision.derived for name in (column.name, *column.of)}
    return replace(
        loaded,
        spec=revision.spec,
        frame={name: column for name, column in columns.items() if name in used},
        other_columns={name: column for name, column in columns.items() if name not in used},
        row_names=names,
        summary=None,
        saved=None,
        writer=None,
    )
