"""Residual variance that changes with a covariate or with the mean."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from edf_audit.auditing.causes.view import View
from edf_audit.engine.likelihoods.families import Binomial, Poisson
from edf_audit.engine.matrix import Weights
from edf_audit.model.frame import Array, Factor, values
from edf_audit.model.results import Cause

_LEVEL = 0.001  # shared between the covariates that are tried
_LEAST_RATIO = 1.5  # between the largest and the smallest standard deviation
_MOST_ROWS = 20_000
_ROUNDS = 3
_FITTED = "the fitted values"


@dataclass(frozen=True, eq=False)
class _Pattern:
    name: str
    p_value: float
    positions: Array  # the middle of each bin, or a factor's codes
    spreads: Array  # the mean absolute residual there


def check_variance(view: View) -> tuple[Cause, View]:
    """Levene's test over bins of each covariate, and a trend across the bins."""
    if isinstance(view.fit.family, Poisson | Binomial) or view.bench.scale is not None:
        return Cause("unequal_variance", "allowed_for", "The family ties the variance to the mean."), view
    sample = view.rows.sample(np.flatnonzero(view.used), _MOST_ROWS)
    if len(sample) < 30:
        return Cause("unequal_variance", "not_checked", "There are fewer than 30 rows."), view
    covariates = _covariates(view)
    spread, found = np.ones(view.rows.n), []
    for _ in range(_ROUNDS):
        sizes = np.abs(view.studentised[sample]) / spread[sample]
        sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
        patterns = [_pattern(name, x[sample], sizes, factor) for name, (x, factor) in covariates.items()]
        worst = min(patterns, key=lambda pattern: pattern.p_value)
        if worst.p_value > _LEVEL / len(patterns) or worst.spreads.max() < _LEAST_RATIO * worst.spreads.min():
            break
        found.append(worst)
        spread *= np.exp(np.interp(covariates[worst.name][0], worst.positions, np.log(worst.spreads)))
    if not found:
        evidence = "The residuals' spread does not change with any covariate or with the fitted values."
        return Cause("unequal_variance", "not_found", evidence), view
    first = found[0]
    ratio = float(first.spreads.max() / first.spreads.min())
    evidence = f"The residuals' standard deviation changes {ratio:.1f}-fold with {first.name}."
    cause = Cause(
        "unequal_variance", "found", evidence, None if first.name == _FITTED else first.name, (ratio,)
    )
    return cause, view.reweighted(Weights(view.bench.weights.values * np.mean(spread**2) / spread**2))


def _covariates(view: View) -> dict[str, tuple[Array, bool]]:
    spec, frame = view.spec, view.rows.frame
    terms = [term.variables for term in spec.parametric] + [smooth.variables for smooth in spec.smooths]
    columns = {name: frame[name] for name in sorted({name for term in terms for name in term})}
    covariates = {
        name: (values(column), isinstance(column, Factor))
        for name, column in columns.items()
        if values(column).ndim == 1
    }
    return {**covariates, _FITTED: (view.fit.linear_predictor, False)}


def _pattern(name: str, x: Array, sizes: Array, factor: bool) -> _Pattern:
    n = len(x)
    if factor:
        bins = x
    else:
        count = int(np.clip(n // 25, 4, 12))
        edges = np.sort(x)[np.arange(1, count) * n // count]
        bins = np.searchsorted(edges[np.diff(edges, prepend=-np.inf) > 0], x, side="right")
    counts = np.bincount(bins)
    present = counts > 0
    positions, totals = np.bincount(bins, x)[present], np.bincount(bins, sizes)[present]
    counts, grand, total = counts[present], sizes.mean(), n * sizes.var()
    df = len(counts) - 1
    if df < 1 or n < 4 * df or not total > 0:
        return _Pattern(name, 1.0, np.zeros(1), np.ones(1))
    gaps = totals / counts - grand
    between = float(counts @ gaps**2)
    error = max(total - between, 1e-12 * total) / (n - df - 1)
    p_value = float(fdtrc(df, n - df - 1, between / df / error))
    if not factor:
        rank = np.arange(df + 1) - np.average(np.arange(df + 1), weights=counts)
        trend = float((counts * rank) @ gaps) ** 2 / float(counts @ rank**2)
        p_value = 2 * min(p_value, float(fdtrc(1, n - df - 1, trend / error)))
    return _Pattern(name, p_value, positions / counts, (totals + grand) / (counts + 1))
