"""Data sets with one or two faults, a known mean, and a dose whose effect each fault puts at risk."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.repairs.designs import DESIGNS, SPREAD, Design
from edf_audit.model.frame import Array

EFFECT = 0.3
_SERIES = 5  # of a panel
FAULTS = (
    "ar1",
    "ar2",
    "uneven",
    "panel",
    "groups",
    "variance",
    "outliers",
    "counts",
    "proportions",
    "ends",
    "skew",
    "cycle",
    "ar1 variance",
    "groups counts",
    "groups outliers",
    "skew variance",
    "slopes",
    "slopes binary",
    *DESIGNS,
)
_IDEAL: dict[str, dict[str, Any]] = {
    "ar1": {"correlation": "corAR1(form = ~ x)"},
    "ar2": {"correlation": "corARMA(form = ~ x, p = 2)"},
    "uneven": {"correlation": "corExp(form = ~ x)"},
    "panel": {"correlation": "corAR1(form = ~ x | site)"},
    "groups": {"factors": ["site"]},
    "slopes": {"factors": ["site"]},
    "outliers": {"family": "scat"},
    "counts": {"family": "nb"},
    "proportions": {"family": "quasibinomial"},
    "ends": {"knots": {"x": [0.5, 12.5]}},
}


@dataclass(frozen=True, eq=False)
class Simulated:
    table: pd.DataFrame
    formula: str
    keywords: dict[str, Any]
    truth: Array  # the linear predictor, without any group's effect
    ideal: tuple[str, dict[str, Any]]  # the formula and keywords of someone who knew the faults


def simulate(fault: str, seed: int) -> Simulated:
    """An odd seed gives a curve that is too rough for the default k as well."""
    rng, has = np.random.default_rng([seed, FAULTS.index(fault)]), set(fault.split())
    if fault in DESIGNS:
        return _laid_out(DESIGNS[fault](rng), rng, seed, "counts" in has)
    groups, each = 20, int(rng.choice([12, 16, 20]))
    n, group = groups * each, np.repeat(np.arange(groups), each)
    if "panel" in has:
        group = np.arange(n) // (n // _SERIES)
    x, u = _covariate(has, rng, groups, each)
    if "ends" in has:
        curve = np.sin(2 * np.pi * u + rng.uniform(-0.5, 0.5)) + 0.4 * np.sin((2 + seed % 2) * 2 * np.pi * u)
    else:
        curve = _waves(rng, u, seed)
    frequency = 2 * np.pi * rng.uniform(25, 40) if "cycle" in has else 0.0
    curve = curve + 0.25 * np.sin(frequency * u)
    dose, errors = _dose_and_errors(has, rng, u, group)
    truth = curve + EFFECT * dose
    shared = 0.4 * rng.normal(size=groups)[group] * ("groups" in has)
    if "slopes" in has:
        heights, slopes = rng.normal(0, [[0.4], [rng.uniform(0.1, 0.4)]], (2, groups))[:, group]
        shared = heights + slopes * (dose - dose.mean())
    table = pd.DataFrame({"x": x, "dose": dose})
    if has & {"groups", "panel", "slopes"}:
        table["site"] = [f"site {code}" for code in group]
    response, keywords = "y", dict[str, Any]()
    if "counts" in has:
        truth, keywords["family"] = truth + 2, "poisson"
        table["y"] = rng.poisson(np.exp(truth + shared) * rng.gamma(4, 1 / 4, n))
    elif "proportions" in has:
        response, keywords["family"] = "cbind(y, 20 - y)", "binomial"
        table["y"] = rng.binomial(20, rng.beta(8 * expit(truth), 8 * expit(-truth)))
    else:
        table["y"] = truth + shared + 0.35 * errors
    smooth = 's(x, bs="cc")' if "ends" in has else 's(x, bs="ps")' if "skew" in has else "s(x)"
    smooth += ' + s(site, bs="re")' * ("slopes" in has)
    order = rng.permutation(n)
    terms, known = _ideal(has, 40 if seed % 2 else 10, frequency)
    known |= {"weights": _spread(u)[order] ** -2} if "variance" in has else {}
    return Simulated(
        table.iloc[order].reset_index(drop=True),
        f"{response} ~ dose + {smooth}",
        keywords,
        truth[order],
        (f"{response} ~ dose + {terms}", keywords | known),
    )


def _waves(rng: np.random.Generator, u: Array, seed: int) -> Array:
    cycles = rng.uniform(4.5, 5.5) if seed % 2 else rng.uniform(0.5, 1.5)
    return np.sin(2 * np.pi * cycles * u + rng.uniform(0, 2 * np.pi))


def _laid_out(design: Design, rng: np.random.Generator, seed: int, counts: bool) -> Simulated:
    table = pd.DataFrame({"x": rng.uniform(size=len(design.dose)), "dose": design.dose} | design.columns)
    truth = _waves(rng, table.x.to_numpy(), seed) + EFFECT * design.dose + 2 * counts
    eta = truth + SPREAD * design.errors
    table["y"] = (
        rng.poisson(np.exp(eta)) if counts else eta + rng.normal(0, 0.3 * (not design.keywords), len(eta))
    )
    keywords = {"family": "poisson"} if counts else {}
    ideal = f"y ~ dose + s(x, k={(24 if counts else 40) if seed % 2 else 10}){design.ideal}"
    return Simulated(
        table, f"y ~ dose + s(x){design.own}", keywords, truth, (ideal, keywords | design.keywords)
    )


def _ideal(has: set[str], k: int, frequency: float) -> tuple[str, dict[str, Any]]:
    """It is given a cycle's period and the true weights, and estimates the rest."""
    keywords = {name: value for fault in has for name, value in _IDEAL.get(fault, {}).items()}
    smooth = 's(x, bs="cc")' if "ends" in has else f"s(log(x), k={k})" if "skew" in has else f"s(x, k={k})"
    more = ' + s(site, bs="re")' * bool(has & {"groups", "slopes"})
    more += ' + s(site, dose, bs="re")' * ("slopes" in has)
    return smooth + more + f" + sin({frequency} * x) + cos({frequency} * x)" * ("cycle" in has), keywords


def _covariate(has: set[str], rng: np.random.Generator, groups: int, each: int) -> tuple[Array, Array]:
    """As the analyst has it, and on the scale from 0 to 1 on which the curve is regular."""
    n = groups * each
    if has & {"ar1", "ar2"}:
        return np.arange(n), np.arange(n) / n
    if "panel" in has:
        time = np.arange(n) % (n // _SERIES)
        return time, time * _SERIES / n
    if "ends" in has:
        month = rng.integers(1, 13, n)
        return month, month / 12
    if "skew" in has:
        normal = rng.normal(size=n)
        return np.exp(1.5 * normal), (normal + 3) / 6
    u = np.sort(rng.uniform(size=n)) if "uneven" in has else rng.uniform(size=n)
    return u, u


def _spread(u: Array) -> Array:
    return np.exp(2 * (u - 0.6))


def _dose_and_errors(has: set[str], rng: np.random.Generator, u: Array, group: Array) -> tuple[Array, Array]:
    n = len(u)
    dose, errors = rng.normal(size=(2, n))
    if has & {"ar1", "ar2", "panel"}:
        coefficients = [1, -0.9, 0.3] if "ar2" in has else [1, -rng.uniform(0.5, 0.75)]
        series = rng.normal(size=(2, _SERIES if "panel" in has else 1, n + 50))
        dose, errors = lfilter([1], coefficients, series)[:, :, -(n // series.shape[1]) :].reshape(2, n)
        dose, errors = dose / dose.std(), errors / errors.std()
    if "uneven" in has:
        root = np.linalg.cholesky(np.exp(-np.abs(u[:, None] - u) * n / 2))
        dose, errors = root @ dose, root @ errors
    if "groups" in has:
        dose = rng.normal(size=group.max() + 1)[group] + 0.3 * dose
    if "binary" in has:
        dose = np.sign(dose)
    if "variance" in has:
        dose, errors = dose * _spread(u), errors * _spread(u)
    if "outliers" in has:
        errors[rng.choice(n, 5, replace=False)] = rng.choice([-1, 1], 5) * rng.uniform(8, 15, 5)
    return dose, errors
