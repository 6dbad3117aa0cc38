"""Every mixture of banded, merged and dense blocks against the plain matrix."""

import numpy as np
import pytest

from edf_audit.engine.columns import Band, Block
from edf_audit.engine.matrix import ModelMatrix, Weights


def blocks(n, rng):
    def band(width, size):
        return Band(rng.integers(0, size - width + 1, n), rng.normal(size=(n, width)), size)

    return [
        Block(np.ones((n, 1))),
        Block(rng.normal(size=(n, 2))),
        Block(band(4, 30), rng.normal(size=(30, 25))),
        Block(np.empty((n, 0))),
        Block(rng.normal(size=(n, 14)), rng.normal(size=(14, 12))),
        Block(band(1, 40)),
        Block(rng.normal(size=(n, 15))),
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
