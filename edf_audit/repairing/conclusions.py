"""What a repaired model says, set against the model as fitted."""

from __future__ import annotations

from dataclasses import dataclass, replace

from edf_audit.auditing import consequences
from edf_audit.auditing.refit import Audited
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.fitting import Fit
from edf_audit.formula.derived import derive
from edf_audit.model.frame import Frame
from edf_audit.model.repair import Conclusions, Counterpart, Estimate, RepairedTerm, TermCurve
from edf_audit.model.revision import Revision
from edf_audit.repairing.revised import key, positions


def conclude(first: Audited, revision: Revision, fit: Fit, frame: Frame) -> Conclusions:
    """``frame`` is the repaired model's."""
    seed = first.audit.options.seed
    reading = _Reading(first, revision, fit, RowIndex(first.model.frame, seed), RowIndex(frame, seed))
    return Conclusions(
        fit.spec.family.name,
        tuple(map(reading.term, range(len(fit.spec.smooths)))),
        tuple(Estimate(*row) for row in consequences.effects(fit)),
        fit.comparable_aic,
    )


@dataclass(frozen=True, eq=False)
class _Reading:
    first: Audited
    revision: Revision
    fit: Fit
    own_rows: RowIndex
    rows: RowIndex

    def term(self, index: int) -> RepairedTerm:
        smooth, fitted = self.fit.spec.smooths[index], self.first.fitted
        own = positions(fitted.spec).get(key(smooth))
        original, rows, drawn = None, self.rows, smooth
        if own is not None:
            rows, drawn = self.own_rows, fitted.spec.smooths[own]
            sample = consequences.shift_rows(drawn, rows)
            after = self.fit.smooth_values(index, self._derived(sample))
            moved = consequences.shift_between(fitted.smooth_values(own, sample), after, sample)
            original = Counterpart(drawn.label, moved)
        curve = None
        if grid := consequences.grid(drawn, rows):
            values = replace(grid, frame=self._derived(grid.frame)).values(self.fit, index)
            curve = TermCurve(grid.names, grid.axes, *values)
        return RepairedTerm(
            smooth.label, smooth.k, self.fit.edf[index], self.fit.log_p(index), original, curve
        )

    def _derived(self, frame: Frame) -> Frame:
        columns = dict(frame)
        for column in self.revision.derived:
            if column.name not in columns and set(column.of) <= set(columns):
                columns[column.name] = derive(column, columns)
        return columns
