"""A cyclic smooth that closes at the first and last observed values instead of at the true period."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, CyclicEnds
from edf_audit.model.frame import Array
from edf_audit.model.spec import MarginSpec, ModelSpec

_WIDENINGS = (0.02, 0.06, 0.15, 0.3)  # shares of the range added at each end, for a continuous covariate
_MOST_STEPS = 400  # a covariate with more values than a year has days is taken to be continuous


@dataclass(frozen=True, eq=False)
class _Period:
    name: str
    ends: tuple[float, float]
    gain: float
    working: WorkingModel
    suffices: bool  # half a step at each end does for a suspect smooth all that a larger k does


def check_cyclic_ends(context: ResidualContext) -> tuple[Check, ResidualContext]:
    margins = {
        context.rows.numeric(margin.variables)[0]: margin
        for smooth in context.spec.smooths
        for margin in smooth.margins
        if is_cyclic(margin) and context.rows.numeric(margin.variables)
    }
    if not margins:
        return Check("cyclic_ends", "allowed_for", exemption="does_not_apply"), context
    closing, periods = {}, []
    for name, margin in sorted(margins.items()):
        distinct = context.rows.distinct(name)
        low, high = (min(margin.knots[0]), max(margin.knots[0])) if margin.knots else distinct[[0, -1]]
        closing[name] = float(low), float(high)
        if np.allclose([low, high], distinct[[0, -1]], rtol=0, atol=1e-9 * (high - low)):
            periods += [_try(context, name, ends) for ends in _wider_ends(distinct)]
    best, along = max(periods, key=lambda period: period.gain, default=None), tuple(zip(closing))
    if best is None or not (best.suffices or best.gain >= thresholds.DECISIVE):
        name = best.name if best else along[0][0]
        measured = CyclicEnds(name, closing[name], None, best.gain if best else 0.0)
        return Check("cyclic_ends", "not_found", along, measured=measured), context
    measured = CyclicEnds(best.name, closing[best.name], best.ends, best.gain)
    return Check("cyclic_ends", "found", along, measured=measured), context.on(best.working)


def with_ends(spec: ModelSpec, name: str, ends: tuple[float, ...]) -> ModelSpec:
    """The model with new end points for every cyclic basis of one covariate."""

    def moved(margin: MarginSpec) -> MarginSpec:
        return replace(margin, knots=(ends,)) if is_cyclic(margin) and name in margin.variables else margin

    smooths = tuple(replace(smooth, margins=tuple(map(moved, smooth.margins))) for smooth in spec.smooths)
    return replace(spec, smooths=smooths)


def _wider_ends(distinct: Array) -> list[tuple[float, float]]:
    """Whole months or hours need half a step at each end; other covariates may miss part of the cycle."""
    low, high = float(distinct[0]), float(distinct[-1])
    steps = np.diff(distinct)
    even = len(steps) < _MOST_STEPS and np.allclose(steps, steps[0], rtol=1e-3)
    margins = [float(steps[0]) / 2] if even else []
    if not even or len(steps) > 60:
        margins += [float(f"{share * (high - low):.2g}") for share in _WIDENINGS]
    digits = 3 - int(np.floor(np.log10(min(margins))))
    return [(round(low - margin, digits), round(high + margin, digits)) for margin in margins]


def _try(context: ResidualContext, name: str, ends: tuple[float, float]) -> _Period:
    """The gain over the last rung, with the cyclic smooths at their own k or at that rung's.

    A large k can mimic the right ends. So ends that match it at the own k are also credited with its gain.
    """
    old, gains = context.working, context.gains
    model = Model(with_ends(context.spec, name, ends), old.model.frame, context.fit)
    new = WorkingModel(model, old.data, old.weights, old.scale)
    changed = [i for i, smooth in enumerate(context.spec.smooths) if smooth != new.model.spec.smooths[i]]
    sizes = [gains.limits.own[i] if i in changed else k for i, k in enumerate(gains.fit.sizes)]
    at_own = gains.fit.value - new.fit(sizes).value
    if at_own > 0:
        at_own += sum(
            max(gains.at(i, sizes[i]).reml - gains.at(i, gains.fit.sizes[i]).reml, 0) for i in changed
        )
    at_large = gains.fit.value - new.fit(gains.fit.sizes, gains.fit.lambdas).value
    distinct = context.rows.distinct(name)
    half_step = np.allclose(np.diff(distinct), 2 * (distinct[0] - ends[0]), rtol=1e-2)
    suffices = half_step and at_own > 0 and any(index in context.suspects for index in changed)
    return _Period(name, ends, max(at_own, at_large), new, suffices)
