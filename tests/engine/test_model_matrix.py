"""Every mixture of banded, merged and dense blocks against the plain matrix."""

import numpy as np
import pytest

from edf_audit.engine.cells import Cells
from edf_audit.engine.columns import Band, Block, Product
from edf_audit.engine.contraction import Contraction
from edf_audit.engine.matrix import ModelMatrix, Weights


def blocks(n, rng):
    def band(width, size):
        return Band(rng.integers(0, size - width + 1, n), rng.normal(size=(n, width)), size)

    level = rng.integers(0, 3, n)
    margins = (Block(rng.normal(size=(n, 14))), Block(band(4, 16), rng.normal(size=(16, 14))))
    return [
        Block(np.ones((n, 1))),
        Block(rng.normal(size=(n, 2))),
        Block(band(4, 30), rng.normal(size=(30, 25))),
        Block(np.empty((n, 0))),
        Block(rng.normal(size=(n, 14)), rng.normal(size=(14, 12))),
        Block(band(1, 40)),
        Block(rng.normal(size=(n, 15))),
        Block(band(4, 900), rng.normal(size=(900, 60)) / 10),
        Block(Product(margins), rng.normal(size=(196, 195)) / 100),
        *(margin.on_rows(np.flatnonzero(level == j), "g") for j in (0, 1) for margin in margins),
        margins[1].on_rows(np.arange(0, n, 2), "h").scaled(rng.normal(size=n)),
    ]


@pytest.mark.parametrize("n", [50, 4000, 12_000])
@pytest.mark.parametrize("kind", ["unit", "positive", "signed"])
def test_products_are_those_of_the_plain_matrix(n, kind):
    rng = np.random.default_rng(n)
    parts = blocks(n, rng)
    matrix, plain = ModelMatrix(parts), np.hstack([block.dense() for block in parts])
    w = {"unit": np.ones(n), "positive": rng.uniform(size=n), "signed": rng.normal(size=n)}[kind]
    gram, beta = plain.T @ (plain * w[:, None]), rng.normal(size=matrix.columns)
    middle = gram / n
    close = {"rtol": 1e-9, "atol": 1e-7}
    np.testing.assert_allclose(matrix.gram(Weights(w)), gram, **close)
    np.testing.assert_allclose(matrix.cross(ModelMatrix(parts[:3]), Weights(w)), gram[:, :28], **close)
    np.testing.assert_allclose(matrix.quadratic(middle), ((plain @ middle) * plain).sum(axis=1), **close)
    np.testing.assert_allclose(matrix.times(beta), plain @ beta, **close)
    np.testing.assert_allclose(matrix.transposed_times(w), w @ plain, **close)


def test_compact_rows_are_what_they_stand_for():
    rng = np.random.default_rng(0)
    a, b, scale = rng.normal(size=(9, 2)), rng.normal(size=(9, 3)), rng.normal(size=9)
    whole = np.array([np.kron(*pair) for pair in zip(a, b, strict=True)]) * scale[:, None]
    whole[[0, 4, 8]] = 0
    block = Block(Product((Block(a), Block(b)))).on_rows(np.array([1, 2, 3, 5, 6, 7]), "g").scaled(scale)
    np.testing.assert_allclose(block.dense(), whole)
    np.testing.assert_allclose(block.take(np.array([8, 2, 2])).dense(), whole[[8, 2, 2]])
    np.testing.assert_allclose(block.take(slice(3, 20)).times(np.arange(6.0)), whole[3:] @ np.arange(6.0))


@pytest.mark.parametrize("count", [2, 3])
def test_sums_within_cells_give_a_tensor_s_products(count):
    rng, n = np.random.default_rng(1), 3000
    spline = Block(Band(rng.integers(0, 6, n), rng.normal(size=(n, 4)), 10), rng.normal(size=(10, 5)))
    plate = Block(rng.normal(size=(n, 7)), rng.normal(size=(7, 4)))
    years = Block(Band(rng.integers(0, 3, n), np.ones((n, 1)), 3))
    product, w = Product((plate, spline, years)[:count]), rng.normal(size=n)
    plain, middle = product.dense(), np.cov(rng.normal(size=(product.size, 9)))
    for lead in range(1, count):
        cells, known = Cells(product, lead), {}
        for _ in range(2):
            np.testing.assert_allclose(cells.gram(w, known), plain.T * w @ plain, atol=1e-7)
        np.testing.assert_allclose(cells.quadratic(middle), (plain @ middle * plain).sum(axis=1), atol=1e-7)


@pytest.mark.parametrize("sparse", [(0,), (2,), (0, 3), (2, 3), (0, 2, 3)])
def test_any_bands_of_a_tensor_s_product_can_stay_sparse(sparse):
    rng, n = np.random.default_rng(2), 300
    left = Block(Band(rng.integers(0, 7, n), rng.normal(size=(n, 3)), 9), rng.normal(size=(9, 6)))
    plate = Block(rng.normal(size=(n, 4)), rng.normal(size=(4, 3)))
    spline = Block(Band(rng.integers(0, 6, n), rng.normal(size=(n, 2)), 8), rng.normal(size=(8, 5)))
    years = Block(Band(rng.integers(0, 2, n), np.ones((n, 1)), 2))
    x, z = left.dense(), Product((plate, spline, years)).dense()
    w, middle = rng.normal(size=n), rng.normal(size=(6, 30))
    contraction = Contraction((left, plate, spline, years), sparse)
    np.testing.assert_allclose(contraction.sums(w).reshape(6, 30), x.T * w @ z, atol=1e-9)
    np.testing.assert_allclose(contraction.quadratic(middle), (x @ middle * z).sum(axis=1), atol=1e-9)
