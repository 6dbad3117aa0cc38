"""Cox's model as one of counts, whose rows have a weight each and so can be given dependent errors.

Given the baseline hazard, the partial likelihood is that of each row's events as a Poisson count, with a mean
of its cumulative hazard. An intercept for each stratum stands for the baseline's being estimated.
"""

from __future__ import annotations

import numpy as np

from edf_audit.bases.design import Design
from edf_audit.engine.columns import Block, Term
from edf_audit.engine.likelihoods.cox import CoxResponse
from edf_audit.engine.linalg import independent_columns
from edf_audit.engine.matrix import Weights
from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.fitting.working_model import WorkingModel

_MOST_STRATA = 100  # more are matched sets
_DISTINCT = 1e-9


class _WithIntercepts(Model):
    """Shares everything else with a model of hazards."""

    def __init__(self, hazards: Model, parametric: Term) -> None:
        vars(self).update(vars(hazards))
        self._parametric = parametric

    def terms(self, design: Design) -> tuple[Term, ...]:
        return self._parametric, *super().terms(design)[1:]


def as_counts(working: WorkingModel, fit: Fit) -> WorkingModel | None:
    """None if the strata are too many.

    The deviance of d events where m are expected is (d - m)² / ((d + 2m) / 3) to third order. With that
    weight, in place of m, an early event has a residual of bounded size.
    """
    response, eta = fit.estimate.response, fit.estimate.eta
    assert isinstance(response, CoxResponse)
    strata = response.sets.stratum
    if strata.max() >= _MOST_STRATA:
        return None
    score = response.working(eta).score
    weights = np.maximum(response.events - 2 * score / 3, 0)
    data = eta - response.offset + np.divide(score, weights, out=np.zeros_like(score), where=weights > 0)
    others = fit.estimate.problem.terms[0].block.dense()
    columns = np.hstack([strata[:, None] == np.arange(strata.max() + 1), others - others.mean(axis=0)])
    columns = columns[:, independent_columns(columns.T @ (weights[:, None] * columns), _DISTINCT)]
    model = _WithIntercepts(working.model, Term(Block(columns), np.empty((columns.shape[1], 0))))
    return WorkingModel(model, data, Weights(weights), 1.0)
