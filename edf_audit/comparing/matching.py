"""Cross-validation at equal flexibility: each model's penalty is tuned to a total edf on training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from edf_audit.engine.flexibility import factor_for_edf
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.cross_validation import FoldTotals, capped, each_fold
from edf_audit.model.frame import Array
from edf_audit.model.options import Progress

NEARBY = (0.75, 1.0, 1.25)  # multiples of the target, to show whether the result hangs on it
_REACHED = 0.01  # edf
_LOG_TOLERANCE = 1e-5
_FACTORS = (1e-14, 1e14)  # beyond these, a penalty is lost in rounding or the data are


@dataclass(frozen=True)
class Matched:
    edf: float  # the mean over training sets
    totals: FoldTotals | None  # None unless the target was reached on every one


def match_edf(
    model: Model, targets: Sequence[float], folds: Array, progress: Progress | None
) -> list[Matched]:
    edf: list[list[float]] = [[] for _ in targets]
    sums: list[list[tuple[int, float, float]]] = [[] for _ in targets]
    for fold in each_fold(model.frame, folds, progress):
        with fold.blamed():
            training = fold.training_model(model.spec)
            selected = training.fit(capped(training, model.spec.sizes))
            for index, target in enumerate(targets):
                fit = fit_at_edf(training, selected, target)
                edf[index].append(fit.edf_total)
                sums[index].append(fold.score(fit))
    return [
        Matched(float(np.mean(own)), FoldTotals.of(scores) if np.allclose(own, target, 0, _REACHED) else None)
        for target, own, scores in zip(targets, edf, sums, strict=True)
    ]


def fit_at_edf(model: Model, selected: Fit, target: float) -> Fit:
    """The fit nearest the target. Every λ is multiplied by one factor, which keeps the selected balance."""

    @cache
    def fit_with(factor: float) -> Fit:
        sp = [[factor * value for value in smooth] for smooth in selected.sp]
        return model.fit(selected.sizes, sp=sp, near=selected)

    def bounded(factor: float) -> Fit:
        return fit_with(float(np.clip(factor, *_FACTORS)))

    return bounded(factor_for_edf(lambda factor: bounded(factor).edf_total, target, _LOG_TOLERANCE))
