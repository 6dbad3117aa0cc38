"""Climb the ladder, look for rival causes, and test k again allowing for them."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from edf_audit.auditing.causes import examine
from edf_audit.auditing.causes.view import View
from edf_audit.auditing.ladder import Ladder
from edf_audit.auditing.needs import Need, assess
from edf_audit.auditing.rows import Rows
from edf_audit.auditing.thresholds import CAUTION, CORRELATED_CAUTION, MIMICKED_CAUTION, SURVIVING
from edf_audit.model.options import AuditOptions
from edf_audit.model.results import Cause


@dataclass(frozen=True, eq=False)
class Findings:
    ladder: Ladder
    view: View  # the limit with the model's own errors
    plain: dict[int, Need]  # with the model's own errors
    allowing: dict[int, Need] | None  # for the causes that were found, if any were
    causes: tuple[Cause, ...]

    def shortfall(self, index: int) -> Need | None:
        """The evidence that a smooth's k is too small, if it survives the causes."""
        plain = self.plain[index]
        allowing = self.allowing[index] if self.allowing else plain
        if allowing.material:
            return allowing
        return plain if plain.material and allowing.gain > SURVIVING * plain.gain else None


def investigate(ladder: Ladder, rows: Rows, options: AuditOptions) -> Findings:
    """A smooth that needs all of its cap gets a higher one, so that the k recommended is itself checked."""
    while True:
        findings, room, rungs = _weigh(ladder, rows, options), ladder.room, len(ladder.fits)
        enough = {index: need.enough for index in room.growable if (need := findings.shortfall(index))}
        capped = [index for index, profile in enough.items() if 2 * prod(profile.size) > room.caps[index]]
        extended = [index for index in capped if room.extend(index)]
        unreached = {i: p for i, p in enough.items() if prod(p.size) > prod(ladder.limit.sizes[i])}
        if extended or unreached:
            ladder.look_further(unreached)
        if ladder.failure or not (extended or len(ladder.fits) > rungs):
            return findings


def _weigh(ladder: Ladder, rows: Rows, options: AuditOptions) -> Findings:
    fit, bench, trial = ladder.judged()
    room = ladder.room
    plain = assess(bench, trial, room, {})
    short = frozenset(index for index, need in plain.items() if need.material)
    own = View(fit, bench, trial, room, rows, options, short)
    examination = examine(own)
    view = examination.allowing
    if view is None:
        return Findings(ladder, own, plain, None, examination.causes)
    cautions = dict.fromkeys(plain, CORRELATED_CAUTION if view.correlated else CAUTION)
    cautions.update(dict.fromkeys(view.mimicked, MIMICKED_CAUTION))
    return Findings(ladder, own, plain, assess(view.bench, view.trial, room, cautions), examination.causes)
