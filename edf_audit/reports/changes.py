"""What differs between the model as fitted, with a large k and repaired, in tables and in words."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edf_audit.model.repair import Estimate
from edf_audit.model.results import HeldOutScore, ModelAudit
from edf_audit.model.shift import Shift
from edf_audit.reports import numbers, readings
from edf_audit.reports.blocks import Block, Mark, Paragraph, Table
from edf_audit.reports.numbers import known
from edf_audit.reports.readings import Reading, differences
from edf_audit.reports.terms import aic_name


def outcome(model: ModelAudit) -> str | None:
    """Whether any conclusion changes, in one sentence. None if no other model was fitted."""
    if not (later := readings.later_readings(model)):
        return None
    changed = differences(readings.as_fitted(model), later[-1])
    parts = {"the significance": changed.p_values, "the coefficient": changed.coefficients}
    if found := [f"{what} of {numbers.listing(names, 2)}" for what, names in parts.items() if names]:
        return f"Conclusions change: {', and '.join(found)}."
    if changed.curves:
        return f"The shape of {numbers.listing(changed.curves, 2)} changes, but no other conclusion."
    return "No conclusion changes."


def change_sentences(model: ModelAudit, most: int) -> list[str]:
    """Against the fit to trust: at most ``most`` sentences of each kind, and then the AIC."""
    if not (later := readings.later_readings(model)):
        return []
    before, after = readings.as_fitted(model), later[-1]
    changed = differences(before, after)
    kinds = {
        "p-values": [_crossing(name, before.log_p[name], after.log_p[name]) for name in changed.p_values],
        "coefficients": [_coefficient(before.effects[n], after.effects[n]) for n in changed.coefficients],
        "curves": [_curve(name, after.shifts[name]) for name in changed.curves],
    }
    sentences = []
    for kind, found in kinds.items():
        cut = len(found) > most + 1
        sentences += [*found[:most], f"{len(found) - most} more {kind} change."] if cut else found
    if after.log_p and not changed.p_values:
        sentences.append("No smooth's p-value crosses 0.05.")
    if known(before.aic) and known(after.aic):
        change = numbers.signed(after.aic - before.aic)
        sentences.append(f"The {aic_name(model)} goes from {before.aic:.1f} to {after.aic:.1f} ({change}).")
    return sentences


def agreement(one: Reading, other: Reading) -> str:
    """Which conclusions hold under both of two readings of the data."""
    changed = differences(one, other)
    flips = [
        name
        for name in changed.coefficients
        if readings.sign(one.effects[name]) != readings.sign(other.effects[name])
    ]
    shared = [*(n for n in one.log_p if n in other.log_p), *(n for n in one.effects if n in other.effects)]
    differing = [*changed.p_values, *flips]
    same = numbers.listing([name for name in shared if name not in differing], 6)
    sentences = [f"Both agree on the significance of {same}."] * bool(same)
    sentences += [f"They disagree on that of {numbers.listing(differing, 6)}."] * bool(differing)
    return " ".join([*sentences, "The curve's finer shape belongs to one reading only."])


def tables(every: Sequence[Reading], most: int, moves: bool = True) -> list[Block]:
    """p-values and coefficients under each reading. Moves and marks are from the first to the last."""
    return [_smooth_table(every, moves), *_coefficient_table(every, most)]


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


def _smooth_table(every: Sequence[Reading], moves: bool) -> Table:
    first, last = every[0], every[-1]
    crossing, rows = differences(first, last).p_values, []
    for name in first.log_p:
        row: list[str | Mark] = [name, *(numbers.p_value(each.log_p.get(name)) for each in every)]
        if name in crossing:
            row[-1] = Mark(f"{row[-1]} !", "bad")
        shift = last.shifts.get(name)
        move = f"{shift.standard_errors:.1f} SE, {numbers.percent(shift.share_of_range)}" if shift else None
        rows.append(row + [move or numbers.MISSING] * moves)
    header = ["smooth", *(f"p, {each.name}" for each in every), *["move, of range"] * moves]
    return Table(header, "l".ljust(len(header), "r"), rows)


def _coefficient_table(every: Sequence[Reading], most: int) -> list[Block]:
    first, last = every[0].effects, every[-1].effects
    names, rest = list(first), []
    if len(names) > most:
        moves = {name: readings.movement(first[name], last.get(name, first[name])) for name in names}
        rest = [f"These are the {most} of {len(names)} coefficients that move most; the JSON has them all."]
        names = sorted(names, key=lambda name: -moves[name])[:most]
    rows = [[name, *(_interval(each.effects.get(name)) for each in every)] for name in names]
    header = ["coefficient", f"{every[0].name} (95% CI)", *(each.name for each in every[1:])]
    table = Table(header, "l".ljust(len(header), "r"), rows)
    return [table, *(Paragraph(text, aside=True) for text in rest)] if rows else []


def _interval(effect: Estimate | None) -> str:
    return numbers.interval(effect.estimate, effect.se) if effect else numbers.MISSING


def _crossing(name: str, before: float, after: float) -> str:
    return (
        f"{name} {'becomes' if after < readings.LOG_ALPHA else 'is no longer'} significant at 0.05: "
        f"p goes from {numbers.p_value(before)} to {numbers.p_value(after)}."
    )


def _curve(name: str, shift: Shift) -> str:
    where = ", ".join(f"{variable} = {numbers.significant(value)}" for variable, value in shift.at.items())
    return (
        f"{name} moves by up to {numbers.percent(shift.share_of_range)} of its range, and by "
        f"{shift.standard_errors:.1f} standard errors{f' at {where}' if where else ''}."
    )


def _coefficient(before: Estimate, after: Estimate) -> str:
    share = after.estimate / before.estimate - 1 if before.estimate * after.estimate > 0 else math.inf
    amount = f"{share:+.0%}" if abs(share) < 3 else f"{readings.movement(before, after):.1f} standard errors"
    zero = f", and its interval now {'excludes' if readings.sign(after) else 'includes'} zero"
    return (
        f"The coefficient of {before.name} goes from {numbers.estimate(before.estimate, before.se)} to "
        f"{numbers.estimate(after.estimate, before.se)} ({amount})"
        f"{zero * (bool(readings.sign(before)) != bool(readings.sign(after)))}."
    )
