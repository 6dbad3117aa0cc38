"""Which stands in better for a series under white noise: bam's rho, or a smooth that holds its slow part.

A rho matches the correlation of neighbours. Where that is weak but lasts long, it misses nearly all of the
power at low frequencies, which is what widens the intervals.
"""

from __future__ import annotations

import numpy as np

from edf_audit.model.checks import Autocorrelation
from edf_audit.model.frame import Array

_SLOW_PART = 1 / 8  # of the frequencies. A smooth that held more would take a curve's detail too


def lead_of_smooth(serial: Autocorrelation, most: int, rows: float) -> float:
    """Over the rho, in Whittle's (1953) -2 log likelihood of one series of so many rows.

    The smooth has at ``most`` so many functions, and what it leaves counts as white.
    """
    if serial.share >= 1:
        return 0.0
    functions = min(most, round(rows * _SLOW_PART))
    frequencies, power = _spectrum(serial, functions, rows)
    return _misfit(power / _power((serial.correlation,), frequencies)) - _misfit(power[functions:])


def honest_rho(serial: Autocorrelation, functions: int, rows: float) -> float:
    """For what a smooth of so many ``functions`` leaves: the rho that reports the true variance of a mean.

    With the correlation r of neighbours, and a variance that is D times that under independence, it solves
    1 + ρ² - 2ρr = D(1 - ρ)².
    """
    frequencies, power = _spectrum(serial, functions, rows)
    power[:functions] = power[functions]
    near, effect = np.average(np.cos(frequencies), weights=power), power[0] / power.mean()
    return float((effect - 1) / (effect - near + np.sqrt((1 - near) * max(2 * effect - 1 - near, 0))))


def _spectrum(serial: Autocorrelation, functions: int, rows: float) -> tuple[Array, Array]:
    """A smooth holds about as many of these frequencies as it has functions."""
    count = max(round(rows), functions + 1)
    frequencies = np.pi * (np.arange(count) + 0.5) / count
    return frequencies, serial.share * _power(serial.coefficients, frequencies) + 1 - serial.share


def _power(coefficients: tuple[float, ...], frequencies: Array) -> Array:
    """Of an autoregression, with a mean of 1."""
    power = np.abs(np.polyval([*np.negative(coefficients[::-1]), 1], np.exp(1j * frequencies))) ** -2.0
    return np.asarray(power / power.mean())


def _misfit(ratios: Array) -> float:
    """The expected rise in -2 log likelihood from taking these ratios of power for constant."""
    return float(len(ratios) * np.log(ratios.mean()) - np.log(ratios).sum())
