"""Residual variance that changes with a covariate or with the mean."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
from scipy.special import fdtrc

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.rows import ROW_ORDER
from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.families import Binomial, Poisson
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, UnequalVariance
from edf_audit.model.frame import Array, Factor, values

_LEVEL = 0.001  # shared between the covariates that are tried
_MOST_ROWS = 20_000
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class _Pattern:
    name: str | None
    p_value: float
    positions: Array  # the middle of each bin, or a factor's codes
    spreads: Array  # the mean absolute residual there


def check_variance(context: ResidualContext) -> tuple[Check, ResidualContext]:
    return with_spread(*measure_variance(context), context)


def with_spread(
    check: Check, spread: Array | None, context: ResidualContext
) -> tuple[Check, ResidualContext]:
    if spread is None:
        return check, context
    weights = context.weights * np.mean(spread**2) / spread**2
    return check, replace(context.reweighted(weights), spread=spread)


def measure_variance(context: ResidualContext, times: tuple[str, ...] = ()) -> tuple[Check, Array | None]:
    """Levene's test over bins of each covariate, or of ``times``, and a trend. With any uneven spread."""
    if isinstance(context.fit.family, Density):
        return Check("unequal_variance", "not_checked", exemption="likelihood"), None
    if isinstance(context.fit.family, Poisson | Binomial) or context.working.scale is not None:
        return Check("unequal_variance", "allowed_for", exemption="does_not_apply"), None
    sample = context.rows.sample(np.flatnonzero(context.used), _MOST_ROWS)
    if len(sample) < 30:
        return Check("unequal_variance", "not_checked", exemption="few_rows"), None
    covariates = _covariates(context, times)
    residuals = context.innovations[0] if context.correlated else context.studentised
    spread, found = np.ones(context.rows.n), []
    for _ in range(_ROUNDS):
        sizes = np.abs(residuals[sample]) / spread[sample]
        sizes = np.minimum(sizes, np.quantile(sizes, 0.99))
        patterns = [_pattern(name, x[sample], sizes, factor) for name, (x, factor) in covariates.items()]
        worst = min(patterns, key=lambda pattern: pattern.p_value)
        if (
            worst.p_value > _LEVEL / len(patterns)
            or worst.spreads.max() < thresholds.LEAST_SPREAD_RATIO * worst.spreads.min()
        ):
            break
        if _of_differences(*covariates[worst.name], sample, residuals / spread) > _LEVEL:
            break
        found.append(worst)
        spread *= np.exp(np.interp(covariates[worst.name][0], worst.positions, np.log(worst.spreads)))
    along = tuple((name,) if name else () for name in covariates if name != ROW_ORDER)
    if not found:
        return Check("unequal_variance", "not_found", along), None
    ratio = float(found[0].spreads.max() / found[0].spreads.min())
    names = dict.fromkeys(takewhile(lambda name: name != ROW_ORDER, (pattern.name for pattern in found)))
    measured = UnequalVariance(tuple(names), ratio)
    return Check("unequal_variance", "found", along, measured=measured), spread


def _covariates(context: ResidualContext, times: tuple[str, ...]) -> dict[str | None, tuple[Array, bool]]:
    """With whether each is a factor. None is the fitted values."""
    columns = {name: context.rows.frame[name] for name in times or context.covariates}
    covariates: dict[str | None, tuple[Array, bool]] = {
        name: (values(column), isinstance(column, Factor))
        for name, column in columns.items()
        if values(column).ndim == 1
    }
    return covariates if times else covariates | {None: (context.fit.linear_predictor, False)}


def _of_differences(x: Array, factor: bool, sample: Array, residuals: Array) -> float:
    """The p-value for differences between neighbours, in which a missed spike or step cancels."""
    order = sample[np.argsort(x[sample], kind="stable")]
    sizes = np.abs(np.diff(residuals[order]))
    return _pattern(None, x[order[1:]], np.minimum(sizes, np.quantile(sizes, 0.98)), factor).p_value


def _pattern(name: str | None, x: Array, sizes: Array, factor: bool) -> _Pattern:
    n, bins = len(x), x
    if not factor:
        count = int(np.clip(n // 25, 4, 12))
        bins = np.searchsorted(np.sort(x)[np.arange(1, count) * n // count], x, side="right")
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
