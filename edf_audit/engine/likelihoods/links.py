"""Link functions, with the derivatives of the mean that Newton's method needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edf_audit.model.frame import Array

_TINY = float(np.finfo(float).eps)  # keeps means off the edge of their range, where variances vanish


@dataclass(frozen=True)
class Link:
    name: str
    predictor: Callable[[Array], Array]  # η from μ
    mean: Callable[[Array], Array]  # μ from η
    slopes: Callable[[Array, Array], tuple[Array, Array, Array]]  # three derivatives of μ, from η and μ


def _probability(mu: Array) -> Array:
    return np.clip(mu, _TINY, 1 - _TINY)


def _logit_slopes(eta: Array, mu: Array) -> tuple[Array, Array, Array]:
    slope = mu * (1 - mu)
    return slope, slope * (1 - 2 * mu), slope * (1 - 6 * slope)


def _normal_quantile(mu: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(mu)


def _normal_probability(eta: Array) -> Array:
    from scipy.special import ndtr

    return _probability(ndtr(eta))


def _probit_slopes(eta: Array, mu: Array) -> tuple[Array, Array, Array]:
    slope = np.maximum(np.exp(-eta * eta / 2) / np.sqrt(2 * np.pi), _TINY)
    return slope, -eta * slope, (eta * eta - 1) * slope


def _cloglog_slopes(eta: Array, mu: Array) -> tuple[Array, Array, Array]:
    hazard = np.exp(np.minimum(eta, 4.0))
    slope = np.maximum(hazard * np.exp(-hazard), _TINY)
    return slope, slope * (1 - hazard), slope * (1 - 3 * hazard + hazard * hazard)


def _cauchit_slopes(eta: Array, mu: Array) -> tuple[Array, Array, Array]:
    bell = 1 / (1 + eta * eta)
    return bell / np.pi, -2 * eta * bell**2 / np.pi, (6 * eta * eta - 2) * bell**3 / np.pi


_ALL = (
    Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: (np.ones_like(mu), 0 * mu, 0 * mu)),
    Link("log", np.log, lambda eta: np.exp(np.clip(eta, -200, 200)), lambda eta, mu: (mu, mu, mu)),
    Link(
        "logit",
        lambda mu: np.log(mu / (1 - mu)),
        lambda eta: 1 / (1 + np.exp(-np.clip(eta, -35, 35))),
        _logit_slopes,
    ),
    Link("probit", _normal_quantile, _normal_probability, _probit_slopes),
    Link(
        "cloglog",
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: _probability(-np.expm1(-np.exp(np.minimum(eta, 4.0)))),
        _cloglog_slopes,
    ),
    Link(
        "cauchit",
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: _probability(0.5 + np.arctan(eta) / np.pi),
        _cauchit_slopes,
    ),
    Link(
        "inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: (-(mu**2), 2 * mu**3, -6 * mu**4)
    ),
    Link(
        "sqrt",
        np.sqrt,
        lambda eta: np.where(eta > 0, eta * eta, np.nan),
        lambda eta, mu: (2 * eta, np.full_like(eta, 2.0), 0 * eta),
    ),
    Link(
        "1/mu^2",
        lambda mu: mu**-2.0,
        lambda eta: eta**-0.5,
        lambda eta, mu: (-(mu**3) / 2, 3 * mu**5 / 4, -15 * mu**7 / 8),
    ),
)
LINKS = {link.name: link for link in _ALL}
