"""The eigenpairs of largest magnitude of a symmetric matrix, largest first."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, eigh_tridiagonal, qr

from edf_audit.engine.linalg import Eigenvectors
from edf_audit.model.frame import Array

_TOLERANCE = 1e-6  # on each residual, relative to its own eigenvalue
_ROUNDING = 1e-15  # relative to the largest eigenvalue: no residual gets below this
_BLOCK = 16  # well above the multiplicity that a symmetric grid gives an eigenvalue


def lanczos(times: Callable[[Array], Array], size: int, count: int) -> tuple[Array, Array]:
    """For a matrix known by its product with a vector, and whose eigenvalues are distinct and fall quickly.

    The start is a product with the matrix, so that rounding in the early, large products hardly reaches the
    small eigenpairs. The tridiagonal matrix is then graded like the spectrum, which QL iteration respects.
    """
    steps = min(size, int(1.37 * count) + 8)
    basis = np.empty((steps, size))
    diagonal: list[float] = []
    beside: list[float] = []
    vector = times(_scattered(size, 1)[:, 0])
    vector /= blas.dnrm2(vector)
    while True:
        for step in range(len(diagonal), steps):
            basis[step] = vector
            image = times(vector)
            diagonal.append(float(image @ vector))
            image = blas.daxpy(vector, image, a=-diagonal[-1])
            if step:
                image = blas.daxpy(basis[step - 1], image, a=-beside[-1])
            image, length = _orthogonalised(image, basis[: step + 1])
            beside.append(length)
            vector = image / length if length else _restart(basis[: step + 1])
        values, vectors = _largest(eigh_tridiagonal(diagonal, beside[:-1], lapack_driver="stev"), count)
        if steps == size or (np.abs(beside[-1] * vectors[-1]) <= _TOLERANCE * np.abs(values)).all():
            return values, _signed((vectors.T @ basis).T)
        steps = min(size, steps + max(4, count // 8))
        basis = np.vstack([basis, np.empty((steps - len(basis), size))])


def leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """For a matrix at hand: by block Lanczos iteration, until a full decomposition would be as cheap."""
    size = len(matrix)
    room, check = size // 2, 2 * count + 6 * _BLOCK
    basis, projected = np.empty((room, size)), np.zeros((room, room))
    block = qr(_scattered(size, _BLOCK), mode="economic")[0].T
    for done in range(_BLOCK, room + 1 if check <= room else 0, _BLOCK):
        new = slice(done - _BLOCK, done)
        basis[new] = block
        image = block @ matrix
        projected[new, :done] = image @ basis[:done].T
        image -= projected[new, :done] @ basis[:done]
        directions, coupling = qr(image.T, mode="economic", check_finite=False)
        directions -= basis[:done].T @ (basis[:done] @ directions)
        block = qr(directions, mode="economic", check_finite=False)[0].T
        if done >= check:
            values, vectors = _by_reflections(projected[:done, :done], count)
            residuals = np.linalg.norm(coupling @ vectors[new], axis=0)
            if (residuals <= np.maximum(_TOLERANCE * np.abs(values), _ROUNDING * abs(values[0]))).all():
                return values, _signed(basis[:done].T @ vectors)
            check += check // 4
    values, vectors = _by_reflections(matrix, count)
    return values, _signed(vectors)


def of_tridiagonal_inverse(diagonal: Array, beside: Array, count: int) -> tuple[Array, Array]:
    """For a positive definite matrix, from the two diagonals of its inverse."""
    values, vectors = eigh_tridiagonal(diagonal, beside, False, "i", (0, count - 1), lapack_driver="stemr")
    return 1 / values, _signed(vectors)


def _by_reflections(matrix: Array, count: int) -> tuple[Array, Array]:
    vectors = Eigenvectors(matrix)
    top = np.argsort(-np.abs(vectors.values), kind="stable")[:count]
    return vectors.values[top], vectors.columns(top)


def _signed(vectors: Array) -> Array:
    return vectors * np.where(vectors[0] < 0, -1.0, 1.0)


def _largest(pairs: tuple[Array, Array], count: int) -> tuple[Array, Array]:
    values, vectors = pairs
    top = np.argsort(-np.abs(values), kind="stable")[:count]
    return values[top], vectors[:, top]


def _scattered(size: int, count: int) -> Array:
    """Fixed starting vectors that share no symmetry with the data."""
    return np.cos(np.arange(1.0, size * count + 1) ** 2).reshape(size, count)


def _orthogonalised(vector: Array, basis: Array) -> tuple[Array, float]:
    """Project out the rows of ``basis``, again if that cancels much; the length is 0 if nothing is left."""
    length = blas.dnrm2(vector)
    for _ in range(4):
        vector -= (basis @ vector) @ basis
        before, length = length, blas.dnrm2(vector)
        if length > before / 2:
            return vector, length
    return vector, 0.0


def _restart(basis: Array) -> Array:
    """A unit vector outside an invariant subspace, or zero once that is the whole space."""
    vector = np.zeros(basis.shape[1])
    vector[np.argmin((basis**2).sum(axis=0))] = 1.0
    vector, length = _orthogonalised(vector, basis)
    return vector / length if length else np.zeros_like(vector)
