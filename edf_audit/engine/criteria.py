"""Smoothness criteria and their derivatives, after Wood (2011).

With V = (X'WX + S)⁻¹ in hand, every trace costs no more than V's storage does. Gradients are exact. Hessians
hold the working weights fixed, which is exact for Gaussian data and close enough to steer by otherwise.
The parameters are the log smoothing parameters ρ, then the family's shape if it is estimated.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from edf_audit.engine.bordered import Columns, Inverse, as_array
from edf_audit.engine.factorisation import factorise
from edf_audit.engine.penalties import Parts, Penalties
from edf_audit.engine.pirls import IteratedSolution, Solution
from edf_audit.model.frame import Array
from edf_audit.model.spec import Method

_SHAPE_STEP = 0.01  # for central differences in the family's shape

Saturated = Callable[[float], tuple[float, float, float]]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A criterion at one point, on the scale of -2 log likelihood."""

    value: float
    gradient: Array
    hessian: Array
    edf_slopes: Array  # how fast each penalty's share of the edf moves with each parameter
    coefficient_slopes: Array  # dβ / d parameters
    scale: float
    solution: Solution
    inexact: Array  # the parameters in which the Hessian is off by more than a little
    leverage: Array | None = None  # the diagonal of X V X', if it was needed
    shrinkage: Array | float = 0.0  # the edf that each λ takes away, under a marginal likelihood


@dataclass(frozen=True, eq=False)
class Criterion:
    method: Method
    n: float
    scale: float | None = None  # φ if it is known
    gamma: float = 1.0
    saturated: Saturated | None = None  # None for a Gaussian likelihood, less its constants
    last_scale: float | None = None  # a Tweedie likelihood can have several peaks in φ; stay on one

    def __call__(self, solution: Solution, penalties: Penalties, rho: Array) -> Evaluation:
        parts = penalties.parts(rho)
        pulls = parts.pulls(solution.coefficients)
        factor = solution.factor  # ML has no other use for its inverse
        slopes = factor.solve(as_array(-pulls)) if self.method == "ML" else factor.inverse @ -pulls
        if self.method == "GCV":
            return self._prediction_error(solution, parts, slopes)
        return self._marginal_likelihood(solution, penalties, parts, pulls, slopes)

    def gaussian_misfit(self, misfit: Array, integrated: int) -> Array:
        """Gaussian REML less its determinants, for many penalised deviances at once."""
        scale = self.scale or misfit / max(self.n - self.gamma * integrated, 1e-3)
        fit = (misfit / scale + self.n * np.log(scale)) / self.gamma
        return fit - integrated * np.log(2 * np.pi * scale / self.gamma)

    def prediction_error(self, deviance: float, tau: float) -> float:
        """n log(GCV), or n UBRE / φ, from the deviance D and the trace τ."""
        if self.scale is not None:
            return deviance / self.scale + 2 * self.gamma * tau
        left = self.n - self.gamma * tau
        return self.n * np.log(self.n * deviance / left**2) if left > 0 and deviance > 0 else np.inf

    def _prediction_error(self, solution: Solution, parts: Parts, slopes: Array) -> Evaluation:
        penalty, inverse = solution.penalty, solution.expected.factor.inverse
        sandwich = penalty.sandwich(inverse)
        tau = len(inverse) - float(penalty.shrinkage(inverse).sum())
        first, edf_slopes = _trace_derivatives(inverse, parts)
        direct = parts.traces(sandwich) - first
        reweighting = solution.expected.trace_slope(sandwich)[0] @ slopes
        tau1 = direct + reweighting
        tau2 = np.diag(direct + 2 * first) - 2 * (edf_slopes + parts.pair_traces(inverse, sandwich))

        pull = penalty @ solution.coefficients
        deviance, d1 = solution.deviance, -2 * pull @ slopes
        mixed = parts.pulls_times(solution.factor.inverse @ pull, slopes)
        d2 = np.diag(d1) + 2 * (slopes.T @ (solution.gram @ slopes) + mixed + mixed.T)

        n, gamma, value = self.n, self.gamma, self.prediction_error(deviance, tau)
        if self.scale is not None:
            gradient, hessian = d1 / self.scale + 2 * gamma * tau1, d2 / self.scale + 2 * gamma * tau2
        else:
            left = n - gamma * tau
            d1, tau1 = d1 / deviance, tau1 * gamma / left
            gradient = n * (d1 + 2 * tau1)
            hessian = n * (
                d2 / deviance - np.outer(d1, d1) + 2 * (gamma * tau2 / left + np.outer(tau1, tau1))
            )
        scale = self.scale or deviance / max(n - tau, 1e-8)
        inexact, edf_slopes = _inexact(reweighting, hessian), edf_slopes - parts.log_determinant()[2]
        return Evaluation(value, gradient, hessian, edf_slopes, slopes, scale, solution, inexact)

    def _marginal_likelihood(
        self, solution: Solution, penalties: Penalties, parts: Parts, pulls: Columns, slopes: Array
    ) -> Evaluation:
        """(D + β'Sβ)/φ - 2 ls(φ) + log|X'WX + S| - log|S|₊, less M log 2πφ for REML, with φ profiled out.

        ML integrates out the penalised coefficients only, so its determinant is that of their block.
        """
        factor, null, pinning = solution.factor, penalties.null, 0.0
        integrated = 0 if self.method == "ML" else len(null)
        if self.method == "ML" and len(null):
            pinned = solution.penalty.pinned(~penalties.penalised, solution.gram)
            factor, pinning = factorise(solution.gram, pinned), float(np.log(pinned.separate[null]).sum())
        inverse, log_det = factor.inverse, factor.log_determinant - pinning
        t1, t2 = _trace_derivatives(inverse, parts)
        drift, leverage = solution.trace_slope(inverse)
        s0, s1, s2 = parts.log_determinant()

        misfit = solution.penalised_deviance
        scale, (saturated, _, saturated2) = self._best_scale(misfit, integrated)
        unit = scale * self.gamma
        d1 = solution.coefficients @ pulls
        value = misfit / unit + saturated / self.gamma + log_det + solution.trace_change - s0
        value -= integrated * np.log(2 * np.pi * scale / self.gamma)
        reweighting = drift @ slopes
        gradient = d1 / unit + t1 - s1 + reweighting
        hessian = (np.diag(d1) + 2 * parts.pulls_times(solution.coefficients, slopes)) / unit + t2 - s2
        with_scale, edf_slopes = -d1 / unit, t2 - s2
        inexact = _inexact(reweighting, hessian)

        if isinstance(solution, IteratedSolution) and solution.response.family.estimates_theta:
            assert leverage is not None
            shape = _Shape.of(solution, leverage, scale)
            rate = shape.weight_rate
            edf_slope = -np.outer(t2.sum(axis=1), rate)
            mixed = 2 * pulls.T @ shape.slope / unit + edf_slope
            own = shape.misfit[1] / unit + np.diag(shape.saturated[1] / self.gamma + shape.trace[1])
            own += np.outer(rate, rate) * t2.sum()
            first = shape.misfit[0] / unit + shape.saturated[0] / self.gamma + shape.trace[0]
            gradient = np.append(gradient, first + drift @ shape.slope)
            hessian = np.block([[hessian, mixed], [mixed.T, own]])
            with_scale = np.append(with_scale, shape.saturated[2] / self.gamma - shape.misfit[0] / unit)
            inexact = np.append(inexact, np.arange(len(t2), len(gradient)))
            edf_slopes, slopes = (
                np.column_stack([edf_slopes, edf_slope]),
                np.column_stack([slopes, shape.slope]),
            )
        if self.scale is None:
            hessian = hessian - np.outer(with_scale, with_scale) / (misfit / unit + saturated2 / self.gamma)
        return Evaluation(
            float(value), gradient, hessian, edf_slopes, slopes, scale, solution, inexact, leverage, t1
        )

    def _best_scale(self, misfit: float, integrated: int) -> tuple[float, tuple[float, float, float]]:
        """φ, and the saturated term there. The Gaussian answer starts Newton's method for the others."""
        scale = self.scale or max(misfit, 1e-300) / max(self.n - self.gamma * integrated, 1e-3)
        saturated = self.saturated
        if saturated is None:
            return scale, (self.n * float(np.log(scale)), self.n, 0.0)
        scale = self.last_scale or scale
        terms = saturated(scale)
        for _ in range(0 if self.scale else 30):
            slope = terms[1] - misfit / scale - self.gamma * integrated
            step = float(np.clip(-slope / max(terms[2] + misfit / scale, 0.1 * misfit / scale), -1, 1))
            scale *= float(np.exp(step))
            if abs(step) < 1e-4:
                return scale, (terms[0] + step * (terms[1] + step * terms[2] / 2), terms[1], terms[2])
            terms = saturated(scale)
        return scale, terms


def _inexact(reweighting: Array, hessian: Array) -> Array:
    """What moving weights add to the gradient gives the size of what the Hessian leaves out."""
    return np.flatnonzero(np.abs(reweighting) > 0.03 * np.abs(hessian.diagonal()) + 1e-3)


def _trace_derivatives(inverse: Inverse, parts: Parts) -> tuple[Array, Array]:
    """The gradient and Hessian of log |X'WX + S| in ρ, at fixed weights."""
    first = parts.traces(inverse)
    return first, np.diag(first) - parts.pair_traces(inverse, inverse)


@dataclass(frozen=True, eq=False)
class _Shape:
    """First and second derivatives in the family's shape, from differences of row-wise quantities."""

    slope: Array  # of β, a column for each parameter
    misfit: tuple[Array, Array]  # gradient and Hessian; the others leave out derivatives in two parameters
    saturated: tuple[Array, Array, Array]  # the last is the mixed derivative with log φ
    trace: tuple[Array, Array]  # of log |X'WX + S| at fixed β
    weight_rate: Array  # the weights' mean relative change, which acts like a shift of every ρ

    @staticmethod
    def of(solution: IteratedSolution, leverage: Array, scale: float) -> _Shape:
        response, eta, h = solution.response, solution.eta, _SHAPE_STEP
        shape = response.family.shape
        steps = h * np.eye(len(shape))

        def at(step: Array) -> tuple[Array, Array]:
            moved = response.with_shape(shape + step)
            working = moved.working(eta)
            totals = [moved.deviance(eta), leverage @ working.weights, *moved.saturated(scale)[:2]]
            return np.array(totals), solution.matrix.transposed_times(working.score)

        trace = float(leverage @ solution.working.weights)
        deviance = response.deviance(eta)  # the solution's own is one small step on, which h² would magnify
        middle = np.array([deviance, trace, *response.saturated(scale)[:2]])[:, None]
        (high, above), (low, below) = (
            map(np.column_stack, zip(*map(at, side), strict=True)) for side in (steps, -steps)
        )
        (d1, w1, s1, with_scale), (d2, w2, s2, _) = (high - low) / (2 * h), (high - 2 * middle + low) / h**2
        curvature = np.diag(d2)
        for i, j in combinations(range(len(shape)), 2):
            both = response.with_shape(shape + steps[i] + steps[j]).deviance(eta)
            curvature[i, j] = curvature[j, i] = (both - high[0, i] - high[0, j] + deviance) / h**2
        score = (above - below) / (2 * h)
        slope = solution.factor.solve(score)
        rate = w1 / max(trace, 1e-8)
        return _Shape(
            slope, (d1, curvature - 2 * score.T @ slope), (s1, s2, with_scale), (w1, w2 - rate * w1), rate
        )
