"""Orders models, by an information criterion or by held-out scores."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import combinations

from edf_audit.comparing.results import TIE, Ranking, Validation
from edf_audit.fitting.cross_validation import FoldTotals, paired_score
from edf_audit.model.results import HeldOutScore


def rank_by_criterion(criterion: str, fitted: Mapping[str, float], limit: Mapping[str, float]) -> Ranking:
    gaps = [(fitted[a] - fitted[b], limit[a] - limit[b]) for a, b in combinations(fitted, 2)]
    changed = any(_reverses(before, after, TIE) for before, after in gaps)
    return Ranking(criterion, _order(fitted), _order(limit), changed)


def rank_by_squared_error(fitted: Mapping[str, FoldTotals], limit: Mapping[str, FoldTotals]) -> Ranking:
    """A swap counts if the gap swings by more than its standard error."""
    gaps = [
        (paired_score(a, fitted[a], fitted[b]), paired_score(a, limit[a], limit[b]))
        for a, b in combinations(fitted, 2)
    ]
    changed = any(
        _reverses(
            before.squared_error_difference, after.squared_error_difference, after.squared_error_difference_se
        )
        for before, after in gaps
    )
    orders = (tuple(score.label for score in best_first(totals, True)) for totals in (fitted, limit))
    return Ranking("held-out squared error", next(orders), next(orders), changed)


def best_first(totals: Mapping[str, FoldTotals], by_squared_error: bool) -> tuple[HeldOutScore, ...]:
    losses = {
        label: float(own.squared_error.sum() if by_squared_error else -own.log_density.sum())
        for label, own in totals.items()
    }
    order = _order(losses)
    return tuple(paired_score(label, totals[label], totals[order[0]]) for label in order)


def validate(
    totals: Mapping[str, FoldTotals], edf: Mapping[str, float], by_squared_error: bool
) -> Validation:
    scores = best_first(totals, by_squared_error)
    close = [score.label for score in scores[1:] if _within_one_error(score, by_squared_error)]
    return Validation(scores, min([scores[0].label, *close], key=edf.__getitem__))


def _within_one_error(score: HeldOutScore, by_squared_error: bool) -> bool:
    if by_squared_error:
        return score.squared_error_difference <= score.squared_error_difference_se
    return -score.difference <= score.difference_se


def _reverses(before: float, after: float, tie: float) -> bool:
    """A lead that vanishes counts too, or rounding would decide between models that differ only in k."""
    return (before * after < 0 or abs(after) < tie / 4) and abs(after - before) > tie


def _order(losses: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(sorted(losses, key=lambda label: math.inf if math.isnan(losses[label]) else losses[label]))
