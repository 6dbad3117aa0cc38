"""Estimates with 95% intervals. Each takes a Series whose index names the data set that a value comes from.

Values from one data set are not independent, so whole data sets are resampled. Missing values are not cases.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from edf_audit.api.internals import Array

RESAMPLES = 1000
TAILS = (0.025, 0.975)


class Estimate(NamedTuple):
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    cases: int = 0


def mean(values: pd.Series) -> Estimate:
    values = values.dropna().astype(float)
    if values.empty:
        return Estimate()
    units = pd.factorize(values.index, sort=True)[0]
    sums, counts = np.bincount(units, values), np.bincount(units)
    drawn = resampled(len(sums))
    low, high = np.quantile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), TAILS)
    return Estimate(float(values.mean()), float(low), float(high), len(values))


def share(flags: pd.Series) -> Estimate:
    """Never narrower than Wilson's interval, since resampling finds no doubt in 0 of 7."""
    found = mean(flags)
    if not found.cases:
        return found
    low, high = wilson(round(found.estimate * found.cases), found.cases)
    return found._replace(low=min(low, found.low), high=max(high, found.high))


def median(values: pd.Series) -> Estimate:
    """Woodruff's (1952) interval: that of the share below the median, read back off the quantiles."""
    values = values.dropna().astype(float)
    if values.empty:
        return Estimate()
    below = share(values <= values.median())
    spread = max(below.high - below.estimate, below.estimate - below.low)
    low, middle, high = np.quantile(values, np.clip([0.5 - spread, 0.5, 0.5 + spread], 0, 1))
    return Estimate(float(middle), float(low), float(high), len(values))


def wilson(hits: int, cases: int) -> tuple[float, float]:
    low, high = binomtest(hits, cases).proportion_ci(method="wilson")
    return float(low), float(high)


def resampled(units: int) -> Array:
    """One row of positions for each resample."""
    return np.random.default_rng(0).integers(units, size=(RESAMPLES, units))
