"""Which smooths need a larger k, and the smallest k that is enough, under one model of the errors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod

from edf_audit.auditing.room import KLimits
from edf_audit.auditing.thresholds import DECISIVE, MATERIAL_GAIN, MATERIAL_SHARE, ROOMY, ROOMY_GAIN
from edf_audit.fitting.true_error import squared_errors
from edf_audit.fitting.working_model import SmoothAtK, WorkingFit, WorkingModel
from edf_audit.model.spec import Size

_MARGIN = 0.8  # of the material gain, that a recommended k may leave so that a second audit agrees
_CLEAR = 40.0  # a fall in AIC, beyond the edf, that needs no closer look


def improves(bench: WorkingModel, small: SmoothAtK, large: SmoothAtK, caution: float = 1.0) -> bool:
    """Whether the larger basis fits materially better."""
    gain, least = _gain(bench, small, large, caution)
    return gain > least


def _gain(bench: WorkingModel, small: SmoothAtK, large: SmoothAtK, caution: float) -> tuple[float, float]:
    """The fall in the curve's squared error, and the least that is material. Clear cases are left to Cp."""
    gain, error = small.risk - large.risk, large.edf
    if small is large or (small.edf < ROOMY * len(small.components) and gain < ROOMY_GAIN):
        gain = 0.0
    elif gain < caution * (_CLEAR + large.edf):
        before, after = squared_errors(bench, small, large)
        # An error above the edf is roughness that neither fit follows, which is no reason to keep the worse.
        gain, error = before - after, min(after, error)
    # Both take the scale from the present fit, where a missed cycle can inflate it. REML estimates it afresh.
    gain = max(gain, small.value - large.value - DECISIVE, 0.0)
    return gain, caution * max(MATERIAL_GAIN, MATERIAL_SHARE * error)


@dataclass(frozen=True, eq=False)
class Need:
    own: SmoothAtK  # at the model's own k
    best: SmoothAtK  # at a large k
    enough: SmoothAtK  # at the smallest k from which no material gain is left
    gain: float  # in the curve's squared error, from the first to the second
    material: bool
    caution: float

    @property
    def aic_fall(self) -> float:
        return max(self.own.aic - self.best.aic, 0.0)


def look_ahead(bench: WorkingModel, trial: WorkingFit, room: KLimits, index: int) -> SmoothAtK:
    """The best of the largest sizes and the smooth's present one, unless that is still its own."""
    sizes = [size for size in (trial.sizes[index], *room.horizons(index)) if size != room.own[index]]
    profiles = [bench.profile(trial, index, size) for size in sizes or [room.own[index]]]
    surest = min(profiles, key=lambda profile: profile.value)
    best = min(profiles, key=lambda profile: profile.risk)
    return surest if best.value - surest.value > DECISIVE else best


def smallest_enough(
    bench: WorkingModel, trial: WorkingFit, room: KLimits, index: int, best: SmoothAtK
) -> SmoothAtK:
    """Go up the doublings to the first that is enough; then lower any tensor margin that can spare it."""

    def first_enough(sizes: Iterable[Size]) -> SmoothAtK:
        profiles = (bench.profile(trial, index, size) for size in sizes)
        return next(profile for profile in profiles if not improves(bench, profile, best, _MARGIN))

    found = first_enough(room.path(index, best.size))
    for margin in range(len(found.size) if len(found.size) > 1 else 0):
        size = found.size
        steps = (step[margin] for step in room.path(index, size))
        found = first_enough((*size[:margin], k, *size[margin + 1 :]) for k in steps)
    return found


def assess(
    bench: WorkingModel, trial: WorkingFit, room: KLimits, cautions: Mapping[int, float]
) -> dict[int, Need]:
    """Each smooth is judged with the others large, so that a starved one does not accuse its neighbours."""
    needs = {index: _need(bench, trial, room, index, cautions.get(index, 1.0)) for index in room.growable}
    for _ in room.growable[1:]:
        missed = _covered_for(bench, trial, room, needs)
        if missed is None:
            break
        needs[missed[0]] = missed[1]
    return needs


def sufficient_sizes(room: KLimits, needs: dict[int, Need]) -> list[Size]:
    return [
        needs[index].enough.size if index in needs and needs[index].material else own
        for index, own in enumerate(room.own)
    ]


def _need(bench: WorkingModel, trial: WorkingFit, room: KLimits, index: int, caution: float) -> Need:
    own, best = bench.profile(trial, index, room.own[index]), look_ahead(bench, trial, room, index)
    gain, least = _gain(bench, own, best, caution)
    enough = smallest_enough(bench, trial, room, index, best) if gain > least else own
    return Need(own, best, enough, gain, gain > least, caution)


def _covered_for(
    bench: WorkingModel, limit: WorkingFit, room: KLimits, needs: dict[int, Need]
) -> tuple[int, Need] | None:
    """The smooth that most needs more once the others are only as large as was found enough.

    Smooths of related covariates can each cover for the other while both are large.
    """
    sizes = sufficient_sizes(room, needs)
    shrunk = [index for index in needs if prod(sizes[index]) < prod(limit.sizes[index])]
    if len(shrunk) < 2:
        return None
    chosen = {index: need.enough if need.material else need.own for index, need in needs.items()}
    start = [chosen[i - 1].lambdas if i - 1 in chosen else lambdas for i, lambdas in enumerate(limit.lambdas)]
    trial = bench.fit(sizes, start)
    given_up = sum(chosen[i].value - bench.profile(limit, i, limit.sizes[i]).value for i in needs)
    if trial.value - limit.value - given_up < 1:
        return None
    again = {index: _need(bench, trial, room, index, needs[index].caution) for index in shrunk}
    short = [i for i in shrunk if again[i].material and prod(again[i].enough.size) > prod(sizes[i])]
    if not short:
        return None
    worst = max(short, key=lambda i: bench.profile(trial, i, sizes[i]).risk - again[i].best.risk)
    return worst, again[worst]
