"""The search: double k until edf settles and a look further ahead finds nothing more."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import prod

import numpy as np

from edf_audit.fitting import Fit, Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import Progress
from edf_audit.model.results import Rung
from edf_audit.model.spec import Size
from edf_audit.searching.gain import BasisFit, Gains
from edf_audit.searching.limits import KLimits


class Ladder:
    """Fits from the model's own k upward, each with λ selected afresh by the model's own criterion.

    All smooths are doubled at first, and after that only those that still move. A smooth that has stopped
    is taken up again if the largest k allowed shows that its plateau was a false one.

    Among many smooths, each stays aside: its rungs are doublings of it alone on the working model. One that
    gains there goes to a large k in a single fit. As those rungs are REML's, it climbs with the whole model
    instead under GCV, or if REML smooths its detail away.
    """

    def __init__(
        self, model: Model, limits: KLimits, first: Fit, tolerance: float, progress: Progress | None
    ) -> None:
        self.model, self.limits, self.fits = model, limits, [first]
        self.failure: str | None = None  # why the climb was cut short
        self.guided = False  # whether any search for λ began where a scan pointed
        self._tolerance, self._progress = tolerance, progress or (lambda message: None)
        self._moved = dict.fromkeys(limits.growable, np.inf)  # the change in edf at the last step
        self._goals: dict[int, BasisFit] = {}
        self._aside = set(limits.tried_alone.intersection(limits.growable))
        self._jumped: set[int] = set()  # smooths that the usual start has led to a worse optimum
        self._by_gcv = first.estimate.problem.method == "GCV"
        self._rechecked: Fit | None = None  # the last fit that was compared with the scans
        self._by_reml: tuple[Fit, Fit, Gains] | None = None

    @property
    def last(self) -> Fit:
        return self.fits[-1]

    def by_reml(self) -> tuple[Fit, Gains]:
        """The last rung under REML, which carries the verdict because GCV can jump by chance."""
        if self._by_reml is None or self._by_reml[0] is not self.last:
            fit, by_gcv = self.last, self._by_gcv
            if by_gcv and not fit.family.linear:
                near = self._by_reml[1] if self._by_reml else self.fits[0]
                start = _carried(near, fit.sizes) if self._by_reml else []
                fit = self.model.fit(fit.sizes, "REML", start=start if any(start) else None, near=near)
            working = WorkingModel.at(self.model, fit, self._by_reml[2].working if self._by_reml else None)
            found = working.fit(fit.sizes) if by_gcv and fit.family.linear else working.refit(fit)
            self._by_reml = self.last, fit, Gains(working, found, self.limits)
        return self._by_reml[1:]

    def rungs(self, index: int) -> tuple[Rung, ...]:
        """A smooth's edf at each k, from the last fit that had that k; at its own k, from the first."""
        if index in self._aside:
            return self._rungs_alone(index)
        latest = {fit.sizes[index]: fit for fit in self.fits}
        latest[self.limits.own[index]] = self.fits[0]
        return tuple(
            Rung(size, fit.edf[index], fit.design.smooths[index].block.columns)
            for size, fit in sorted(latest.items(), key=lambda rung: prod(rung[0]))
        )

    def last_edf(self, index: int) -> float:
        return self._rungs_alone(index)[-1].edf if index in self._aside else self.last.edf[index]

    def stabilised(self, index: int) -> bool:
        size, moved = self.last.sizes[index], self._moved[index]
        if index in self._aside and len(rungs := self._rungs_alone(index)) > 1:
            size, moved = rungs[-1].k, abs(rungs[-1].edf - rungs[-2].edf)
        return moved < self._tolerance or self.limits.saturated(index, size)

    def climb(self, goals: dict[int, BasisFit] | None = None) -> None:
        """With ``goals``, go on to those, and elsewhere only where a larger basis gains something."""
        for index, goal in (goals or {}).items():
            self._aim(index, goal)
        follow_edf = goals is None
        while self.failure is None:
            sizes = self._next_sizes(follow_edf)
            if self._aside and self._tried(sizes):  # the others are best tried once these are large
                self._look_ahead([j for j in sorted(self._aside) if self._stands_out(j)])
                sizes = self._next_sizes(follow_edf)
            if self._tried(sizes):
                self._leave_worse_optimum()
                self._look_ahead(self.limits.growable)
            elif len(self.fits) == 2 and not self._by_gcv:
                # A false plateau that is found now can be left while the others climb, in the same fits.
                stopped = [j for j in self.limits.growable if sizes[j] == self.last.sizes[j]]
                self._look_ahead([j for j in stopped if j not in self._aside])
            sizes = self._next_sizes(follow_edf)
            if self._tried(sizes):
                return
            self._step(sizes)

    def _rungs_alone(self, index: int) -> tuple[Rung, ...]:
        """The edf in the last fit, plus what each doubling adds on the working model, until it settles."""
        gains, first, size = self.by_reml()[1], self.fits[0], self.last.sizes[index]
        rungs = [Rung(self.limits.own[index], first.edf[index], first.design.smooths[index].block.columns)]
        offset = self.last.edf[index] - gains.working.profile(gains.fit, index, size).edf
        if size != rungs[0].k and abs(offset) > thresholds.OTHER_OPTIMUM_EDF_GAP:
            offset = 0.0  # the fit is at another optimum, which a smaller k need not have
        while steps := self.limits.steps(index, rungs[-1].k):
            found = gains.working.profile(gains.fit, index, steps[0])
            rungs.append(Rung(found.size, max(offset + found.edf, 0.0), found.term.block.columns))
            if found.size >= size and abs(rungs[-1].edf - rungs[-2].edf) < self._tolerance:
                break
        return tuple(rungs)

    def _stands_out(self, index: int) -> bool:
        """Where the variance follows the mean, one starved smooth makes all the others seem rough."""
        waiting, robust = self.last.sizes[index] == self.limits.own[index], not self.last.family.linear
        return waiting and not self.by_reml()[1].quiet(index, robust)

    def _aim(self, index: int, goal: BasisFit) -> None:
        self._goals[index] = goal
        if self._by_gcv or goal.by_risk:
            self._aside.discard(index)

    def _tried(self, sizes: tuple[Size, ...]) -> bool:
        return any(fit.sizes == sizes for fit in self.fits)

    def _step(self, sizes: tuple[Size, ...]) -> None:
        described = self.limits.describe(sizes)
        self._progress(f"fitting {described}")
        before = self.last
        try:
            fit = self._fit(sizes)
        except EdfAuditError as error:
            self.failure = f"the fit at {described} failed: {error}"
            return
        if not fit.converged:
            self.failure = f"the fit at {described} did not converge"
            return
        self.fits.append(fit)
        grown = [index for index in self.limits.growable if prod(sizes[index]) > prod(before.sizes[index])]
        if any(fit.edf[index] < before.edf[index] - thresholds.OTHER_OPTIMUM_EDF_GAP for index in grown):
            self._leave_worse_optimum()
        for index in self.limits.growable:
            if index in grown:
                self._moved[index] = abs(self.last.edf[index] - before.edf[index])
            if index in self._goals and min(np.subtract(sizes[index], self._goals[index].size)) >= 0:
                del self._goals[index]

    def _fit(self, sizes: tuple[Size, ...]) -> Fit:
        start = _carried(self.last, sizes)
        for index, size in enumerate(sizes):
            goal = self._goals.get(index)
            if index in self._aside | self._jumped and size != self.last.sizes[index]:
                goal = self.by_reml()[1].at(index, size)
            if goal and goal.size == size:
                start[index], self.guided = goal.lambdas, True
        return self.model.fit(sizes, start=start if any(start) else None, near=self.last)

    def _next_sizes(self, follow_edf: bool) -> tuple[Size, ...]:
        """Smooths with a goal, then those that moved most, have first call on the rows that there are."""
        limits, sizes = self.limits, list(self.last.sizes)
        labels = [smooth.label for smooth in self.model.spec.smooths]
        queue = sorted(limits.growable, key=lambda i: (i not in self._goals, -self._moved[i], labels[i]))
        for index in (i for i in queue if i not in self._aside or i in self._goals):
            wanted = [*sizes[:index], self._next_size(index, follow_edf), *sizes[index + 1 :]]
            for other in reversed(queue) if index in self._goals else ():
                if other in self._goals or limits.affordable(wanted):
                    break
                gains = self.by_reml()[1]
                wanted[other] = gains.smallest_enough(other, gains.at(other, self.last.sizes[other])).size
            for other in limits.linked(index):
                wanted[other] = wanted[index] = tuple(map(max, wanted[other], wanted[index]))
            if wanted != sizes and limits.affordable(wanted):
                sizes = wanted
        leaping = [i for i in queue if i in self._aside and i in self._goals]
        return tuple(self._leap(leaping, sizes))

    def _leap(self, indices: Sequence[int], sizes: list[Size]) -> list[Size]:
        """These smooths go on by turns to a doubling beyond their goals, as far as the rows allow."""
        going = list(indices)
        while going:
            index = going.pop(0)
            for step in self.limits.steps(index, sizes[index]):
                wanted = [*sizes[:index], step, *sizes[index + 1 :]]
                if sizes[index] <= self._goals[index].size and self.limits.affordable(wanted):
                    sizes = wanted
                    going.append(index)
        return sizes

    def _next_size(self, index: int, follow_edf: bool) -> Size:
        size = self.last.sizes[index]
        if index in self._goals:
            return tuple(min(2 * k, most) for k, most in zip(size, self._goals[index].size, strict=True))
        steps = self.limits.steps(index, size)
        if not steps or not follow_edf:
            return size
        if len(size) == 1:
            return steps[0] if self._moved[index] >= self._tolerance else size
        gains = self.by_reml()[1]
        here, larger = gains.at(index, size), [gains.at(index, step) for step in steps]
        if self.limits.frugal or size != self.limits.own[index]:
            larger = [fit for fit in larger if abs(fit.edf - here.edf) >= self._tolerance]
        return min(larger or [here], key=lambda fit: fit.reml).size

    def _look_ahead(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._progress(f"looking ahead for {self.model.spec.smooths[index].label}")
            gains = self.by_reml()[1]
            best = gains.look_ahead(index)
            if index in self._aside and gains.quiet(index):
                self._rungs_alone(index)  # while its cross-products are at hand
            if gains.improvement(index, gains.at(index, self.last.sizes[index]), best).material():
                self._aim(index, gains.smallest_enough(index, best))

    def _leave_worse_optimum(self) -> None:
        """A search can stop at a smooth optimum although the scan over all λ shows a better, rough one."""
        if len(self.fits) == 1 or self._rechecked is self.last:
            return
        self._rechecked = self.last
        fit, gains, gap = self.last, self.by_reml()[1], thresholds.OTHER_OPTIMUM_EDF_GAP
        scans = {index: gains.at(index, fit.sizes[index]) for index in self.limits.growable}
        missed = {index: scan for index, scan in scans.items() if scan.edf > gains.fit.edf[index] + gap}
        if not missed:
            return
        start = [missed[index].lambdas if index in missed else sp for index, sp in enumerate(fit.sp)]
        with suppress(EdfAuditError):
            other = self.model.fit(fit.sizes, start=start, near=fit)
            if other.converged and other.score < fit.score:
                jumped = [index for index in missed if other.edf[index] > fit.edf[index] + gap]
                self._moved.update(dict.fromkeys(jumped, np.inf))
                if fit.family.linear and not self._by_gcv:  # only then is a scan sure at a larger k too
                    self._jumped.update(jumped)
                self.fits[-1], self.guided = other, self.guided or bool(jumped)


def _carried(fit: Fit, sizes: Sequence[Size]) -> list[Sequence[float]]:
    """λ is never carried to a larger k, where a term shrunk to a line would stay one."""
    return [sp if size == before else () for sp, size, before in zip(fit.sp, sizes, fit.sizes, strict=True)]
