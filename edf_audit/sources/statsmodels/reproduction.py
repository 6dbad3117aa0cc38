"""The fit that statsmodels really made, which is not always the one that its ``.edf`` describes.

PIRLS uses ``fit(weights=)`` and ignores the model's own weights, the other optimisers do the reverse, and a
later fit of the same model overwrites its weights and alpha. So each reading is tested: the right one makes
the saved coefficients the minimum of the penalised deviance.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.engine.columns import row_chunks
from edf_audit.engine.likelihoods.families import Family
from edf_audit.model.frame import Array
from edf_audit.sources.influence import (
    block_diagonal,
    coefficient_edf,
    finite,
    weighted_root,
    working_weights,
)
from edf_audit.sources.statsmodels.stored import StoredResults

_CONVERGED = 1e-4  # the deviance that one more step would gain, in units of the dispersion
_NEARLY_CONVERGED = 0.05


@dataclass(frozen=True, eq=False)
class Reproduction:
    weights: Array
    alpha: Array
    predictor: Array
    shrinkage: Array  # the degrees of freedom that the penalty takes from each coefficient
    total_edf: float
    gain: float

    @property
    def exact(self) -> bool:
        return self.gain < _CONVERGED


def reproduce(results: StoredResults, family: Family) -> Reproduction | None:
    parts = row_chunks(len(results.response), len(results.coefficients))
    predictor = np.concatenate([results.rows(part) @ results.coefficients for part in parts])
    if results.offset is not None:
        predictor += results.offset
    mean = family.link.mean(predictor)
    residuals = (results.response - mean) / family.link.slopes(predictor, mean)[0]
    for prior in _possible_weights(results):
        weights = prior * working_weights(family, predictor)
        if not np.isfinite(weights * residuals).all() or (weights < 0).any():
            continue
        score = np.sum([results.rows(part).T @ (weights * residuals)[part] for part in parts], axis=0)
        data = weighted_root(results.rows, weights)
        dispersion = np.mean(weights * residuals**2)
        for alpha in (results.alpha, _implied_alpha(results, score)):
            penalty = penalty_root(results, alpha)
            slope = score - penalty.T @ (penalty @ results.coefficients)
            gain = _newton_gain(np.vstack([data, penalty]), slope) / (
                1.0 if family.unit_scale else dispersion
            )
            if gain < (_CONVERGED if results.by_pirls else _NEARLY_CONVERGED):
                shrinkage, total = coefficient_edf(penalty, data), coefficient_edf(data, penalty).sum()
                return Reproduction(prior, alpha, predictor, shrinkage, float(total), gain)
    return None


def penalty_root(results: StoredResults, alpha: Array) -> Array:
    roots = [np.zeros((0, results.linear.shape[1]))]
    for smoother, weight in zip(results.smoothers, alpha, strict=True):
        roots.append(np.sqrt(2 * weight) * independent_root(smoother.penalty))
    return block_diagonal(roots)


def independent_root(penalty: Array) -> Array:
    """As many rows as the penalty's rank. Scaling first keeps that rank clear when knots are uneven."""
    sizes = np.sqrt(np.abs(np.diag(penalty)))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh(finite(penalty / np.outer(sizes, sizes)))
    kept = values > 1e-14 * values[-1]
    return np.sqrt(values[kept])[:, None] * vectors[:, kept].T * sizes


def _possible_weights(results: StoredResults) -> list[Array]:
    likeliest = [results.fit_weights, None, results.model_weights]
    distinct: list[Array] = []
    for weights in likeliest if results.by_pirls else likeliest[::-1]:
        weights = np.ones(len(results.response)) if weights is None else weights
        if not any(np.array_equal(weights, other) for other in distinct):
            distinct.append(weights)
    return distinct


def _implied_alpha(results: StoredResults, score: Array) -> Array:
    """At the minimum, each smoother's score is 2·alpha·``cov_der2`` times its coefficients."""
    alpha = []
    for smoother, span in zip(results.smoothers, results.spans, strict=True):
        pull = 2 * smoother.penalty @ results.coefficients[span]
        alpha.append(max(pull @ score[span] / (pull @ pull or 1.0), 0.0))
    return np.array(alpha)


def _newton_gain(root: Array, slope: Array) -> float:
    sizes = np.linalg.norm(root, axis=0)
    sizes[sizes == 0] = 1
    whitened = np.linalg.lstsq(finite(root / sizes).T, finite(slope / sizes), rcond=1e-10)[0]
    return float(whitened @ whitened)
