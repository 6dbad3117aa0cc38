"""One smoothing parameter, at every value at once (Demmler and Reinsch 1975).

With G + S = R'R and R'⁻¹GR⁻¹ = U diag(μ) U', the matrix G + tS is diagonal in the same coordinates for every
t, with entries μ + t(1 - μ). So a criterion can be scanned for its global minimum at O(k) a point.
Factorising G + S, not G or S, keeps this accurate when either is nearly singular.
"""

from __future__ import annotations

import numpy as np

from edf_audit.engine.linalg import Cholesky, Eigenvectors
from edf_audit.model.frame import Array


class Spectrum:
    """Components run from the smoothest to the roughest. Methods take any array of log t."""

    def __init__(self, gram: Array, penalty: Array) -> None:
        factor = Cholesky(gram, penalty)
        self._root = factor.inverse_root
        scaled = self._root * np.sqrt(penalty)[:, None]
        self._vectors = Eigenvectors((scaled.T @ scaled).T)
        roughness = self._vectors.values
        self.null_dim = int((penalty == 0).sum())
        roughness[: self.null_dim] = 0
        self.roughness = np.clip(roughness, 0, 1 - 1e-15)  # 1 - μ
        self.roughness[self.null_dim :] = np.maximum(self.roughness[self.null_dim :], 1e-17)
        self.information = 1 - self.roughness  # μ
        self._constant = factor.log_determinant - float(np.log(penalty[penalty > 0]).sum())

    def basis(self, components: Array | slice = slice(None)) -> Array:
        """The coefficients of these components."""
        return self._root @ self._vectors.columns(components)

    def coefficients(self, shrunk: Array) -> Array:
        """``basis() @ shrunk``, which is β if those are the components over the diagonal."""
        return self._root @ self._vectors.times(shrunk)

    def components(self, score: Array) -> Array:
        """X'Wy in these coordinates. Under pure noise each has variance μφ."""
        return self._vectors.transposed_times(score @ self._root)

    def diagonal(self, log_t: Array) -> Array:
        return self.information + np.exp(log_t)[..., None] * self.roughness

    def edf(self, log_t: Array) -> Array:
        return (self.information / self.diagonal(log_t)).sum(axis=-1)

    def log_determinant(self, log_t: Array) -> Array:
        """log |G + tS| - log |tS|₊."""
        rank = len(self.roughness) - self.null_dim
        return self._constant + np.log(self.diagonal(log_t)).sum(axis=-1) - rank * log_t


def vertex(values: Array, spacing: float) -> tuple[Array, Array]:
    """The step to the lowest point of a parabola through three evenly spaced values, and its curvature."""
    below, middle, above = values
    curvature = (below - 2 * middle + above) / spacing**2
    return (below - above) / (2 * spacing) / np.where(curvature > 0, curvature, np.inf), curvature
