"""What a larger basis gains for each smooth, and the smallest k that is enough, under given errors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import log, prod

import numpy as np

from edf_audit.fitting.true_error import squared_errors
from edf_audit.fitting.working_model import WorkingFit, WorkingModel
from edf_audit.model import thresholds
from edf_audit.model.frame import Array
from edf_audit.model.results import Gain
from edf_audit.model.spec import Size
from edf_audit.searching.limits import KLimits
from edf_audit.searching.screen import is_quiet

_MARGIN = 0.8  # of a material fall, which a recommended k may leave, so that a second audit agrees
_CLEAR = 40.0  # a fall in Cp, beyond the edf, at which the true error need not be estimated


@dataclass(frozen=True)
class BasisFit:
    """One smooth at one k, with the other smooths integrated out."""

    size: Size
    reml: float  # -2 REML
    risk: float  # Mallows's Cp
    aic: float  # the same with the scale estimated afresh, as users know it
    edf: float
    lambdas: tuple[float, ...]
    by_risk: bool = False  # λ minimises GCV, because REML's smooths away what is plainly there

    def gain_from(self, larger: BasisFit) -> float:
        """Cp takes its scale from the present fit, where a missed cycle can inflate it. REML does not."""
        return max(self.risk - larger.risk, self.reml - larger.reml - thresholds.DECISIVE, 0.0)


@dataclass(frozen=True)
class Improvement:
    """In the curve's expected squared error: a weighted sum over the rows, in units of the noise variance."""

    fall: float
    remaining: float

    def material(self, share: float = 1.0) -> bool:
        return self.fall > share * thresholds.ERROR_SHARE * max(self.remaining, 0)


@dataclass(frozen=True)
class BasisGain:
    own: BasisFit
    best: BasisFit  # at a large k
    enough: BasisFit  # at the smallest k from which no material gain is left
    improvement: Improvement  # from the first to the second

    @property
    def value(self) -> float:
        return self.own.gain_from(self.best)

    @property
    def reported(self) -> Gain:
        return Gain(max(self.own.aic - self.best.aic, 0.0), self.best.edf)

    @property
    def material(self) -> bool:
        return self.improvement.material()


@dataclass(frozen=True, eq=False)
class Gains:
    """Each smooth is tried with the others as in ``fit``. While they are large, none accuses a neighbour."""

    working: WorkingModel
    fit: WorkingFit
    limits: KLimits
    cycles: frozenset[int] = frozenset()  # smooths that leave a cycle, for which REML is not trusted

    def at(self, index: int, size: Size) -> BasisFit:
        found = self.working.profile(self.fit, index, size)
        deviance = (found.risk - 2 * found.edf) * found.noise
        by_reml = BasisFit(
            size, found.value, found.risk, self._aic(deviance, found.edf), found.edf, tuple(found.lambdas)
        )
        if (scan := found.scan) is None or index not in self.cycles:
            return by_reml
        others = self.fit.edf_total - self.fit.edf[index]
        deviances = np.append(scan.deviances, deviance)
        *risks, at_reml = self._prediction_error(deviances, others + np.append(scan.edfs, found.edf))
        best = int(np.argmin(risks))
        saved, edf = float(at_reml - risks[best]), float(scan.edfs[best])
        if saved < 0 or edf < 2 * found.edf + thresholds.OTHER_OPTIMUM_EDF_GAP:
            return by_reml
        aic = self._aic(float(deviances[best]), edf)
        return BasisFit(size, found.value, found.risk - saved, aic, edf, tuple(scan.lambdas_at(best)), True)

    def improvement(self, index: int, small: BasisFit, large: BasisFit) -> Improvement:
        """Clear cases are left to Cp, with the edf for the error that remains."""
        gain = small.gain_from(large)
        if gain < thresholds.LEAST_GAIN and large.edf < small.edf + thresholds.OTHER_OPTIMUM_EDF_GAP:
            return Improvement(0.0, large.edf)
        before, after = (self.working.profile(self.fit, index, fit.size) for fit in (small, large))
        inflated = gain > max(small.risk - large.risk, 0)  # the scale, on which the estimate below rests too
        if gain > _CLEAR + large.edf or inflated or after.scan is None or small.by_risk or large.by_risk:
            return Improvement(gain, large.edf)
        credit = 1 if gain > thresholds.LEAST_GAIN else thresholds.UNCONFIRMED_CREDIT
        errors = squared_errors(self.working, self.fit, index, before, after)
        # An error above the edf is roughness that neither fit follows, which is no reason to keep the worse.
        return Improvement(credit * (errors[0] - errors[1]), min(errors[1], large.edf))

    def quiet(self, index: int, robust: bool = False) -> bool:
        """Whether one of many smooths is at its own k, and leaves nothing that calls for a far larger one."""
        fit, limits = self.fit, self.limits
        if index not in limits.tried_alone or fit.sizes[index] != limits.own[index] or index in self.cycles:
            return False
        return is_quiet(self.working, fit, index, limits.caps[index], robust)

    def look_ahead(self, index: int) -> BasisFit:
        """The best of the largest sizes and the smooth's present one, unless that is still its own."""
        own = self.limits.own[index]
        ahead = [self.limits.nearby(index)] if self.quiet(index) else self.limits.largest_sizes(index)
        sizes = [self.fit.sizes[index], *ahead]
        if index in self.cycles:  # a basis that ends just past the cycle lets in the least noise
            sizes += self.limits.path(index, sizes[-1])
        sizes = [size for size in sizes if size != own]
        return max((self.at(index, size) for size in sizes or [own]), key=self._merit(index))

    def smallest_enough(self, index: int, best: BasisFit) -> BasisFit:
        """Go up the doublings to the first that is enough; then lower any tensor margin that can spare it."""

        def first_enough(sizes: Iterable[Size]) -> BasisFit:
            fits = (self.at(index, size) for size in sizes)
            return next(fit for fit in fits if not self.improvement(index, fit, best).material(_MARGIN))

        found = first_enough(self.limits.path(index, best.size))
        for margin in range(len(found.size) if len(found.size) > 1 else 0):
            size = found.size
            steps = (step[margin] for step in self.limits.path(index, size))
            found = first_enough((*size[:margin], k, *size[margin + 1 :]) for k in steps)
        return found

    def of(self, index: int) -> BasisGain:
        own, best = self.at(index, self.limits.own[index]), self.look_ahead(index)
        found = self.improvement(index, own, best)
        return BasisGain(own, best, self.smallest_enough(index, best) if found.material() else own, found)

    def of_all(self) -> dict[int, BasisGain]:
        gains = {index: self.of(index) for index in self.limits.growable}
        for _ in self.limits.growable[1:]:
            if not (masked := self._masked_by_concurvity(gains)):
                break
            gains.update(masked)
        return gains

    def _aic(self, deviance: float, edf: float) -> float:
        scale, gamma = self.working.scale, self.working.model.spec.gamma
        misfit = deviance / scale if scale else self.working.n * log(max(deviance, 1e-300))
        return misfit / gamma + 2 * edf

    def _prediction_error(self, deviance: Array, edf: Array) -> Array:
        """UBRE or GCV (Craven and Wahba 1979) in the units of Cp. GCV is not trusted past half the rows."""
        n, gamma = self.working.n, self.working.model.spec.gamma
        if self.working.scale:
            return deviance / self.working.scale / gamma + 2 * edf
        left = np.maximum(n - gamma * edf, 1e-9)
        return np.where(left > n / 2, n / gamma * np.log(np.maximum(deviance, 1e-300) / left**2), 1e300)

    def _merit(self, index: int) -> Callable[[BasisFit], tuple[float, float]]:
        own = self.at(index, self.limits.own[index])
        return lambda fit: (own.gain_from(fit), -fit.risk)

    def _masked_by_concurvity(self, gains: dict[int, BasisGain]) -> dict[int, BasisGain]:
        """The smooth that most needs more once the others are only as large as was found enough.

        Smooths of related covariates can each cover for the other while both are large.
        """
        large, sizes = self.fit, sufficient_sizes(self.limits, gains)
        shrunk = [index for index in gains if prod(sizes[index]) < prod(large.sizes[index])]
        if len(shrunk) < 2:
            return {}
        start = [
            np.array(gains[i].enough.lambdas) if i in gains else at for i, at in enumerate(large.lambdas)
        ]
        small = replace(self, fit=self.working.fit(sizes, start))
        given_up = sum(gain.enough.reml - self.at(i, large.sizes[i]).reml for i, gain in gains.items())
        if small.fit.value - large.value - given_up < 1:
            return {}
        again = {index: small.of(index) for index in shrunk}
        short = [index for index in shrunk if prod(again[index].enough.size) > prod(sizes[index])]
        worst = max(short, key=lambda i: small.at(i, sizes[i]).gain_from(again[i].best), default=None)
        return {} if worst is None else {worst: again[worst]}


def sufficient_sizes(limits: KLimits, gains: dict[int, BasisGain]) -> list[Size]:
    return [gains[index].enough.size if index in gains else own for index, own in enumerate(limits.own)]
