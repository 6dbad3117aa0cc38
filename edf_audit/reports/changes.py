"""What differs between the model as fitted and the model with a large k, in tables and in words."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edf_audit.model.results import Coefficient, HeldOutScore, ModelAudit, TermAudit
from edf_audit.reports import numbers
from edf_audit.reports.blocks import Mark, Table
from edf_audit.reports.numbers import known

_LOG_ALPHA = math.log(0.05)
COEFFICIENT_MOVE = 1.0  # standard errors: a smaller move is not worth a sentence
CURVE_MOVE = 2.0  # standard errors: the curve as fitted then leaves the 95% band of the refit


def climbed(model: ModelAudit) -> bool:
    """Whether any larger k was fitted. If none was, the refit is the model itself and proves nothing."""
    return any(term.refit and len(term.refit.ladder) > 1 for term in model.terms)


def crosses(term: TermAudit) -> bool:
    """Whether the p-value is on the other side of 0.05 with a large k."""
    before, after = term.log_p, term.log_p_limit
    if before is None or after is None:
        return False
    return before < _LOG_ALPHA <= after or after < _LOG_ALPHA <= before


def curve_moves(term: TermAudit) -> bool:
    return shift(term) > CURVE_MOVE


def movement(coefficient: Coefficient) -> float:
    """In standard errors of the estimate as fitted."""
    if not (known(coefficient.estimate_limit) and coefficient.se > 0):
        return 0.0
    return abs(coefficient.estimate_limit - coefficient.estimate) / coefficient.se


def effects(model: ModelAudit) -> list[Coefficient]:
    """The coefficients that carry a conclusion. The intercept only absorbs the centring of the smooths."""
    return [c for c in model.coefficients if c.name.strip("()").lower() not in ("intercept", "const")]


def changed_effects(model: ModelAudit) -> list[Coefficient]:
    changed = [c for c in effects(model) if movement(c) > COEFFICIENT_MOVE or _zero_change(c)]
    return sorted(changed, key=movement, reverse=True)


def change_sentences(model: ModelAudit, most: int) -> list[str]:
    """At most ``most`` sentences of each kind, and then the AIC."""
    if not climbed(model):
        return []
    moved = sorted(filter(curve_moves, model.terms), key=shift, reverse=True)
    kinds = {
        "p-values": [_crossing_sentence(term) for term in model.terms if crosses(term)],
        "coefficients": [_coefficient_sentence(coefficient) for coefficient in changed_effects(model)],
        "curves": [_curve_sentence(term) for term in moved],
    }
    sentences = []
    for kind, found in kinds.items():
        cut = len(found) > most + 1
        sentences += [*found[:most], f"{len(found) - most} more {kind} change."] if cut else found
    if not kinds["p-values"] and any(term.refit for term in model.terms):
        sentences.append("No smooth's p-value crosses 0.05.")
    before, after = model.summary.aic, model.aic_limit
    if known(before) and known(after):
        sentences.append(f"AIC goes from {before:.1f} to {after:.1f} ({numbers.signed(after - before)}).")
    return sentences


def smooth_changes(model: ModelAudit) -> Table:
    rows: list[list[str | Mark]] = [
        [
            term.summary.label,
            numbers.p_value(term.log_p),
            numbers.p_value(term.log_p_limit),
            f"{shift(term):.1f} SE" if term.refit else numbers.MISSING,
            numbers.percent(term.refit.shift.share_of_range) if term.refit else numbers.MISSING,
            Mark("crosses 0.05", "bad") if crosses(term) else "",
        ]
        for term in model.terms
    ]
    kept = slice(None if any(map(crosses, model.terms)) else -1)
    header = ["smooth", "p as fitted", "p, large k", "curve moves", "of its range", ""]
    return Table(header[kept], "lrrrrl"[kept], [row[kept] for row in rows])


def coefficient_changes(coefficients: Sequence[Coefficient]) -> Table:
    rows = [
        [c.name, numbers.interval(c.estimate, c.se), numbers.interval(c.estimate_limit, c.se_limit)]
        for c in coefficients
    ]
    return Table(["coefficient", "as fitted (95% interval)", "large k"], "lrr", rows)


def held_out_table(scores: Sequence[HeldOutScore], first_column: str) -> Table:
    """Differences are from the first row."""
    rows = [
        [
            score.label,
            numbers.fixed(score.log_score, 4),
            numbers.difference(score.difference, score.difference_se) if index else "",
            numbers.significant(score.squared_error),
            numbers.difference(score.squared_error_difference, score.squared_error_difference_se)
            if index
            else "",
        ]
        for index, score in enumerate(scores)
    ]
    return Table([first_column, "log score", "change (SE)", "sq. error", "change (SE)"], "lrrrr", rows)


def shift(term: TermAudit) -> float:
    return term.refit.shift.standard_errors if term.refit else 0.0


def _crossing_sentence(term: TermAudit) -> str:
    gained = term.log_p_limit is not None and term.log_p_limit < _LOG_ALPHA
    return (
        f"{term.summary.label} {'becomes' if gained else 'is no longer'} significant at 0.05: "
        f"p goes from {numbers.p_value(term.log_p)} to {numbers.p_value(term.log_p_limit)}."
    )


def _curve_sentence(term: TermAudit) -> str:
    assert term.refit is not None
    moved = term.refit.shift
    where = ", ".join(f"{name} = {numbers.significant(value)}" for name, value in moved.at.items())
    return (
        f"{term.summary.label} moves by up to {numbers.percent(moved.share_of_range)} of its range, and by "
        f"{moved.standard_errors:.1f} standard errors{f' at {where}' if where else ''}."
    )


def _zero_change(coefficient: Coefficient) -> str:
    """Words for an interval that starts or stops including zero; empty if it does neither."""
    if not (known(coefficient.estimate_limit) and known(coefficient.se_limit)):
        return ""
    before = abs(coefficient.estimate) > numbers.Z_95 * coefficient.se
    after = abs(coefficient.estimate_limit) > numbers.Z_95 * coefficient.se_limit
    return "" if before == after else f", and its interval now {'excludes' if after else 'includes'} zero"


def _coefficient_sentence(coefficient: Coefficient) -> str:
    before, after, se = coefficient.estimate, coefficient.estimate_limit or 0.0, coefficient.se
    share = after / before - 1 if before * after > 0 else math.inf
    amount = f"{share:+.0%}" if abs(share) < 3 else f"{movement(coefficient):.1f} standard errors"
    return (
        f"The coefficient of {coefficient.name} goes from {numbers.estimate(before, se)} to "
        f"{numbers.estimate(after, se)} ({amount}){_zero_change(coefficient)}."
    )
