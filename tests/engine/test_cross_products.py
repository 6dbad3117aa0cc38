"""The banded and Cholesky routes against dense algebra and QR."""

import numpy as np
import pytest
from pytest import approx

from edf_audit.engine.columns import Band, Block, Product
from edf_audit.engine.error_models.dependence import Correlated
from edf_audit.engine.error_models.innovations import Predecessors
from edf_audit.engine.error_models.latent import LatentErrors, LatentStructure
from edf_audit.engine.error_models.processes import Markov
from edf_audit.engine.error_models.rescaled import Rescaled
from edf_audit.engine.linalg import Cholesky, independent_columns, inverse_roots
from edf_audit.engine.matrix import ModelMatrix, Weights
from tests.fitting.simulated import model_of

ROWS = 6000


def banded_block(rng, size, width, columns=None):
    band = Band(rng.integers(0, size - width + 1, ROWS), rng.normal(size=(ROWS, width)), size)
    return Block(band, rng.normal(size=(size, columns)) if columns else None)


@pytest.mark.parametrize("least_weight", [0, -0.3, -1])
def test_banded_products_are_the_dense_ones(least_weight):
    rng = np.random.default_rng(0)
    blocks = [Block(rng.normal(size=(ROWS, 3))), banded_block(rng, 60, 4, 50), banded_block(rng, 70, 1)]
    blocks += [banded_block(rng, 5, 2), banded_block(rng, 80, 3, 79)]
    matrix, dense = ModelMatrix(blocks), np.hstack([block.dense() for block in blocks])
    weights, beta = rng.uniform(least_weight, 2, ROWS), rng.normal(size=matrix.columns)
    middle = np.cov(rng.normal(size=(matrix.columns, 20)))
    gram = dense.T @ (dense * weights[:, None])
    np.testing.assert_allclose(matrix.gram(Weights(weights)), gram, atol=1e-8)
    np.testing.assert_allclose(ModelMatrix(blocks[:2]).cross(matrix, Weights(weights)), gram[:53], atol=1e-8)
    np.testing.assert_allclose(matrix.times(beta), dense @ beta, atol=1e-9)
    np.testing.assert_allclose(matrix.transposed_times(weights), weights @ dense, atol=1e-9)
    np.testing.assert_allclose(matrix.quadratic(middle), ((dense @ middle) * dense).sum(axis=1), atol=1e-8)


@pytest.mark.parametrize("rescaled", [False, True])
def test_products_under_latent_errors_are_those_of_their_precision(rescaled):
    rng = np.random.default_rng(0)
    structure = LatentStructure(
        rng.uniform(0.5, 2, ROWS), [Markov(rng.integers(90, size=ROWS) * 1.0, np.zeros(ROWS, int))]
    )
    errors = LatentErrors(structure, np.zeros(2))
    errors = Rescaled(errors, rng.uniform(0.5, 2, ROWS)) if rescaled else errors
    matrix = ModelMatrix([Block(rng.normal(size=(ROWS, 3))), banded_block(rng, 80, 4, 70)])
    dense = matrix.dense()
    np.testing.assert_allclose(matrix.gram(errors), dense.T @ errors.times(dense), atol=1e-7)


@pytest.mark.parametrize("latent", [False, True])
def test_compact_blocks_under_dependence_give_the_dense_products(latent, monkeypatch):
    monkeypatch.setattr("edf_audit.engine.error_models.dependence._ENTRIES", 10 * ROWS)
    rng = np.random.default_rng(0)
    weights, series = rng.uniform(0.5, 2, ROWS), rng.integers(3, size=ROWS)
    if latent:
        process = Markov(rng.integers(30, size=ROWS) * 1.0, series)
        errors = LatentErrors(LatentStructure(weights, [process]), np.zeros(2))
    else:
        chain = Predecessors(series, rng.permutation(ROWS) * 1.0)
        errors = Correlated(weights, chain.innovations(lambda gaps: 0.8**gaps))
    errors = Rescaled(errors, rng.uniform(0.5, 2, ROWS))
    level = banded_block(rng, 20, 4, 9).on_rows(np.flatnonzero(series == 1), "series")
    tensor = Block(Product((banded_block(rng, 6, 2), banded_block(rng, 5, 2))), rng.normal(size=(30, 29)))
    matrix = ModelMatrix(
        [banded_block(rng, 12, 1), level, tensor, banded_block(rng, 30, 4, 8)], as_given=True
    )
    dense = matrix.dense()
    np.testing.assert_allclose(matrix.gram(errors), dense.T @ errors.times(dense), atol=1e-7)


@pytest.mark.parametrize("columns", [None, 29, 12])
def test_dense_rows_too_large_to_whiten_at_once_give_the_textbook_products(columns, monkeypatch):
    monkeypatch.setattr("edf_audit.engine.error_models.dependence._ENTRIES", 5000)
    monkeypatch.setattr("edf_audit.engine.columns._CHUNK", 1)
    rng, rows = np.random.default_rng(0), 700
    weights, series, time = rng.uniform(0.5, 2, rows), rng.integers(3, size=rows), rng.permutation(rows) * 1.0
    errors = Correlated(weights, Predecessors(series, time).innovations(lambda gaps: 0.8**gaps))
    correlation = 0.8 ** np.abs(time[:, None] - time) * (series[:, None] == series)
    covariance = correlation / np.sqrt(np.outer(weights, weights))
    blocks = [Block(rng.normal(size=(rows, 30)), columns and rng.normal(size=(30, columns))) for _ in "ab"]
    matrix = ModelMatrix(blocks, as_given=True)
    dense = matrix.dense()
    np.testing.assert_allclose(matrix.gram(errors), dense.T @ np.linalg.solve(covariance, dense), atol=1e-7)


def test_a_wide_band_times_a_matrix():
    rng = np.random.default_rng(0)
    band, right, left = banded_block(rng, 16, 12), rng.normal(size=(16, 9)), rng.normal(size=(ROWS, 9))
    np.testing.assert_allclose(band.times(right), band.dense() @ right, atol=1e-10)
    np.testing.assert_allclose(band.transposed_times(left), band.dense().T @ left, atol=1e-9)


@pytest.mark.parametrize("order", [5, 30])
def test_a_stack_of_inverse_roots(order):
    roots = np.tril(np.random.default_rng(0).uniform(size=(3, order, order))) + 2 * np.eye(order)
    np.testing.assert_allclose(
        inverse_roots(roots @ roots.transpose(0, 2, 1)), np.linalg.inv(roots), atol=1e-10
    )


def test_a_large_inverse_is_whole():
    gram = np.cov(np.random.default_rng(0).normal(size=(230, 500)))
    np.testing.assert_allclose(
        Cholesky(gram, 0.5).inverse, np.linalg.inv(gram + 0.5 * np.eye(230)), atol=1e-12
    )


def test_later_copies_and_empty_columns_are_dependent():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    columns = np.column_stack([a, 0 * a, 1e-8 * b, a - 2 * b, c, 1e9 * c])
    assert independent_columns(columns.T @ columns).tolist() == [True, False, True, False, True, False]


def test_many_dependent_columns_among_many():
    rng = np.random.default_rng(0)
    columns, new = rng.normal(size=(500, 330)), rng.uniform(size=330) < 0.7
    new[90:200] = False
    for j in np.flatnonzero(~new):
        columns[:, j] = columns[:, :j][:, new[:j]] @ rng.normal(size=new[:j].sum())
    assert (independent_columns(columns.T @ columns, 1e-7) == new).all()


def awkward_covariates(kind, rng, rows):
    even = rng.uniform(size=rows)
    if kind == "collinear":
        return even, even + 1e-3 * rng.normal(size=rows)
    awkward = {
        "skewed": np.exp(2 * rng.normal(size=rows)),
        "tied": np.round(45 * even**2),
        "gap": even + 50 * (even > 0.5),
    }
    return awkward[kind], rng.uniform(size=rows)


@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("basis", ["tp", "cr", "ps"])
@pytest.mark.parametrize("kind", ["skewed", "tied", "gap", "collinear"])
def test_the_fit_is_that_of_qr(kind, basis, rows):
    rng = np.random.default_rng(1)
    x, z = awkward_covariates(kind, rng, rows)
    y = np.sin(9 * x.argsort().argsort() / rows) + 0.2 * rng.normal(size=rows)
    fit = model_of(f'y ~ s(x, bs="{basis}", k=40) + s(z, bs="{basis}", k=40)', {"x": x, "z": z, "y": y}).fit()
    q = np.linalg.qr(
        np.vstack([fit.estimate.matrix.dense(), np.diag(np.sqrt(fit.solution.penalty.diagonal()))])
    )[0][:rows]
    assert fit.converged
    assert fit.edf_total == approx((q * q).sum(), abs=5e-4)
    np.testing.assert_allclose(fit.linear_predictor, q @ (y @ q), atol=1e-5)
