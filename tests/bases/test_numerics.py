"""The fast and the delicate computations, against plain textbook ones."""

import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline, make_smoothing_spline

from edf_audit.bases.bspline import SplineRows, bspline_band, derivative_band
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.cubic_kernel import CubicKernel, thinned
from edf_audit.bases.eigen import lanczos, leading
from edf_audit.bases.gaussian_process import _Correlation
from edf_audit.bases.knots import clamped
from edf_audit.bases.products import gram, largest_row_sum
from edf_audit.bases.r_random import _text, sample, text_order
from edf_audit.bases.radial import PowerKernel, eigenfunctions
from edf_audit.engine.columns import Band, Block
from tests.bases.tables import design, hat_matrix, table


def covariate(kind, n):
    rng = np.random.default_rng(4)
    noise = rng.normal(size=n)
    return {
        "even": np.arange(float(n)),
        "skewed": np.exp(2 * noise),
        "tied": np.round(np.exp(noise), 3),
        "clustered": rng.integers(0, 4, n) + 0.003 * noise,
        "outlier": np.append(noise[1:], -999.0),
    }[kind]


@pytest.mark.parametrize("degree", range(5))
def test_bsplines_and_their_derivatives_are_scipys(degree):
    knots = np.arange(14.0) ** 1.5
    x = np.linspace(knots[degree], knots[-degree - 1], 60)
    splines = BSpline(knots, np.eye(len(knots) - degree - 1), degree)
    for order in range(degree + 1):
        ours = Block(derivative_band(x, knots, degree, order)).dense()
        np.testing.assert_allclose(ours, splines(x, order), atol=1e-12)
    beyond = Block(bspline_band(x[-1:] + 3, knots, degree)).dense()
    np.testing.assert_allclose(beyond, splines(x[-1:]) + 3 * splines(x[-1:], 1), atol=1e-12)


@pytest.mark.parametrize("kind", ["even", "skewed", "tied", "clustered", "outlier"])
@pytest.mark.parametrize("basis", ["tp", "cr"])
def test_k_320_on_awkward_covariates_gives_the_smoothing_spline(kind, basis):
    """With every point a knot, both bases span the natural splines. Only the units of λ are calibrated."""
    x = np.unique(covariate(kind, 1000))
    x = x[np.linspace(0, len(x) - 1, 320).astype(int)]
    y = np.sin(np.arange(320) / 20)
    term = design(f"y ~ s(x, bs='{basis}', k=320)", {"x": x}).smooths[0]
    interpolant = np.linalg.solve(np.column_stack([np.ones(320), term.block.dense()]), y)[1:]
    bends = CubicSpline(x, y, bc_type="natural")(x, 2)
    integral = (np.diff(x) * (bends[:-1] ** 2 + bends[:-1] * bends[1:] + bends[1:] ** 2)).sum() / 3
    lam = 100 * np.median(np.diff(x)) ** 3
    ours = hat_matrix(term, lam * integral / (term.penalties[:, 0] @ interpolant**2)) @ y
    np.testing.assert_allclose(ours, make_smoothing_spline(x, y, lam=lam)(x), atol=1e-5)


def test_block_lanczos_finds_the_repeated_eigenvalues_of_a_grid():
    points = np.indices((26, 26)).reshape(2, -1).T
    matrix = -np.linalg.norm(points[:, None] - points, axis=2)
    values, vectors = leading(matrix, 30)
    np.testing.assert_allclose(np.abs(values), np.sort(np.abs(np.linalg.eigvalsh(matrix)))[:-31:-1])
    np.testing.assert_allclose(matrix @ vectors / values, vectors, atol=1e-6)


def test_lanczos_goes_on_until_it_converges():
    spectrum = 1 / np.arange(1, 301) ** 0.2
    values, vectors = lanczos(lambda vector: spectrum * vector, 300, 10)
    np.testing.assert_allclose(values, spectrum[:10])
    np.testing.assert_allclose(np.abs(vectors), np.eye(300)[:, :10], atol=1e-4)


def test_the_linear_kernel_s_eigenfunctions_are_the_dense_ones_even_beyond_the_knots():
    knots, x = np.sort(np.random.default_rng(0).lognormal(size=200)), np.linspace(-5, 30, 99)
    found = eigenfunctions(("x",), knots[:, None], PowerKernel(np.ones(1), 1, 1, -0.5), 30, 200)
    values, vectors = np.linalg.eigh(-0.5 * np.abs(knots[:, None] - knots))
    top = np.argsort(-np.abs(values))[:30]
    exact = -0.5 * np.abs(x[:, None] - knots) @ vectors[:, top]
    np.testing.assert_allclose(found.values, values[top])
    np.testing.assert_allclose(
        np.abs(Block(found.rows({"x": x}), found.transform).dense()[:, 1:]), np.abs(exact), atol=1e-5
    )


def test_banded_products_and_norms_equal_the_dense_ones():
    frame = table(40_000)
    rows = SplineRows("skewed", np.linspace(-10, 12, 34) ** 3)
    transform = np.random.default_rng(0).normal(size=(30, 12))
    block = Block(rows(frame), transform)
    dense = block.dense()
    np.testing.assert_allclose(gram(block), dense.T @ dense, rtol=1e-9)
    found = largest_row_sum(rows, transform, ("skewed",), Covariates(frame))
    assert found == pytest.approx(np.abs(dense).sum(axis=1).max(), rel=1e-7)


@pytest.mark.parametrize(
    "population, seed, drawn",
    [
        (10, 1, [9, 4, 7, 1]),
        (100000, 7, [91603, 4572, 51906, 63706]),
        (20000000, 1, [10938497, 17633234, 12201267, 18120554]),
    ],
)
def test_samples_are_rs(population, seed, drawn):
    """``set.seed(seed); sample(population, 4)``."""
    assert (sample(population, 4, seed) + 1).tolist() == drawn


def test_points_are_ordered_as_rs_text():
    """The order of ``mgcv::uniquecombs(points, ordered=TRUE)``."""
    first = [-1, -2, 0.00012, 1 / 3, 1, 1, 1, 1.5, 10, 123456, 1e5, 1e-4, 1e-5]
    points = np.column_stack([first, [1, 1, 1, 1, -3, 10, 2, 1, 1, 1, 1, 1, 1]])
    assert text_order(points[::-1]).tolist() == list(range(12, -1, -1))


@pytest.mark.parametrize("kind", ["even", "skewed", "tied", "clustered", "outlier"])
def test_a_long_column_finds_the_intervals_that_binary_search_does(kind):
    x = covariate(kind, 20_000)
    knots = np.unique(np.concatenate([x[:200], [x.min(), x.max()]]))
    band = bspline_band(x, clamped(knots), 3)
    np.testing.assert_array_equal(band.start, np.searchsorted(knots[1:-1], x, side="right"))


@pytest.mark.parametrize("kind", ["even", "skewed", "tied", "clustered", "outlier"])
def test_fewer_knots_keep_the_eigenfunctions(kind):
    x = np.unique(covariate(kind, 2000))
    kernel, fine = CubicKernel(x), SplineRows("x", clamped(x))
    values, vectors = lanczos(kernel.times, len(x), 80)
    exact = fine, kernel.coefficients(vectors)
    cheap = thinned(*exact, values[-1], np.pi / 6)
    assert len(cheap[1]) < 600
    want, got = (Block(rows({"x": x}), transform).dense() for rows, transform in (exact, cheap))
    errors = np.linalg.norm(got - want, axis=0) / np.linalg.norm(want, axis=0)
    assert errors.max() < 1e-3
    assert errors[:20].max() < 2e-5


@pytest.mark.parametrize("scale", [1e-6, 0.1, 30, 1e7])
def test_the_order_as_text_is_that_of_writing_every_number_out(scale):
    rng = np.random.default_rng(0)
    x = np.unique(np.append(scale * rng.normal(size=3000), [0, 1, -1, 12, 2e5, 1e-4, -3e-5, 0.001, 0.1 * 30]))
    assert [_text(value) for value in x[text_order(x[:, None])]] == sorted(map(_text, x))


@pytest.mark.parametrize(
    "smooth", ["s(u, v, k=40)", "s(u, v, bs='sos', m=-1, k=40)", "s(u, bs='gp', m=c(2, 1), k=20)"]
)
def test_very_many_points_are_held_as_a_band_of_nearly_the_exact_columns(smooth):
    rng = np.random.default_rng(0)
    u, v = rng.uniform(-40, 40, (2, 6))[:, rng.integers(0, 6, 21_000)] + rng.normal(0, 3, (2, 21_000))
    built = design(f"y ~ {smooth}", {"u": u, "v": v})
    block, rows = built.smooths[0].block, np.arange(0, 21_000, 40)
    exact = built.smooth_block(0, {"u": u[rows], "v": v[rows]}).dense()
    assert isinstance(block.rows, Band) and block.rows.width <= 10
    assert np.linalg.norm(block.take(rows).dense() - exact) < 2e-3 * np.linalg.norm(exact)


@pytest.mark.parametrize("reach", [0.5, 40.0, 1e4])
def test_an_exponential_field_on_a_line_has_the_eigenvalues_of_its_dense_matrix(reach):
    x = np.sort(np.random.default_rng(0).choice(900, 300, replace=False)).astype(float)
    values, vectors = _Correlation(np.zeros(1), 1, 2, reach, 1.0).leading(x[:, None], 40)
    matrix = np.exp(-np.abs(x[:, None] - x) / reach)
    assert values == pytest.approx(np.linalg.eigvalsh(matrix)[::-1][:40], rel=1e-7)
    assert matrix @ vectors == pytest.approx(vectors * values, abs=1e-7)
