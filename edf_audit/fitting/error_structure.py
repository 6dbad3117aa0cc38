"""An error model's specification, bound to the columns of a frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.parametric import parametric_term
from edf_audit.engine.error_models.correlation import correlation_for
from edf_audit.engine.error_models.structure import ErrorStructure
from edf_audit.engine.error_models.variance import VarianceFunction
from edf_audit.model.frame import Array, Factor, Frame, numeric, row_count, values
from edf_audit.model.spec import ModelSpec, ParametricSpec, RandomSpec, VarianceSpec


def error_structure(spec: ModelSpec, frame: Frame, weights: Array) -> ErrorStructure:
    """``weights`` are roughly those of the working model. They set the units of the search."""
    errors, outer = spec.errors, _curve_factors(spec, frame)
    correlation = effects = None
    if own := errors.correlation:
        groups = correlation_groups(spec, frame)
        correlation = correlation_for(own, groups, [numeric(frame, name) for name in own.covariates])
    if errors.random:
        from edf_audit.engine.error_models.random_effects import EffectsMatrix, Level

        levels = [
            Level(block, group_codes(frame, (*outer, *block.groups)), effect_columns(block, frame), weights)
            for block in errors.random
        ]
        effects = EffectsMatrix(levels)
    variance = variance_function(errors.variance, frame, spec.response) if errors.variance else None
    return ErrorStructure(errors, variance, correlation, effects)


def correlation_groups(spec: ModelSpec, frame: Frame) -> Array:
    """Each row's series or field. gamm nests it in every other grouping of the model."""
    correlation = spec.errors.correlation
    assert correlation is not None
    if correlation.start is not None:
        return np.cumsum(values(frame[correlation.start]) != 0)
    random = (name for block in spec.errors.random for name in block.groups)
    return group_codes(frame, (*_curve_factors(spec, frame), *random, *correlation.groups))


def group_codes(frame: Frame, names: Sequence[str]) -> Array:
    """A number from 0 for each combination of these columns that occurs."""
    codes = np.zeros(row_count(frame), dtype=np.intp)
    for name in dict.fromkeys(names):
        distinct, own = np.unique(values(frame[name]), return_inverse=True)
        codes = np.unique(codes * len(distinct) + own, return_inverse=True)[1]
    return codes


def effect_columns(block: RandomSpec, frame: Frame) -> Array:
    terms = tuple(map(ParametricSpec, block.terms))
    return parametric_term(ModelSpec("", (), terms, block.intercept), frame)[0].block.dense()


def variance_function(spec: VarianceSpec, frame: Frame, response: str) -> VarianceFunction:
    """Strata are numbered as they first appear, since nlme takes the first as its reference."""
    _, first, strata = np.unique(group_codes(frame, spec.groups), return_index=True, return_inverse=True)
    names = ["*".join(_label(frame, name, row) for name in spec.groups) for row in np.sort(first)]
    strata = np.argsort(np.argsort(first))[strata]
    return VarianceFunction(spec, strata, names, numeric(frame, spec.covariate or response))


def _label(frame: Frame, name: str, row: int) -> str:
    column = frame[name]
    return column.levels[column.codes[row]] if isinstance(column, Factor) else f"{column[row]:.15g}"


def _curve_factors(spec: ModelSpec, frame: Frame) -> list[str]:
    """gamm makes the factor of an "fs" smooth a level of grouping, outside those of the user."""
    margins = (margin for smooth in spec.smooths for margin in smooth.margins if margin.basis == "fs")
    names = [name for margin in margins for name in margin.variables if isinstance(frame[name], Factor)]
    return names if spec.errors.function == "gamm" else []
