"""Measures of flexibility for any linear smoother, and the criteria that trade it against fit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import Array

_LOG_STEP = 4.0
_LOG_REACH = 60.0
_EPSILON = float(np.finfo(float).eps)


def smoother_edf(smoother: ArrayLike) -> float:
    """The edf of the linear smoother ŷ = Sy, which is the trace of S."""
    return float(np.trace(_square(smoother, "a smoother")))


def ridge_edf(design: ArrayLike, lam: float, penalty: ArrayLike | None = None) -> float:
    """The edf of least squares with the penalty λβᵀPβ: the trace of X(XᵀX + λP)⁻¹Xᵀ.

    ``design`` is X, or for plain ridge (P = I, the default) just the eigenvalues d of XᵀX, which give
    Σ d/(d + λ). Nothing is centred or scaled, and no intercept is added.
    """
    if not lam >= 0:
        raise EdfAuditError(f"λ cannot be negative, but it is {lam}")
    free, eigenvalues = _spectrum(design, penalty)
    return free + _shrunk(eigenvalues, lam)


def lambda_for_edf(design: ArrayLike, target: float, penalty: ArrayLike | None = None) -> float:
    """The λ at which :func:`ridge_edf` is ``target``."""
    free, eigenvalues = _spectrum(design, penalty)
    most = free + len(eigenvalues)
    if target == most:
        return 0.0
    if not free < target < most:
        raise EdfAuditError(f"no λ gives an edf of {target:g}: it is always above {free} and at most {most}")
    typical = float(np.median(eigenvalues))
    return typical * factor_for_edf(lambda factor: free + _shrunk(eigenvalues, typical * factor), target)


def factor_for_edf(edf_at: Callable[[float], float], target: float, tolerance: float = 1e-12) -> float:
    """The multiple of a penalty that gives the target edf or, where none does, comes nearest.

    edf falls as the penalty grows, so the search steps outward from 1 until it has passed the target.
    """
    from scipy.optimize import brentq

    def excess(log_factor: float) -> float:
        return edf_at(math.exp(log_factor)) - target

    step = math.copysign(_LOG_STEP, excess(0.0))
    near = 0.0
    while abs(near) < _LOG_REACH:
        if excess(near + step) * step <= 0:
            return math.exp(brentq(excess, near, near + step, xtol=tolerance))
        near += step
    return math.exp(near)


def average_edf(smoothers: Sequence[ArrayLike], weights: Sequence[float]) -> float:
    """The edf of Σ wᵢSᵢy, from each smoother's matrix or its edf. The trace is linear, so it is Σ wᵢ edfᵢ.

    The weights must be fixed in advance. Estimating them from y adds flexibility that this leaves out.
    """
    if len(smoothers) != len(weights):
        raise EdfAuditError(f"there are {len(smoothers)} smoothers but {len(weights)} weights")
    each = [smoother_edf(item) if np.ndim(item) else float(_finite(item, "an edf")) for item in smoothers]
    return float(np.dot(each, _finite(weights, "the weights")))


def aic(log_likelihood: float, df: float) -> float:
    """−2ℓ + 2·df. Lower is better."""
    return -2 * log_likelihood + 2 * df


def bic(log_likelihood: float, df: float, n: int) -> float:
    """−2ℓ + df·log n, for n independent units. Lower is better."""
    if n < 1:
        raise EdfAuditError(f"n must be at least 1, not {n}")
    return -2 * log_likelihood + math.log(n) * df


def _shrunk(eigenvalues: Array, lam: float) -> float:
    return float(np.sum(eigenvalues / (eigenvalues + lam)))


def _spectrum(design: ArrayLike, penalty: ArrayLike | None) -> tuple[int, Array]:
    """The number of unpenalised directions that the data identify, and the eigenvalues of the others.

    Rescaling the range of P to make it the identity, and projecting out its null space, leaves plain ridge.
    """
    matrix = _finite(design, "the design")
    if matrix.ndim == 1 and penalty is None:
        if (matrix < -math.sqrt(_EPSILON) * matrix.max(initial=0)).any():
            raise EdfAuditError("the eigenvalues of XᵀX cannot be negative")
        return 0, matrix[matrix > 0]
    if matrix.ndim != 2:
        raise EdfAuditError("the design must be a matrix or, without a penalty, a list of eigenvalues")
    unpenalised, penalised = (matrix[:, :0], matrix) if penalty is None else _separate(matrix, penalty)
    directions, strengths, _ = np.linalg.svd(unpenalised, full_matrices=False)
    free = directions[:, strengths > _rounding(matrix)]
    singular = np.linalg.svd(penalised - free @ (free.T @ penalised), compute_uv=False)
    return free.shape[1], singular[singular > _rounding(penalised)] ** 2


def _separate(design: Array, penalty: ArrayLike) -> tuple[Array, Array]:
    matrix = _square(penalty, "the penalty")
    if len(matrix) != design.shape[1]:
        raise EdfAuditError(f"the design has {design.shape[1]} columns, but the penalty has {len(matrix)}")
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    if values.min() < -_rounding(matrix):
        raise EdfAuditError("the penalty must be positive semi-definite")
    positive = values > _rounding(matrix)
    return design @ vectors[:, ~positive], design @ vectors[:, positive] / np.sqrt(values[positive])


def _rounding(matrix: Array) -> float:
    return float(np.linalg.norm(matrix)) * max(matrix.shape) * _EPSILON


def _square(values: ArrayLike, what: str) -> Array:
    matrix = _finite(values, what)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise EdfAuditError(f"{what} must be a square matrix, not of shape {matrix.shape}")
    return matrix


def _finite(values: ArrayLike, what: str) -> Array:
    array = np.asarray(values, dtype=float)
    if not np.isfinite(array).all():
        raise EdfAuditError(f"{what} must hold only finite numbers")
    return array
