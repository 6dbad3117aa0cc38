"""Double k until edf settles and a look further ahead finds nothing more."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import prod

import numpy as np

from edf_audit.auditing.needs import improves, look_ahead, smallest_enough
from edf_audit.auditing.room import KLimits
from edf_audit.auditing.thresholds import ELSEWHERE
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.working_model import SmoothAtK, WorkingFit, WorkingModel
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import Progress
from edf_audit.model.results import Rung
from edf_audit.model.spec import Size


class Ladder:
    """Fits from the model's own k upward, each with λ selected afresh by the model's own criterion.

    All smooths are doubled at first, and after that only those that still move. A smooth that has stopped
    is taken up again if REML at the largest k allowed shows that its plateau was a false one.
    """

    def __init__(
        self, model: Model, room: KLimits, first: Fit, tolerance: float, progress: Progress | None
    ) -> None:
        self.model, self.fits = model, [first]
        self.room = room
        self.failure: str | None = None  # why the climb was cut short
        self.guided = False  # whether any search for λ began where a scan pointed
        self._tolerance, self._progress = tolerance, progress or (lambda message: None)
        self._moved = dict.fromkeys(self.room.growable, np.inf)  # the change in edf at the last step
        self._goals: dict[int, SmoothAtK] = {}
        self._content = False  # with an edf that still moves, so long as the fit does not improve
        self._tried = {self.limit.sizes}
        self._judged: tuple[Fit, Fit, WorkingModel, WorkingFit] | None = None

    @property
    def limit(self) -> Fit:
        return self.fits[-1]

    def judged(self) -> tuple[Fit, WorkingModel, WorkingFit]:
        """The limit under REML, which carries the verdict because GCV can jump by chance."""
        if self._judged is None or self._judged[0] is not self.limit:
            fit = self.limit
            by_gcv = fit.estimate.problem.method == "GCV"
            if by_gcv and not fit.family.linear:
                fit = self.model.fit(fit.sizes, "REML", near=self.fits[0])
            bench = WorkingModel.at(self.model, fit)
            trial = bench.fit(fit.sizes) if by_gcv and fit.family.linear else bench.refit(fit)
            self._judged = self.limit, fit, bench, trial
        return self._judged[1:]

    def rungs(self, index: int) -> tuple[Rung, ...]:
        """A smooth's edf at each k, from the last fit that had that k; at its own k, from the first."""
        latest = {fit.sizes[index]: fit for fit in self.fits}
        latest[self.room.own[index]] = self.fits[0]
        return tuple(
            Rung(size, fit.edf[index], fit.design.smooths[index].block.columns)
            for size, fit in sorted(latest.items(), key=lambda rung: prod(rung[0]))
        )

    def stabilised(self, index: int) -> bool:
        return self._moved[index] < self._tolerance or self.room.saturated(index, self.limit.sizes[index])

    def climb(self) -> None:
        while self.failure is None:
            sizes = self._next_sizes()
            if sizes in self._tried:
                self._leave_worse_optimum()
                self._look_ahead(self.room.growable)
            elif len(self.fits) == 2 and self.limit.estimate.problem.method != "GCV":
                # A false plateau that is found now can be left while the others climb, in the same fits.
                self._look_ahead([j for j in self.room.growable if sizes[j] == self.limit.sizes[j]])
            sizes = self._next_sizes()
            if sizes in self._tried:
                return
            self._step(sizes)

    def look_further(self, goals: dict[int, SmoothAtK]) -> None:
        """Climb on to ``goals``, and wherever a cap has been raised and that gains something."""
        self._goals.update(goals)
        self._content = True
        self.climb()

    def _step(self, sizes: tuple[Size, ...]) -> None:
        self._tried.add(sizes)
        described = "k = " + ", ".join(" x ".join(map(str, sizes[index])) for index in self.room.growable)
        self._progress(f"fitting {described}")
        before = self.limit
        try:
            fit = self._fit(sizes)
        except EdfAuditError as error:
            self.failure = f"the fit at {described} failed: {error}"
            return
        if not fit.converged:
            self.failure = f"the fit at {described} did not converge"
            return
        self.fits.append(fit)
        for index in self.room.growable:
            if prod(sizes[index]) > prod(before.sizes[index]):
                self._moved[index] = abs(fit.edf[index] - before.edf[index])
            if index in self._goals and sizes[index] == self._goals[index].size:
                del self._goals[index]

    def _fit(self, sizes: tuple[Size, ...]) -> Fit:
        """λ is never carried to a larger k, where a term shrunk to a line would stay one."""
        start: list[Sequence[float]] = []
        for index, size in enumerate(sizes):
            goal = self._goals.get(index)
            if goal and goal.size == size:
                start.append(goal.lambdas.tolist())
                self.guided = True
            else:
                start.append(self.limit.sp[index] if size == self.limit.sizes[index] else ())
        return self.model.fit(sizes, start=start if any(start) else None, near=self.limit)

    def _next_sizes(self) -> tuple[Size, ...]:
        """Smooths with a goal, then those that moved most, have first call on the rows that there are."""
        room, sizes = self.room, list(self.limit.sizes)
        labels = [smooth.label for smooth in self.model.spec.smooths]
        queue = sorted(room.growable, key=lambda i: (i not in self._goals, -self._moved[i], labels[i]))
        for index in queue:
            wanted = [*sizes[:index], self._next_size(index), *sizes[index + 1 :]]
            for other in reversed(queue) if index in self._goals else ():
                if other not in self._goals and not room.affordable(wanted):
                    wanted[other] = self._smallest_enough(other)
            if room.affordable(wanted):
                sizes = wanted
        return tuple(sizes)

    def _next_size(self, index: int) -> Size:
        size = self.limit.sizes[index]
        if index in self._goals:
            return tuple(min(2 * k, most) for k, most in zip(size, self._goals[index].size, strict=True))
        steps = self.room.steps(index, size)
        if not steps or self._content:
            return size
        if len(size) == 1:
            return steps[0] if self._moved[index] >= self._tolerance else size
        _, bench, trial = self.judged()
        here = bench.profile(trial, index, size)
        profiles = [bench.profile(trial, index, step) for step in steps]
        if size != self.room.own[index]:
            profiles = [profile for profile in profiles if abs(profile.edf - here.edf) >= self._tolerance]
        return min(profiles or [here], key=lambda profile: profile.value).size

    def _look_ahead(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._progress(f"looking ahead for {self.model.spec.smooths[index].label}")
            _, bench, trial = self.judged()
            best = look_ahead(bench, trial, self.room, index)
            if improves(bench, bench.profile(trial, index, trial.sizes[index]), best):
                self._goals[index] = smallest_enough(bench, trial, self.room, index, best)

    def rougher_optimum(self, fit: Fit, indices: Iterable[int]) -> Fit | None:
        """A search can stop at a smooth optimum although the scan over all λ shows a better, rough one."""
        _, bench, trial = self.judged()
        scans = {index: bench.profile(trial, index, fit.sizes[index]) for index in indices}
        found = trial.edf[1:] if fit is self.limit else fit.edf
        missed = {index: scan for index, scan in scans.items() if scan.edf > found[index] + ELSEWHERE}
        if not missed:
            return None
        start = [missed[i].lambdas.tolist() if i in missed else sp for i, sp in enumerate(fit.sp)]
        with suppress(EdfAuditError):
            other = self.model.fit(fit.sizes, start=start, near=fit)
            if other.converged and other.score < fit.score:
                return other
        return None

    def _leave_worse_optimum(self) -> None:
        if len(self.fits) > 1 and (better := self.rougher_optimum(self.limit, self.room.growable)):
            jumped = [i for i in self.room.growable if better.edf[i] > self.limit.edf[i] + ELSEWHERE]
            self._moved.update(dict.fromkeys(jumped, np.inf))
            self.fits[-1], self.guided = better, self.guided or bool(jumped)

    def _smallest_enough(self, index: int) -> Size:
        _, bench, trial = self.judged()
        here = bench.profile(trial, index, trial.sizes[index])
        return smallest_enough(bench, trial, self.room, index, here).size
