"""The degrees of freedom that AIC charges for a fit whose smoothing parameters were estimated."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.columns import Term, row_chunks, spans_of
from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.penalties import Roots
from edf_audit.engine.solver import Estimate
from edf_audit.model.frame import Array

PRIOR_PRECISION = 0.1  # on log λ; without it a λ on its plateau would have unbounded variance
_PANEL = 128


def corrected_edf(estimate: Estimate, scale: float) -> float:
    """The degrees of freedom for AIC that allow for uncertain λ (Wood, Pya and Säfken 2016, section 4).

    Their covariance is V + V' + V''. V' carries the uncertainty of ρ through the coefficients and V''
    through a triangular root of V. The result, tr((V + V' + V'') X'WX), is capped by tr(2F - F²).
    bam leaves out V'', and so does gam when columns are aliased. Here it is also left out of a model with
    too many levels for a dense root.
    """
    evaluation = estimate.optimum.evaluation
    solution = estimate.solution
    plain, cap = float(solution.edf.sum()), float(solution.reference_edf.sum())
    count = len(estimate.rho)
    if estimate.problem.method == "GCV" or not count:
        return plain
    values, vectors = np.linalg.eigh(estimate.optimum.exact_hessian() / 2)
    definite = values > 1e-9
    spread = evaluation.coefficient_slopes @ (vectors[:, definite] / np.sqrt(values[definite]))
    total = plain + float(np.sum(spread * (solution.gram @ spread))) / scale
    rooted = estimate.problem.method != "fREML" and not estimate.aliased.any() and solution.has_dense_form
    if total < cap and rooted:
        covariance = (vectors / (np.maximum(values, 0) + PRIOR_PRECISION)) @ vectors.T
        gram, factor = np.asarray(solution.gram), solution.dense.factor
        assert isinstance(factor, Cholesky)
        parts, roots = estimate.penalties.free * np.exp(estimate.rho), estimate.penalties.roots
        total += through_root(
            estimate.problem.terms, gram, factor.inverse_root, parts, covariance[:count, :count], roots
        )
    return min(total, cap)


def through_root(
    terms: Sequence[Term],
    gram: Array,
    root: Array,
    parts: Array,
    covariance: Array,
    roots: Roots | None = None,
) -> float:
    """tr(V'' X'WX) / φ, from a ``root`` of V and each λ_j S_j, as weights ``parts`` on ``roots``.

    Let V = BB' with B upper triangular in the library's coordinates. Then dB/dρ_j = -B U_j, where U_j is
    the upper triangle of B' λ_j S_j B with its diagonal halved. ``root`` must be zero below the terms'
    diagonal blocks. Then each term's columns can be rotated alone.

    The trace is Σ c_jk tr(U_j' W U_k), with W = B'X'WXB. Write B' λ_k S_k B = A'A, which has low rank,
    and let T be the upper triangle of W with its diagonal halved. Summing by parts turns W U_k into twice the
    upper triangle of (AT)'A, less a diagonal, so no two large matrices are multiplied for any one λ.
    """
    root = root.copy()
    for term, span in zip(terms, spans_of([term.block.columns for term in terms]), strict=True):
        own = root[span, span]
        if term.native is not None and len(term.native) == len(own):
            own = term.native @ own
        if np.tril(own, -1).any():
            root[:, span] = root[:, span] @ np.linalg.qr(own[::-1].T)[0][:, ::-1]
    lifted = (roots or Roots(len(root))).times(root)
    summed, diagonal = _times_triangle(lifted, root, gram)
    factors = [(lifted[on] * part[on, None], lifted[on], summed[on]) for part in parts.T for on in [part > 0]]
    first = np.array([each[0].any(axis=0).argmax() for each in factors])  # before which a penalty has zeros
    total = 0.0
    for at in row_chunks(len(root), len(root) * len(factors) // 4, least=16):
        stop = min(at.stop, len(root))
        active, steps = np.flatnonzero(first < stop), np.arange(stop - at.start)
        own, other = np.empty((2, len(active), len(steps), stop))
        for place, j in enumerate(active):
            weighted, plain, sums = factors[j]
            np.matmul(weighted[:, at].T, plain[:, :stop], out=own[place])
            np.matmul(weighted[:, at].T, sums[:, :stop], out=other[place])
        other[:, steps, steps + at.start] -= own[:, steps, steps + at.start] * diagonal[at] / 4
        own[:, :, at] *= np.tri(len(steps)) - np.eye(len(steps)) / 2
        own, other = (each.reshape(len(active), len(steps) * stop) for each in (own, other))
        total += 2 * float(np.sum(covariance[np.ix_(active, active)] * (own @ other.T)))
    return total


def _times_triangle(lifted: Array, root: Array, gram: Array) -> tuple[Array, Array]:
    """``lifted`` T, and the diagonal of W. Some columns at a time, so that the zeros of B are skipped."""
    summed, diagonal, depth = np.empty_like(lifted), np.empty(len(root)), 0
    for start in range(0, len(root), _PANEL):
        at = slice(start, min(start + _PANEL, len(root)))
        depth = max(depth, int(np.flatnonzero(root[:, at].any(axis=1)).max(initial=0)) + 1)
        triangle = root[:depth, : at.stop].T @ (gram[:depth, :depth] @ root[:depth, at])
        diagonal[at] = triangle[at].diagonal()
        triangle[at] = np.triu(triangle[at]) - np.diag(diagonal[at] / 2)
        summed[:, at] = lifted[:, : at.stop] @ triangle
    return summed, diagonal
