"""Block elimination, coupled penalties and linked λ against dense textbook computations."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import block_diag

from edf_audit.engine import groups, search
from edf_audit.engine.bordered import Bordered, submatrix
from edf_audit.engine.columns import Band, Block, Coupling, Term
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.error_models.random_effects import EffectsMatrix, Level
from edf_audit.engine.groups import model_matrix
from edf_audit.engine.likelihoods.families import family_for
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import expand
from edf_audit.engine.response import Response
from edf_audit.engine.significance import _marginal_variance_test, variance_test
from edf_audit.engine.solver import Problem, Start, solve
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import FamilySpec, RandomSpec

N, LEVELS = 1500, 50
RNG = np.random.default_rng(0)
GROUP, ITEM, X = RNG.integers(0, LEVELS, N), RNG.integers(0, 7, N), RNG.uniform(size=N)
WEIGHTS = RNG.uniform(0.5, 2, N)
ETA = np.sin(5 * X) + RNG.normal(0, 0.4, LEVELS)[GROUP] * (1 + np.cos(3 * np.pi * X))
Y = ETA + RNG.normal(size=N)
COUNTS = RNG.poisson(np.exp(ETA) * RNG.gamma(4, 0.25, N)).astype(float)


def cosines(k):
    return Term(Block(np.cos(np.pi * X[:, None] * np.arange(1, k + 1))), np.arange(k)[:, None] ** 4.0)


def intercepts(codes, count):
    return Term(Block(Band(codes, np.ones((len(codes), 1)), count)), np.ones((count, 1)))


def coupled():
    """Two overlapping penalties on all but the first of six columns."""
    root = np.random.default_rng(1).normal(size=(8, 6)) * [0, 1, 1, 1, 1, 1]
    coupling = Coupling(root, np.array([[1.0, 0]] * 3 + [[1, 2]] * 2 + [[0, 1]] * 3))
    return Term(Block(np.sin(7 * X[:, None] * np.arange(1, 7))), coupling.diagonals, coupling=coupling)


def terms_of(shape):
    constant = Term(Block(np.ones((N, 1))), np.zeros((1, 0)))
    if shape == "re":
        return constant, cosines(8), intercepts(GROUP * 7 + ITEM, 7 * LEVELS), intercepts(ITEM, 7)
    if shape == "fs":
        band = Band(GROUP * 6, cosines(6).block.dense(), 6 * LEVELS)
        curves = Term(Block(band), np.tile(np.column_stack([np.arange(6) ** 2.0, np.eye(6)[0]]), (LEVELS, 1)))
        return constant, coupled(), curves, intercepts(GROUP, LEVELS)
    contrasts = np.column_stack([np.ones(N), GROUP[:, None] == np.arange(1, LEVELS), ITEM])
    levels = [cosines(20 if level == 3 else 4 + level % 3) for level in range(1, LEVELS)]
    return Term(Block(contrasts), np.zeros((LEVELS + 1, 0))), *(
        replace(term, block=term.block.on_rows(np.flatnonzero(level == GROUP), "g"), link=level % 4)
        for level, term in enumerate(levels, 1)
    )


def unheld(terms):
    return np.full(sum(term.penalties.shape[1] for term in terms), np.nan)


def textbook(terms, lambdas, method):
    """The criterion for Gaussian data of unit scale, less constants, and the diagonal of F."""
    columns, lambdas = np.hstack([term.block.dense() for term in terms]), iter(lambdas)
    blocks = []
    for term in terms:
        own = np.array([next(lambdas) for _ in term.penalties.T])
        both = term.coupling
        blocks.append(
            (both.root.T * (both.weights @ own)) @ both.root if both else np.diag(term.penalties @ own)
        )
    penalty, gram = block_diag(*blocks), columns.T * WEIGHTS @ columns
    beta = np.linalg.solve(gram + penalty, columns.T @ (WEIGHTS * Y))
    deviance, edf = WEIGHTS @ (Y - columns @ beta) ** 2, np.linalg.solve(gram + penalty, gram).diagonal()
    if method == "GCV":
        return deviance + 2 * edf.sum(), edf
    at = np.ix_(*[penalty.diagonal() > 0] * 2)
    volume = np.linalg.slogdet((gram + penalty)[at] if method == "ML" else gram + penalty)[1]
    volume -= np.linalg.slogdet(penalty[at])[1] + (method == "REML") * (
        penalty.diagonal() == 0
    ).sum() * np.log(2 * np.pi)
    return deviance + beta @ penalty @ beta + volume, edf


@pytest.mark.parametrize("shape", ["re", "fs", "by"])
def test_prediction_errors_beside_an_optimum_need_no_refit(shape):
    terms, weights, criterion = terms_of(shape), Weights(WEIGHTS), Criterion("GCV", N, 1.0)
    matrix, penalties = model_matrix([term.block for term in terms]), Penalties.of(terms, unheld(terms))
    rho, distances = np.zeros(penalties.free.shape[1]), np.array([-2.0, 2.0])
    squares = expand(matrix, weights, matrix.gram(weights), Y, penalties.total(rho))
    optimum = search.least_squares(squares, penalties, criterion, rho)
    for axis in (0, len(rho) - 1):
        points = optimum.parameters + np.outer(distances, np.eye(len(rho))[axis])
        expected = [textbook(terms, penalties.lambdas(point), "GCV")[0] for point in points]
        assert search.prediction_errors_along(optimum, penalties, criterion, axis, distances) == approx(
            expected
        )


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize("shape", ["re", "fs", "by"])
def test_criteria_and_their_derivatives(shape, method, monkeypatch):
    monkeypatch.setattr("edf_audit.engine.penalties._MANY_LAMBDAS", 3)
    terms, weights = terms_of(shape), Weights(WEIGHTS)
    matrix, penalties = model_matrix([term.block for term in terms]), Penalties.of(terms, unheld(terms))
    gram, rho = matrix.gram(weights), np.linspace(-1, 2, penalties.free.shape[1])
    assert isinstance(gram, Bordered)
    squares = expand(matrix, weights, gram, Y, penalties.total(rho + 1))

    def at(point):
        return Criterion(method, N, 1.0)(squares.solve(penalties.total(point)), penalties, point)

    here, (value, edf) = at(rho), textbook(terms, penalties.lambdas(rho), method)
    assert here.value == approx(value)
    ends = np.cumsum([term.block.columns for term in terms]) - 1
    assert here.solution.edf.cumsum()[ends] == approx(edf.cumsum()[ends])
    pairs = [(at(rho + step), at(rho - step)) for step in 1e-4 * np.eye(len(rho))]
    assert here.gradient == approx([(up.value - down.value) / 2e-4 for up, down in pairs], abs=1e-5)
    assert here.hessian == approx(
        np.array([(up.gradient - down.gradient) / 2e-4 for up, down in pairs]), abs=1e-5
    )


@pytest.mark.parametrize("least", [0, np.inf], ids=["blocks", "band"])
def test_both_routes_multiply_by_the_levels_columns(least, monkeypatch):
    monkeypatch.setattr(groups, "_WORTH_A_PASS", least)
    blocks = [term.block for term in terms_of("by")]
    matrix, dense = model_matrix(blocks), np.hstack([block.dense() for block in blocks])
    assert isinstance(matrix, groups.GroupedMatrix)
    assert matrix.transposed_times(Y) == approx(Y @ dense)
    assert matrix.times(Y[: matrix.columns]) == approx(dense @ Y[: matrix.columns])


def test_eliminating_the_levels_once_finds_the_other_lambdas(monkeypatch):
    monkeypatch.setattr(search, "_DEAR_BORDER", 0)
    terms, weights, criterion = terms_of("re"), Weights(WEIGHTS), Criterion("REML", N)
    matrix, penalties = model_matrix([term.block for term in terms]), Penalties.of(terms, unheld(terms))
    rho = np.array([-3.0, 2.0, 0.0])
    squares = expand(matrix, weights, matrix.gram(weights), Y, penalties.total(rho + 1))
    found = search.border_first(squares, penalties, criterion, rho, np.array([False, True, False]))
    at = criterion(squares.solve(penalties.total(found)), penalties, found)
    assert found[1] == rho[1] and abs(found[0] - rho[0]) > 1
    assert at.gradient[[0, 2]] == approx(0, abs=0.05)
    assert (search.border_first(squares, penalties, criterion, rho, np.zeros(3, dtype=bool)) == rho).all()


class Ungrouped(Response):
    def matrix(self, blocks):
        return ModelMatrix(blocks)


@pytest.mark.parametrize(
    ("shape", "family", "method"), [("re", "nb", "REML"), ("fs", "poisson", "GCV"), ("by", "poisson", "ML")]
)
def test_iterated_fits_are_the_dense_ones(shape, family, method):
    terms, fits = terms_of(shape), []
    for kind in (Response, Ungrouped):
        response = kind(family_for(FamilySpec(family, "log")), COUNTS, WEIGHTS, np.zeros(N), 1.0)
        fits.append(solve(Problem(terms, response, Weights(WEIGHTS), method, 1.0, unheld(terms)), Start()))
    grouped, dense = fits
    assert grouped.optimum.converged
    assert grouped.criterion == approx(dense.criterion, abs=1e-3)
    assert grouped.solution.reference_edf == approx(dense.solution.reference_edf, abs=1e-3)
    span = grouped.problem.spans[2]
    variances = model_matrix([terms[2].block]).quadratic(submatrix(grouped.solution.inverse, span))
    columns = terms[2].block.dense()
    assert variances == approx((columns @ dense.solution.inverse[span, span] * columns).sum(axis=1), abs=1e-4)


@pytest.mark.parametrize(("clusters", "bordered"), [(GROUP, True), (ITEM, False)])
def test_correlated_errors_keep_the_blocks_only_if_they_stay_within_them(clusters, bordered):
    level = Level(RandomSpec(("g",), values=(0.5,)), clusters, np.ones((N, 1)), WEIGHTS)
    errors = EffectsMatrix([level]).products(Errors(WEIGHTS)).at([level.parameters(level.spec)])
    blocks = [term.block for term in terms_of("fs")]
    gram, columns = model_matrix(blocks).gram(errors), np.hstack([block.dense() for block in blocks])
    covariance = np.diag(1 / WEIGHTS) + 0.5 * (clusters[:, None] == clusters)
    assert isinstance(gram, Bordered) == bordered
    np.testing.assert_allclose(np.asarray(gram), columns.T @ np.linalg.solve(covariance, columns), atol=1e-8)


def test_the_variance_test_for_many_levels_is_near_the_exact_one():
    terms = (terms_of("re")[0], terms_of("re")[2])
    y = np.random.default_rng(2).normal(size=N) + 0.4 * ETA
    response = Response(family_for(FamilySpec("gaussian", "identity")), y, np.ones(N), np.zeros(N))
    fit = solve(Problem(terms, response, Weights(np.ones(N)), "REML", 1.0, unheld(terms)), Start())
    span, none = fit.problem.spans[1], np.zeros(len(fit.aliased), dtype=bool)
    exact = variance_test(fit.solution, span, none, 1.0, None)
    assert exact < -3
    assert _marginal_variance_test(fit.solution, span, 1.0, None) == approx(exact, rel=0.05)


def test_only_coefficients_outside_the_blocks_count_towards_the_limit():
    rows = np.arange(40_000)
    first, second = intercepts(rows // 2, 20_000).block, intercepts(rows % 11_000, 11_000).block
    assert (
        len(model_matrix([Block(np.ones((len(rows), 1))), first]).gram(Weights(np.ones(len(rows))))) == 20_001
    )
    with pytest.raises(UnsupportedError, match="11,000 coefficients"):
        model_matrix([first, second]).gram(Weights(np.ones(len(rows))))
