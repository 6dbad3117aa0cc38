"""Effective degrees of freedom: traces of F = (X'WX + S)⁻¹ X'WX = I - VS."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.columns import Term, spans_of
from edf_audit.engine.pirls import Solution
from edf_audit.engine.solver import Estimate
from edf_audit.model.frame import Array

PRIOR_PRECISION = 0.1  # on log λ; without it a λ on its plateau would have unbounded variance


def coefficient_edf(solution: Solution) -> Array:
    """The diagonal of F."""
    return solution.identified - solution.expected.inverse.diagonal() * solution.penalty


def reference_edf(solution: Solution) -> Array:
    """The diagonal of 2F - F², which allows for smoothing bias."""
    inverse = solution.expected.inverse
    return solution.identified - (inverse * inverse) @ solution.penalty * solution.penalty


def corrected_edf(estimate: Estimate, scale: float) -> float:
    """The degrees of freedom for AIC that allow for uncertain λ (Wood, Pya and Säfken 2016, section 4).

    Their covariance is V + V' + V''. V' carries the uncertainty of ρ through the coefficients and V''
    through a triangular root of V. The result, tr((V + V' + V'') X'WX), is capped by tr(2F - F²).
    bam leaves out V'', and so does gam when columns are aliased.
    """
    evaluation = estimate.optimum.evaluation
    solution = estimate.solution
    plain, cap = float(coefficient_edf(solution).sum()), float(reference_edf(solution).sum())
    count = len(estimate.rho)
    if estimate.problem.method == "GCV" or not count:
        return plain
    values, vectors = np.linalg.eigh(estimate.optimum.exact_hessian() / 2)
    definite = values > 1e-9
    spread = evaluation.coefficient_slopes @ (vectors[:, definite] / np.sqrt(values[definite]))
    total = plain + float(np.sum(spread * (solution.gram @ spread))) / scale
    if total < cap and estimate.problem.method != "fREML" and not estimate.aliased.any():
        covariance = (vectors / (np.maximum(values, 0) + PRIOR_PRECISION)) @ vectors.T
        root, parts = solution.factor.inverse_root, estimate.penalties.parts(estimate.rho)
        total += through_root(estimate.problem.terms, solution.gram, root, parts, covariance[:count, :count])
    return min(total, cap)


def through_root(terms: Sequence[Term], gram: Array, root: Array, parts: Array, covariance: Array) -> float:
    """tr(V'' X'WX) / φ, from the diagonals λ_j S_j in ``parts`` and a ``root`` of V.

    Let V = BB' with B upper triangular in the library's coordinates. Then dB/dρ_j = -B U_j, where U_j is
    the upper triangle of B' λ_j S_j B with its diagonal halved. ``root`` must be zero below the terms'
    diagonal blocks. Then each term's columns can be rotated alone, and U_j is zero before its own term.
    """
    root, starts = root.copy(), np.zeros(len(root), dtype=int)
    for term, span in zip(terms, spans_of([term.block.columns for term in terms]), strict=True):
        own, starts[span] = root[span, span], span.start
        if term.native is not None and len(term.native) == len(own):
            own = term.native @ own
        if np.tril(own, -1).any():
            root[:, span] = root[:, span] @ np.linalg.qr(own[::-1].T)[0][:, ::-1]
    weighted = root.T @ gram @ root
    triangles = []
    for part in parts.T:
        first = starts[(part > 0).argmax()]
        rows = root[part > 0, first:] * np.sqrt(part[part > 0])[:, None]
        triangle = np.triu(rows.T @ rows)
        triangle.flat[:: len(triangle) + 1] /= 2
        triangles.append(triangle)
    total = 0.0
    for triangle, row in zip(triangles, covariance, strict=True):
        product = weighted[:, -len(triangle) :] @ triangle
        for other, weight in zip(triangles, row, strict=True):
            shared = min(len(triangle), len(other))
            total += weight * np.einsum("ij,ij->", product[-len(other) :, -shared:], other[:, -shared:])
    return float(total)
