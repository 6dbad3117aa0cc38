"""One term's smoothing parameters, chosen with all other terms integrated out at their own.

For the others' columns X and penalty S, let P = W - WX(X'WX + S)⁻¹X'W. A term with columns B then has the
least squares problem B'PB, B'Py, y'Py, whose REML differs from the whole model's by a constant.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from edf_audit.engine.bordered import Gram, plus_diagonal
from edf_audit.engine.columns import Term
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import LeastSquares
from edf_audit.engine.search import least_squares
from edf_audit.engine.spectrum import Spectrum, vertex
from edf_audit.model.frame import Array

TOLERANCE = 0.02  # in edf and in -2 REML: enough to compare values that matter from 2 upward
_STEP = 0.25
_SCAN = np.arange(-22, 32, _STEP)  # log λ, about its centre
_ROUGH = (2.5, 5.0)  # in log λ, below that centre
_VAGUE = 1e-11  # a relative ridge on a term that the others may span
_FAINTEST = 1e-6  # a penalty, relative to the data


@dataclass(frozen=True, eq=False)
class Scan:
    """A term's fits along a line on which all of its λ move together."""

    lambdas: Array  # at the centre
    information: Array  # of each Demmler-Reinsch component there, from smooth to rough
    components: Array
    values: Array  # -2 REML, but for a constant
    deviances: Array
    edfs: Array
    squares: LeastSquares
    at_optimum: Callable[[], Spectrum]  # which components are the smooth ones depends on the ratios of the λ

    def lambdas_at(self, point: int) -> Array:
        return self.lambdas * np.exp(_SCAN[point])


@dataclass(frozen=True, eq=False)
class TermOptimum:
    value: float  # -2 REML
    deviance: float  # with the other terms' penalties
    edf: float
    lambdas: Array
    coefficients: Array


def net_squares(own: Array, absorbed: Array, score: Array, deviance: float) -> LeastSquares:
    """From B'WB, and a matrix whose cross-products are the part of it that the other terms absorb."""
    gram = plus_diagonal(own - absorbed.T @ absorbed, _VAGUE * own.diagonal() + 1e-100)
    return LeastSquares(gram, np.zeros(len(own)), score, deviance)


def scan_term(
    term: Term, information: Array, squares: LeastSquares, criterion: Criterion
) -> tuple[TermOptimum, Scan]:
    """Scan along all of the term's λ together for the global minimum; then let several part company."""
    penalties = Penalties.of([replace(term, link=None)], np.full(term.penalties.shape[1], np.nan))
    centre = _centre_of_scan(information, term.penalties)
    spectrum = Spectrum(np.asarray(squares.gram), term.penalties @ np.exp(centre))
    components = spectrum.components(squares.score)

    def along(log_t: Array) -> tuple[Array, Array, Array]:
        inverse = 1 / spectrum.diagonal(log_t)
        shares = inverse * spectrum.information
        misfit, deviance = (
            squares.deviance - each @ components**2 for each in (inverse, inverse * (2 - shares))
        )
        return np.maximum(misfit, 1e-14 * squares.deviance), deviance, shares.sum(axis=-1)

    misfits, deviances, edfs = along(_SCAN)
    values = criterion.gaussian_misfit(misfits, spectrum.null_dim) + spectrum.log_determinant(_SCAN)
    best = int(values.argmin())
    log_t, value = _SCAN[best], float(values[best])
    if 0 < best < len(_SCAN) - 1:
        shift, curvature = vertex(values[best - 1 : best + 2], _STEP)
        log_t, value = log_t + shift, value - float(curvature * shift**2 / 2)
    if len(centre) > 1 or term.coupling:
        floor = _floor(information, term.penalties)
        found = search_term(squares, penalties, criterion, centre + log_t, floor, slice(None))
    else:
        _, deviance, edf = along(log_t)
        beta = spectrum.coefficients(components / spectrum.diagonal(log_t))
        value -= null_volume(squares.gram, penalties)
        found = TermOptimum(value, float(deviance), float(edf), np.exp(centre + log_t), beta)

    def at_optimum() -> Spectrum:
        several = len(centre) > 1
        return Spectrum(np.asarray(squares.gram), term.penalties @ found.lambdas) if several else spectrum

    return found, Scan(
        np.exp(centre), spectrum.information, components, values, deviances, edfs, squares, at_optimum
    )


def search_term(
    squares: LeastSquares, penalties: Penalties, criterion: Criterion, rho: Array, floor: Array, span: slice
) -> TermOptimum:
    """Newton's method from ``rho``, where only the term at ``span`` has free λ."""
    optimum = least_squares(squares, penalties, criterion, rho, TOLERANCE, floor=floor)
    solution, value = optimum.evaluation.solution, optimum.evaluation.value
    beta = solution.coefficients
    deviance = solution.penalised_deviance - float(beta[span] @ (solution.penalty @ beta)[span])
    value -= null_volume(squares.gram, penalties)
    return TermOptimum(
        value, deviance, float(solution.edf[span].sum()), np.exp(optimum.parameters), beta[span]
    )


def search_wide_term(
    term: Term, squares: LeastSquares, penalties: Penalties, criterion: Criterion, rho: Array, span: slice
) -> TermOptimum:
    """For a term too wide to scan. A smooth optimum is compared with a few rough values of the main λ."""
    information = squares.gram.diagonal()[span]
    floor = _floor(information, term.penalties)
    found = search_term(squares, penalties, criterion, rho, floor, span)
    if found.edf > term.block.columns / 4:
        return found
    main, rho = int((term.penalties > 0).sum(axis=0).argmax()), np.log(found.lambdas)
    centre = _centre_of_scan(information, term.penalties)[main]
    points = [np.where(np.arange(len(rho)) == main, centre - step, rho) for step in _ROUGH]
    values = [criterion(squares.solve(penalties.total(point)), penalties, point).value for point in points]
    if min(values) - null_volume(squares.gram, penalties) >= found.value:
        return found
    return search_term(squares, penalties, criterion, points[int(np.argmin(values))], floor, span)


def null_volume(gram: Gram, penalties: Penalties) -> float:
    """The part of -2 REML that depends on how the unpenalised columns are scaled, and so on k."""
    return float(np.linalg.slogdet(gram[np.ix_(penalties.null, penalties.null)])[1])


def _floor(information: Array, penalties: Array) -> Array:
    """The least log λ that outweighs rounding.

    Under strong correlation, that can leave a negative eigenvalue where the other terms span this one. At a
    λ that just cancelled it, -2 REML would fall without end.
    """
    least = [each.min() if len(each) else 1e-300 for each in _ratios(information, penalties)]
    return np.log(_FAINTEST * np.array(least))


def _ratios(information: Array, penalties: Array) -> list[Array]:
    """For each penalty, the λ at which it matches the data on each coefficient that it acts on."""
    acts = (penalties > 0) & (information > 0)[:, None]
    return [information[on] / penalty[on] for penalty, on in zip(penalties.T, acts.T, strict=True)]


def _centre_of_scan(information: Array, penalties: Array) -> Array:
    """log λ at which each penalty matches the data on the median coefficient that it acts on.

    One that acts only on the null space of the widest is made as weak as that is on its smoothest.
    """
    acts, ratios = (penalties > 0) & (information > 0)[:, None], _ratios(information, penalties)
    centres = np.array([median(each.tolist() or [1.0]) for each in ratios])
    if acts.any():
        widest = int(acts.sum(axis=0).argmax())
        centres[~(acts & acts[:, [widest]]).any(axis=0)] *= centres[widest] / ratios[widest].max()
    return np.log(centres)
