"""How far a smooth's fits at two sizes are likely to be from the true curve.

AIC estimates the difference without bias, but it counts the noise in every direction that the larger fit
adds. Shrinking that noise away first makes the estimate much steadier where the two fits are close.
"""

from __future__ import annotations

import numpy as np

from edf_audit.engine.shrinkage import posterior
from edf_audit.engine.spectrum import Spectrum
from edf_audit.fitting.bench import Bench, Profile
from edf_audit.frame import Array, Factor, numeric

_IDENTIFIED = 1e-9  # the least share of a component's precision that must come from the data
_COMPONENTS = 64  # at least; doubled until they are three times the edf
_DEGREES, _POINTS = 32, 200


def squared_errors(bench: Bench, small: Profile, large: Profile) -> tuple[float, float]:
    """Each fit's expected error, as a weighted sum of squares over the rows in units of the noise variance.

    Everything is measured along the larger fit's components, which are orthonormal in those weights.
    """
    spectrum, spread = large.spectrum, np.sqrt(large.noise)
    if len(large.lambdas) > 1:  # which components are the smooth ones depends on the ratios of the λ
        spectrum = Spectrum(large.squares.gram, large.term.penalties @ large.lambdas)
    known = np.flatnonzero(spectrum.information > _IDENTIFIED)
    root = np.sqrt(spectrum.information[known])
    curves = spectrum.basis[:, known] / root
    observed = large.squares.score @ curves / spread
    near, far = (_products(bench, each, large) for each in (small, large))
    fits = np.array([near[0], far[0]]) @ curves / spread

    free, count = int((known < spectrum.null_dim).sum()), _COMPONENTS
    while count < 3 * large.edf:
        count *= 2
    truth, variance = fits[1].copy(), float(free)
    if len(penalised := observed[free:count]):
        orderings = [np.eye(len(penalised)), *_by_degree(bench, large, curves[:, :count], free)]
        truth[free:count], uncertain = posterior(penalised, orderings)
        variance += uncertain
    outside = np.array([near[1], far[1]]) / large.noise - (fits**2).sum(axis=1)
    errors = variance + ((fits - truth) ** 2).sum(axis=1) + np.maximum(outside, 0)
    return float(errors[0]), float(errors[1])


def _products(bench: Bench, profile: Profile, large: Profile) -> tuple[Array, float]:
    """A fit's products with the larger basis and with itself, net of what the other terms can take up."""
    values, absorbed = profile.term.block.times(profile.coefficients), profile.shared @ profile.coefficients
    weighted = bench.weights.times(values)
    products = large.term.block.transposed_times(weighted) - absorbed @ large.shared
    return products, float(weighted @ values - absorbed @ absorbed)


def _by_degree(bench: Bench, large: Profile, curves: Array, free: int) -> list[Array]:
    """For a smooth of one covariate, the penalised components rotated into polynomials of rising degree.

    A natural spline's components are straight at the ends, so a curve that bends there needs many of them.
    """
    model = bench.model
    name, *others = model.spec.smooths[large.index].variables
    if others or isinstance(model.frame[name], Factor):
        return []
    x = np.quantile(numeric(model.frame, name), np.linspace(0, 1, max(_POINTS, 2 * curves.shape[1])))
    angles = np.arccos(np.clip(2 * (x - x[0]) / np.ptp(x) - 1, -1, 1))
    columns = model.designer.design(large.sizes).smooth_block(large.index, {name: x}).dense() @ curves
    columns = np.column_stack([columns, np.ones(len(x))])
    polynomials = np.cos(angles[:, None] * np.arange(1 + free, _DEGREES))
    return [np.linalg.qr(np.linalg.lstsq(columns, polynomials, 1e-5)[0][free:-1], mode="complete")[0]]
