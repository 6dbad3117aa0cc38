"""One of a fit's several linear predictors as a weighted regression, with the others held where they are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.bases.design import Design, Designer
from edf_audit.engine.columns import Term
from edf_audit.engine.matrix import Weights
from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.spec import ModelSpec, Size


class _SharedDesigner(Designer):
    """Takes its smooths from the whole model, which has built them. Its designs are not for new rows."""

    def __init__(self, spec: ModelSpec, whole: Designer, indices: Sequence[int]) -> None:
        super().__init__(replace(spec, smooths=()), whole.frame)
        self._whole, self._indices = whole, indices

    def design(self, sizes: Sequence[Size]) -> Design:
        own = dict(zip(self._indices, sizes, strict=True))
        whole = self._whole.design([own.get(i, size) for i, size in enumerate(self._whole.spec.sizes)])
        return replace(super().design(()), smooths=tuple(whole.smooths[i] for i in self._indices))

    def term(self, index: int, sizes: Sequence[Size]) -> Term:
        return self.design(sizes).smooths[index]

    def ceiling(self, index: int) -> Size:
        return self._whole.ceiling(self._indices[index])


def smooths_of(spec: ModelSpec, predictor: int) -> list[int]:
    return [index for index, smooth in enumerate(spec.smooths) if smooth.predictor == predictor]


def one_predictor(joint: WorkingModel, fit: Fit, predictor: int) -> WorkingModel:
    """Its residuals are that predictor's standardised scores: for a normal mean, (y - μ) / σ."""
    whole = joint.model
    model = Model(whole.spec.formulas[predictor], whole.frame)
    model.designer = _SharedDesigner(model.spec, whole.designer, smooths_of(whole.spec, predictor))
    response, eta = fit.estimate.response, fit.estimate.eta
    working = response.working(eta)
    level, score, information, weights = (
        np.split(each, response.predictors)[predictor]
        for each in (eta - response.offset, working.score, working.expected, joint.weights.values)
    )
    data = level + np.divide(score, information, out=np.zeros_like(score), where=weights > 0)
    centre = np.average(data, weights=weights) * model.spec.intercept
    return WorkingModel(model, data - centre, Weights(weights), 1.0)
