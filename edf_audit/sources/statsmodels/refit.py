"""A statsmodels result as a specification and a frame for the engine."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edf_audit.bases.basis import margin_for
from edf_audit.bases.covariates import Covariates
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Column
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import MarginSpec, ModelSpec, ParametricSpec, SmoothSpec
from edf_audit.sources.containers.pickle import tables
from edf_audit.sources.containers.pickle.objects import MALFORMED
from edf_audit.sources.naming import add_column
from edf_audit.sources.statsmodels.stored import Smoother, StoredResults
from edf_audit.sources.table_rows import design_names, matching_rows

_ROWS_CHECKED = 500


def translate(
    results: StoredResults,
    weights: Array,
    labels: Sequence[str],
    centred: Sequence[bool],
) -> tuple[ModelSpec, dict[str, Column]]:
    """``centred`` marks the smoothers whose constant is already in the model."""
    frame: dict[str, Column] = {}
    constant = next(
        (j for j, column in enumerate(results.linear.T) if column[0] and not np.ptp(column)), None
    )
    smooths = []
    for call, (smoother, label) in enumerate(zip(results.smoothers, labels, strict=True)):
        settings = smoother.settings
        _check_rebuilt(smoother)
        constraint = None if settings.include_intercept else "first"
        if settings.centred or centred[call]:
            constraint = "center"
        name = add_column(frame, settings.name, smoother.x)
        margin = _margin(smoother, name, constraint if constant is None else None)
        smooths.append(SmoothSpec(label, (margin,), (settings.df,), call=call))
    linear = [
        ParametricSpec((add_column(frame, name, results.linear[:, j].copy()),))
        for j, name in enumerate(results.linear_names)
        if j != constant
    ]
    offset = results.offset
    spec = ModelSpec(
        response=add_column(frame, results.response_name, results.response),
        smooths=tuple(smooths),
        parametric=tuple(linear),
        intercept=constant is not None,
        family=results.family,
        weights=add_column(frame, "(weights)", weights) if (weights != 1).any() else None,
        offsets=(add_column(frame, "(offset)", offset),) if offset is not None and offset.any() else (),
        scale=results.scale or 0.0,
    )
    return spec, frame


def _margin(smoother: Smoother, name: str, constraint: str | None) -> MarginSpec:
    settings, options = smoother.settings, {"constraint": constraint}
    if settings.kind == "cc":
        return MarginSpec((name,), "statsmodels_cc", options=options)
    return MarginSpec((name,), "statsmodels_bs", (settings.degree,), (settings.knots,), options)


def _check_rebuilt(smoother: Smoother) -> None:
    """Our basis and penalty at the model's own df have to be the stored ones."""
    settings = smoother.settings
    if settings.kind not in ("bs", "cc") or (settings.centred and not settings.include_intercept):
        raise UnsupportedError(f"the smoother of {settings.name} is a {settings.kind}")
    if settings.df < 3 or not np.ptp(smoother.x):
        raise UnsupportedError(f"the smoother of {settings.name} is degenerate")
    basis = margin_for(_margin(smoother, settings.name, None), Covariates({settings.name: smoother.x})).build(
        settings.df
    )
    (root,) = basis.roots
    stored = np.eye(settings.df)[-root.shape[1] :, int(not settings.include_intercept) :]
    if smoother.constraint is not None:
        stored = stored @ smoother.constraint
    rows = np.append(np.arange(0, len(smoother.x), len(smoother.x) // _ROWS_CHECKED + 1), smoother.x.argmax())
    columns, root = basis.block({settings.name: smoother.x[rows]}).dense() @ stored, root @ stored
    same_penalty = np.abs(root.T @ root / 2 - smoother.penalty).max() <= 1e-6 * np.abs(smoother.penalty).max()
    if not (same_penalty and np.allclose(columns, smoother.basis[rows], atol=1e-6)):
        raise UnsupportedError(f"the smoother of {settings.name} has a basis or a penalty of its own")


def with_table(model: LoadedModel, results: StoredResults, options: ReadOptions) -> LoadedModel:
    """With the columns of --data; or else any --time, --group and --space ones that the model keeps."""
    names, frame = design_names(options), dict(model.frame or {})
    if not names and options.data is None:
        return model
    from edf_audit.sources.table.read import read_table

    table = read_table(_kept_columns(results, names) if options.data is None else options.data)
    try:
        kept = matching_rows(table, frame)
    except DataError:
        if names or not options.shared:
            raise
        return model
    return kept.beside(replace(model, frame=table.design_columns(options, kept.rows) | frame), ())


def _kept_columns(results: StoredResults, names: Sequence[str]) -> dict[str, object]:
    columns: dict[str, object] = dict(zip(results.linear_names, results.linear.T, strict=True))
    columns |= {smoother.settings.name: smoother.x for smoother in results.smoothers}
    for name in names:
        with suppress(*MALFORMED):
            columns[name] = tables.column(results.table, name)
        if name not in columns:
            raise DataError(
                f"The model keeps no column '{name}' that can be read. Give its table with --data."
            )
    return {name: columns[name] for name in names}
