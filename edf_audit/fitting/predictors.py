"""A design's terms as the engine takes them: centred, and each acting on its own linear predictor."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.bases.parametric import parametric_term
from edf_audit.engine.columns import Block, Term, spans_of
from edf_audit.engine.stacked import StackedBlock
from edf_audit.model.frame import Frame
from edf_audit.model.spec import ModelSpec

_PINNED = 1e20  # a ridge that holds a coefficient at zero


def prepared_parametric(term: Term, spec: ModelSpec, frame: Frame) -> Term:
    """Centring keeps a covariate such as a date from looking collinear with its predictor's intercept."""
    if spec.family.name == "cox.ph":  # it has no intercept, but codes factors as if it had; a ridge pins it
        return replace(term, penalties=_PINNED * np.eye(term.block.columns, int(spec.intercept)))
    formulas, widths = spec.formulas, [term.block.columns]
    if len(formulas) > 1:
        widths = [parametric_term(formula, frame)[0].block.columns for formula in formulas]
    columns, native = term.block.dense(), np.eye(term.block.columns)
    means = columns.mean(axis=0) * columns.all(axis=0)  # a level's indicator is left within its own rows
    shift = np.zeros(len(means))
    for formula, span in zip(formulas, spans_of(widths), strict=True):
        if formula.intercept:
            others = slice(span.start + 1, span.stop)
            shift[others], native[span.start, others] = means[others], -means[others]
    if shift.any():
        term = Term(Block(columns - shift), term.penalties, native)
    return placed(term, np.repeat(range(len(widths)), widths).tolist(), spec)


def placed(term: Term, predictors: list[int], spec: ModelSpec) -> Term:
    """``predictors`` has one entry for the whole term, or one for each column."""
    count = spec.family.predictors
    return replace(term, block=StackedBlock.of(term.block, predictors, count)) if count > 1 else term
