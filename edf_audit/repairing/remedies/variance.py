"""A model for a variance that changes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.formula.derived import derive
from edf_audit.model.changes import PrecisionWeights, VarianceModel
from edf_audit.model.checks import UnequalVariance
from edf_audit.model.frame import Array, Factor, numeric
from edf_audit.model.repair import Step
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import FamilySpec, MarginSpec, ParametricSpec, SmoothSpec
from edf_audit.model.spec.error_model import VarianceSpec
from edf_audit.repairing.remedies.family import switch, with_family
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, plain_gaussian, rounded
from edf_audit.repairing.remedies.serial import as_gamm
from edf_audit.repairing.revised import covariates

_K = 10
_SMALL_UNITS = 0.001
_ROWS_A_BIN, _MOST_BINS = 40, 8
_MOST_LEVELS = 20  # of a factor that gets a variance for each


def remedies(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    spec, y = case.spec, case.fit.observed.y
    offers = []
    # A variance that is a power of the mean needs a true zero. The likelihood decides whether it has one.
    if None in unequal.variables and y.min() >= 0 and not spec.errors.function:
        name = "Gamma" if y.min() > 0 and spec.family.name == "gaussian" else "tw"
        if spec.family.name in ("gaussian", "Gamma", "inverse.gaussian") and not spec.errors.correlated:
            offers.append(switch(name, "unequal_variance", case))
    models = []
    if spec.errors.correlated or spec.errors.function:
        models = _variance_function(unequal, case)
    elif spec.family.name == "gaussian" and spec.weights is None:  # gaulss ignores weights
        models = _location_scale(unequal, case)
    if any(case.reviser.expresses(model.step.change) for model in models):
        return offers + models
    weights = _weights(unequal, case)
    return (
        [o for o in offers if case.reviser.expresses(o.step.change)] + weights if weights else offers + models
    )


def _location_scale(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """A second formula, for the standard deviation. It stands for the fitted values by their covariates."""
    wanted = [name for name in unequal.variables if name] + covariates(case.spec) * (
        None in unequal.variables
    )
    smooths: list[SmoothSpec] = []
    parametric, names = [], []
    for name in dict.fromkeys(wanted):
        column = case.columns[name]
        if len(column.levels) > _MOST_LEVELS if isinstance(column, Factor) else column.ndim > 1:
            continue
        names.append(name)
        if isinstance(column, Factor) or len(np.unique(column)) < _K:
            parametric.append(ParametricSpec((name,), predictor=1))
        else:
            smooths.append(case.smooth(MarginSpec((name,), "cr"), _K, predictor=1, nth=len(smooths)))

    # gaulss keeps the standard deviation above b, which is 0.01 whatever the units.
    least = rounded(0.01 * case.fit.scale**0.5, 1)
    floor = (("b", least),) if least < _SMALL_UNITS else ()

    def apply(revision: Revision) -> Revision:
        spec = revision.spec
        return changed(
            with_family(revision, FamilySpec("gaulss", spec.family.link, settings=floor)),
            smooths=(*spec.smooths, *smooths),
            parametric=(*spec.parametric, *parametric),
            method="REML",
        )

    return [Remedy(Step(VarianceModel(tuple(names)), "unequal_variance"), apply)] if names else []


def _variance_function(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """Beside correlated errors only gamm can fit one, and only along one variable."""
    name = unequal.variables[0]
    if not plain_gaussian(case.spec) or case.spec.errors.variance or as_gamm(case.revision, case) is None:
        return []
    if name and isinstance(case.columns[name], Factor):
        functions = [VarianceSpec("Ident", groups=(name,))]
    else:
        along = numeric(case.columns, name) if name else case.fit.linear_predictor
        functions = [VarianceSpec("Exp", name), *[VarianceSpec("Power", name)] * bool(along.min() > 0)]

    def remedy(function: VarianceSpec) -> Remedy:
        def apply(revision: Revision) -> Revision:
            mixed = as_gamm(revision, case) or revision
            errors = replace(mixed.spec.errors, variance=function)
            # With a variance function, gamm's edf are right only if each group's rows are together.
            groups = [name for part in (*errors.random, errors.correlation) if part for name in part.groups]
            return changed(replace(mixed, order=tuple(dict.fromkeys((*groups, *mixed.order)))), errors=errors)

        return Remedy(Step(VarianceModel((name,)), "unequal_variance"), apply)

    return list(map(remedy, functions))


def _weights(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """Inverse variances along one covariate, which any library takes."""
    spec, fit = case.spec, case.fit
    if spec.weights or spec.errors.function or spec.family.name not in ("gaussian", "Gamma"):
        return []
    squares = fit.observed.pearson(fit.linear_predictor) ** 2
    names = [name for name in unequal.variables if name] or covariates(spec)
    columns = [
        replace(case.derived("precision", "interpolated", (name,)), points=_precisions(x, squares))
        for name in names
        if not isinstance(x := case.columns[name], Factor) and x.ndim == 1
    ]

    def misfit(column: Derived) -> float:
        weights = np.asarray(derive(column, case.columns))
        return float(np.log(np.mean(weights * squares)) - np.log(weights).mean())

    if (best := min(columns, key=misfit, default=None)) is None:
        return []
    step = Step(PrecisionWeights(best.of[0]), "unequal_variance")
    return [
        Remedy(step, lambda revision: changed(revision, best, weights=best.name), parameters=len(best.points))
    ]


def _precisions(x: Array, squares: Array) -> tuple[tuple[float, float], ...]:
    """In bins that hold equal numbers of rows: the median of x, and the relative inverse variance."""
    count = int(np.clip(len(x) // _ROWS_A_BIN, 2, _MOST_BINS))
    bins = np.searchsorted(np.quantile(x, np.arange(1, count) / count), x)
    parts = [bins == each for each in np.unique(bins)]
    variances = [max(squares[part].mean() / squares.mean(), 1e-4) for part in parts]
    digits = 3 + int(np.log10(max(np.abs(x).max() / np.ptp(x), 1)))
    return tuple(
        (rounded(float(np.median(x[part])), digits), rounded(1 / variance, 2))
        for part, variance in zip(parts, variances, strict=True)
    )
