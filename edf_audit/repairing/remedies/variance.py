"""A model for a variance that changes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.model.changes import PrecisionWeights, VarianceModel
from edf_audit.model.checks import UnequalVariance
from edf_audit.model.frame import Array, Column, Factor, numeric, values
from edf_audit.model.repair import Step
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import FamilySpec, MarginSpec, ParametricSpec, SmoothSpec
from edf_audit.model.spec.error_model import VarianceSpec
from edf_audit.repairing.remedies.family import switch, with_family
from edf_audit.repairing.remedies.remedy import (
    SLOW,
    Case,
    Remedy,
    changed,
    piled_at_a_bound,
    plain_gaussian,
    rounded,
    sorted_by,
    work,
)
from edf_audit.repairing.remedies.serial import as_gamm

_K = 10
_FLEXIBLE = (
    0.2  # edf for each row, at which the mean can reach single rows and their variance fall to nothing
)
_STAND_INS = 2  # covariates for the fitted values
_SMALL_UNITS = 0.001
_ROWS_A_BIN, _MOST_BINS = 40, 8
_MOST_STRATA = 6  # in gamm, where each is one more parameter to search over
_SAFE_EXPONENT = 10  # beyond it, as for years, the steps of nlme's search overflow
_MOST_LEVELS = 20  # of a factor that gets a variance for each


def remedies(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    spec, y = case.spec, case.fit.observed.y
    if spec.family.general:
        return []
    offers = []
    # A variance that is a power of the mean needs a true zero. The likelihood decides whether it has one.
    if None in unequal.variables and y.min() >= 0 and not spec.errors.function:
        name = "Gamma" if y.min() > 0 and spec.family.name == "gaussian" else "tw"
        if spec.family.name in ("gaussian", "Gamma", "inverse.gaussian") and not spec.errors.correlated:
            offers.append(switch(name, "unequal_variance", case))
    if spec.family.name == "gaussian" and piled_at_a_bound(y):
        return offers
    models = []
    if spec.errors.correlated or spec.errors.function:
        models = _variance_function(unequal, case)
    elif spec.family.name == "gaussian" and spec.weights is None:  # gaulss ignores weights
        models = _location_scale(unequal, case)
    weights = _weights(unequal, case)
    if any(case.reviser.expresses(model.step.change) for model in models):  # but gamm may be ruled out
        return offers + models + [replace(each, last_resort=True) for each in weights if spec.errors.rho]
    return (
        [o for o in offers if case.reviser.expresses(o.step.change)] + weights if weights else offers + models
    )


def _location_scale(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """A second formula, for the standard deviation. It stands for the fitted values by their covariates."""
    if work(case.fit) > SLOW or case.fit.edf_total > _FLEXIBLE * case.fit.observed.n:
        return []
    smooths: list[SmoothSpec] = []
    parametric, names = [], []
    for name in _covariates(unequal, case):
        column = case.columns[name]
        names.append(name)
        if isinstance(column, Factor) or len(np.unique(column)) < _K:
            parametric.append(ParametricSpec((name,), predictor=1))
        else:
            margin, k = case.knotted(name) or (MarginSpec((name,), "cr"), _K)
            smooths.append(case.smooth(replace(margin, saved=None), k, predictor=1, nth=len(smooths)))

    # gaulss keeps the standard deviation above b, which is 0.01 whatever the units.
    least = rounded(0.01 * case.fit.scale**0.5, 1)
    floor = (("b", least),) if least < _SMALL_UNITS else ()

    def apply(revision: Revision) -> Revision:
        spec = revision.spec
        return changed(
            with_family(revision, FamilySpec("gaulss", spec.family.link, settings=floor)),
            *case.needed_for(names),
            smooths=(*spec.smooths, *smooths),
            parametric=(*spec.parametric, *parametric),
            method="REML",
        )

    return [Remedy(Step(VarianceModel(tuple(names)), "unequal_variance"), apply)] if names else []


def _variance_function(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """Beside correlated errors only gamm can fit one, and only along one variable.

    That is a covariate, since with a function of the fitted values the iteration often fails to settle.
    """
    name = next((n for n in _covariates(unequal, case) if _few_values(case.columns[n], _MOST_STRATA)), None)
    if (
        not name
        or not plain_gaussian(case.spec)
        or case.spec.errors.variance
        or not as_gamm(case.revision, case)
    ):
        return []

    def remedy(function: VarianceSpec, *columns: Derived) -> Remedy:
        def apply(revision: Revision) -> Revision:
            mixed = as_gamm(revision, case) or revision
            errors = replace(mixed.spec.errors, variance=function)
            # With a variance function, gamm's edf are right only if each group's rows are together.
            groups = [name for part in (*errors.random, errors.correlation) if part for name in part.groups]
            ordered = sorted_by(mixed, (*groups, *mixed.order))
            return changed(ordered, *case.needed_for([name]), *columns, errors=errors)

        return Remedy(Step(VarianceModel((name,)), "unequal_variance"), apply)

    if isinstance(case.columns[name], Factor):
        return [remedy(VarianceSpec("Ident", groups=(name,)))]
    along = numeric(case.columns, name)
    power = [remedy(VarianceSpec("Power", name))] * bool(along.min() > 0)
    if np.abs(along).max() <= _SAFE_EXPONENT:
        return [remedy(VarianceSpec("Exp", name)), *power]
    low, span = float(np.floor(along.min())), rounded(float(np.ptp(along)), 1)
    scaled = replace(case.derived(f"{name}_scaled", "rescaled", (name,)), points=((low, 0), (low + span, 1)))
    return [remedy(VarianceSpec("Exp", scaled.name), scaled), *power]


def _weights(unequal: UnequalVariance, case: Case) -> list[Remedy]:
    """Inverse variances along one covariate, which any library takes."""
    spec = case.spec
    name = next((n for n in _covariates(unequal, case) if not isinstance(case.columns[n], Factor)), None)
    if name is None or spec.weights or spec.errors.function or spec.family.name not in ("gaussian", "Gamma"):
        return []
    x, squares = numeric(case.columns, name), _squares(case)
    digits = 3 + int(np.log10(max(np.abs(x).max() / np.ptp(x), 1)))
    points = tuple(
        (rounded(float(np.median(x[rows])), digits), rounded(1 / max(squares[rows].mean(), 1e-4), 2))
        for rows in _bins(x)
    )
    column = replace(case.derived("precision", "interpolated", (name,)), points=points)

    def apply(revision: Revision) -> Revision:
        return changed(revision, *case.needed_for([name]), column, weights=column.name)

    return [Remedy(Step(PrecisionWeights(name), "unequal_variance"), apply, parameters=len(points))]


def _covariates(unequal: UnequalVariance, case: Case) -> list[str]:
    """Those that the check named; for the fitted values, those whose bins differ most in variance."""
    squares = _squares(case)

    def usable(name: str) -> bool:
        return _few_values(case.columns[name], _MOST_LEVELS)

    def misfit(name: str) -> float:
        bins = _bins(case.columns[name])
        return float(sum(rows.sum() * np.log(max(squares[rows].mean(), 1e-4)) + 2 for rows in bins))

    names = [name for name in unequal.variables if name and usable(name)]
    if None in unequal.variables:
        names += sorted(filter(usable, case.spec.covariates), key=misfit)[:_STAND_INS]
    return list(dict.fromkeys(names))


def _few_values(column: Column, levels: int) -> bool:
    """Whether it is one number a row, or a factor of at most so many levels."""
    return len(column.levels) <= levels if isinstance(column, Factor) else column.ndim == 1


def _squares(case: Case) -> Array:
    """Squared Pearson residuals, with a mean of 1."""
    squares = case.fit.observed.pearson(case.fit.linear_predictor) ** 2
    return np.asarray(squares / squares.mean())


def _bins(column: Column) -> list[Array]:
    """Masks of the levels, or of ranges that hold equal numbers of rows."""
    bins = values(column)
    if not isinstance(column, Factor):
        count = int(np.clip(len(column) // _ROWS_A_BIN, 2, _MOST_BINS))
        bins = np.searchsorted(np.quantile(column, np.arange(1, count) / count), column)
    return [bins == each for each in np.unique(bins)]
