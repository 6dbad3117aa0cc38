"""How far a smooth's fits at two sizes are likely to be from the true curve.

AIC estimates the difference without bias, but it counts the noise in every direction that the larger fit
adds. Shrinking that noise away first makes the estimate much steadier where the two fits are close.
"""

from __future__ import annotations

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.shrinkage import posterior
from edf_audit.engine.spectrum import Spectrum
from edf_audit.fitting.working_model import SmoothAtK, WorkingModel
from edf_audit.model.frame import Array, Factor, numeric

_IDENTIFIED = 1e-9  # the least share of a component's precision that must come from the data
_COMPONENTS = 64  # at least; doubled until they are three times the edf
_DEGREES, _POINTS = 32, 200


@dataclass(frozen=True, eq=False)
class _Truth:
    """The posterior of the true curve along a large fit's components, in units of the noise."""

    curves: Array  # the coefficients of each component; they are orthonormal in the rows' weights
    mean: Array
    variance: float  # of all components together


_truths: WeakKeyDictionary[SmoothAtK, _Truth] = WeakKeyDictionary()


def squared_errors(bench: WorkingModel, small: SmoothAtK, large: SmoothAtK) -> tuple[float, float]:
    """Each fit's expected error: a weighted sum of squares over the rows, in units of the noise variance."""
    if large not in _truths:
        _truths[large] = _estimate(bench, large)
    truth = _truths[large]

    def error(products: Array, square: float) -> float:
        along = products @ truth.curves / np.sqrt(large.noise)
        outside = max(square / large.noise - float(along @ along), 0)
        return truth.variance + float(((along - truth.mean) ** 2).sum()) + outside

    own = large.squares.gram @ large.coefficients
    return error(*_products(bench, small, large)), error(own, float(own @ large.coefficients))


def _estimate(bench: WorkingModel, large: SmoothAtK) -> _Truth:
    """The free components and the very rough ones are left as fitted."""
    spectrum = large.spectrum
    if len(large.lambdas) > 1:  # which components are the smooth ones depends on the ratios of the λ
        spectrum = Spectrum(large.squares.gram, large.term.penalties @ large.lambdas)
    known = np.flatnonzero(spectrum.information > _IDENTIFIED)
    curves = spectrum.basis[:, known] / np.sqrt(spectrum.information[known])
    scores = np.array([large.squares.score, large.squares.gram @ large.coefficients])
    observed, mean = scores @ curves / np.sqrt(large.noise)
    free, count, variance = int((known < spectrum.null_dim).sum()), _COMPONENTS, 0.0
    while count < 3 * large.edf:
        count *= 2
    if len(penalised := observed[free:count]):
        orderings = [np.eye(len(penalised)), *_by_degree(bench, large, curves[:, :count], free)]
        mean[free:count], variance = posterior(penalised, orderings)
    return _Truth(curves, mean, variance + free)


def _products(bench: WorkingModel, profile: SmoothAtK, large: SmoothAtK) -> tuple[Array, float]:
    """A fit's products with the larger basis and with itself, net of what the other terms can take up."""
    values, absorbed = profile.term.block.times(profile.coefficients), profile.shared @ profile.coefficients
    weighted = bench.weights.times(values)
    products = large.term.block.transposed_times(weighted) - absorbed @ large.shared
    return products, float(weighted @ values - absorbed @ absorbed)


def _by_degree(bench: WorkingModel, large: SmoothAtK, curves: Array, free: int) -> list[Array]:
    """For a smooth of one covariate, the penalised components rotated into polynomials of rising degree.

    A natural spline's components are straight at the ends, so a curve that bends there needs many of them.
    """
    model = bench.model
    name, *others = model.spec.smooths[large.index].variables
    if others or isinstance(model.frame[name], Factor):
        return []
    x = np.sort(numeric(model.frame, name))
    x = x[np.linspace(0, len(x) - 1, max(_POINTS, 2 * curves.shape[1])).astype(int)]
    angles = np.arccos(np.clip(2 * (x - x[0]) / np.ptp(x) - 1, -1, 1))
    columns = model.designer.design(large.sizes).smooth_block(large.index, {name: x}).times(curves)
    columns -= columns.mean(axis=0)
    gram = columns.T @ columns
    polynomials = columns.T @ np.cos(angles[:, None] * np.arange(1 + free, _DEGREES))
    coefficients = Cholesky(gram, 1e-10 * gram.trace() + 1e-300).solve(polynomials)
    return [np.linalg.qr(coefficients[free:], mode="complete")[0]]
