from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.bases import tensor
from edf_audit.bases.design import Designer
from edf_audit.engine.columns import Band
from edf_audit.engine.products import Weights, diagonal_of
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Factor, take_rows
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ParametricSpec
from edf_audit.sources.mgcv.from_formula import load_formula
from tests.bases.tables import design, hat_matrix, model, table

SMOOTHS = [
    "s(x)",
    "s(month, bs='ts')",
    "s(x, xt=list(max.knots=40))",
    "s(x, w, k=12, xt=list(max.knots=40))",
    "s(skewed, bs='cs')",
    "s(month, bs='cc')",
    "s(x, bs='ps', by=w)",
    "s(x, f, bs='fs', k=5)",
    "te(x, z, bs='tp')",
    "s(x) + te(x, z)",
]


def designer(formula, frame):
    return Designer(model(formula, frame), frame)


@pytest.mark.parametrize("smooth", SMOOTHS)
@settings(max_examples=3, derandomize=True, deadline=None)
@given(order=st.permutations(range(80)))
def test_row_order_changes_nothing(smooth, order):
    frame, order = table(80), np.array(order)
    term = design(f"y ~ {smooth}", frame).smooths[-1]
    shuffled = design(f"y ~ {smooth}", take_rows(frame, order)).smooths[-1]
    lambdas = 0.1 ** np.arange(term.penalties.shape[1])
    expected = hat_matrix(term, lambdas)[np.ix_(order, order)]
    np.testing.assert_allclose(hat_matrix(shuffled, lambdas), expected, atol=1e-8)


@pytest.mark.parametrize("basis", ["tp", "ts", "cr", "cs", "cc", "ps", "bs"])
def test_the_units_of_a_covariate_change_nothing(basis):
    frame = table(80)
    moved = {"x": 1e9 + 86400 * frame["x"]}
    first, second = (design(f"y ~ s(x, bs='{basis}')", each).smooths[0] for each in (frame, moved))
    np.testing.assert_allclose(hat_matrix(first), hat_matrix(second), atol=1e-6)


@pytest.mark.parametrize("smooth", ["s(x)", "s(x, bs='cr')", "s(x, bs='cc', by=w)", "s(x, w)"])
def test_reserved_sizes_share_their_rows_and_give_the_same_smooth(smooth):
    frame, sizes = table(700), [(6,), (12,), (24,)]
    shared = designer(f"y ~ {smooth}", frame)
    shared.reserve(0, sizes)
    terms = [shared.design([size]).smooths[0] for size in sizes]
    assert all(term.block.rows is terms[0].block.rows for term in terms)
    for size, term in zip(sizes, terms, strict=True):
        alone = designer(f"y ~ {smooth}", frame).design([size]).smooths[0]
        np.testing.assert_allclose(hat_matrix(term), hat_matrix(alone), atol=1e-7)


def test_a_smooth_keeps_its_term_while_others_grow():
    ladder = designer("y ~ s(x) + s(z) + s(x, w)", table())
    first, second = ladder.design([(10,), (10,), (12,)]), ladder.design([(10,), (20,), (12,)])
    assert [a is b for a, b in zip(first.smooths, second.smooths, strict=True)] == [True, False, True]
    assert first.parametric is second.parametric


def test_levels_of_a_by_factor_may_differ_in_size():
    terms = designer("y ~ s(x, by=f)", table()).design([(5,), (20,), (5,)]).smooths
    assert [term.block.columns for term in terms] == [4, 19, 4]


def test_a_missing_by_counts_as_one():
    frame = table()
    built = design("y ~ s(x, by=z)", frame)
    plain = built.smooth_block(0, {"x": frame["x"]}).dense()
    np.testing.assert_allclose(plain * frame["z"][:, None], built.smooths[0].block.dense(), atol=1e-10)


def test_long_tables_and_many_levels_stay_banded():
    frame = table(30_000) | {"id": Factor(np.arange(30_000) % 3000, tuple(map(str, range(3000))))}
    terms = design("y ~ s(x) + s(z, bs='cr') + s(month) + s(month, row) + s(id, bs='re')", frame).smooths
    assert all(isinstance(term.block.rows, Band) for term in terms)
    assert [term.block.rows.width for term in terms] == [4, 4, 1, 1, 1]
    assert terms[-1].block.transform is None and terms[-1].native is None


def test_ceilings():
    frame = table(3000)
    frame["few"] = np.where(frame["g"].codes == 0, frame["month"] % 4, frame["month"])
    frame["noisy"] = frame["month"] * (1 + 2e-16 * frame["row"])
    formula = (
        "y ~ s(x) + s(z, bs='cr') + te(month, row) + s(few, by=g, k=4) + s(month, f, bs='fs') + s(noisy)"
    )
    ladder = designer(formula, frame)
    expected = [(2000,), (3000,), (12, 12), (4,), (12,), (12,), (12,)]
    assert [ladder.ceiling(index) for index in range(7)] == expected


@pytest.mark.parametrize(
    "basis, knots", [("cc", [0, 1, 4, 13]), ("cr", [0, 1, 4, 13]), ("cp", [0, 1, 4, 9, 13])]
)
def test_a_full_set_of_knots_is_respaced_between_its_ends(basis, knots):
    frame, k = table(), 7 if basis != "cp" else 8
    halved = np.interp(np.arange(2 * len(knots) - 1) / 2, np.arange(len(knots)), knots)
    respaced, given = (
        design(f"y ~ s(month, bs='{basis}', k={k})", frame, knots={"month": each}).smooths[0]
        for each in (knots, halved)
    )
    np.testing.assert_allclose(hat_matrix(respaced), hat_matrix(given), atol=1e-9)


def test_a_full_set_of_pspline_knots_keeps_its_range():
    frame = table()
    respaced, given = (
        design("y ~ s(x, bs='ps', k=9)", frame, knots={"x": each}).smooths[0]
        for each in (np.arange(-3, 7), np.arange(-3, 10) / 2)
    )
    np.testing.assert_allclose(hat_matrix(respaced), hat_matrix(given), atol=1e-9)


def test_ridges_form_one_penalty():
    frame = table()
    parametric = (ParametricSpec(("z",), 0.6), ParametricSpec(("g",), 2.0, all_levels=True))
    built = Designer(replace(model("y ~ s(x)", frame), parametric=parametric), frame).design([(10,)])
    assert built.names == ("(Intercept)", "z", "gA", "gB")
    assert built.parametric.penalties.tolist() == [[0.0], [0.6], [2.0], [2.0]]


@pytest.mark.parametrize(
    "smooth, size, message",
    [
        ("s(month)", (13,), r"s\(month\).*k = 12 or less"),
        ("te(x, month)", (5, 20), r"te\(x,month\).*month.*k = 12 or less"),
        ("s(x, w)", (3,), r"s\(x,w\).*k = 4 or more"),
        ("s(x, bs='ps')", (3,), "k = 4 or more"),
        ("s(flag)", (3,), "needs 3 distinct values of flag, and there are 2"),
        ("s(two, bs='ps')", (10,), "'two' is constant"),
        ("s(f)", (3,), "'f' is categorical"),
        ("s(x, bs='bs', m=c(2,3))", (10,), "derivatives of order 0 to 2"),
    ],
)
def test_an_impossible_basis_is_explained(smooth, size, message):
    with pytest.raises(DataError, match=message):
        designer(f"y ~ {smooth}", table()).design([size])


def test_knots_must_cover_the_data():
    with pytest.raises(DataError, match="knots of 'month' cover 2 to 9"):
        design("y ~ s(month, bs='cp')", table(), knots={"month": (2, 9)})


def test_three_penalties_on_one_spline_are_refused():
    smooth = "s(x, bs='bs', m=c(3,2,1,0))"
    with pytest.raises(UnsupportedError):
        design(f"y ~ {smooth}", table())


def test_a_related_model_lends_only_the_smooths_that_are_the_same():
    rng = np.random.default_rng(0)
    data = dict(zip("xzwy", rng.uniform(size=(4, 80)), strict=True))

    def design(formula, table, like=None, **options):
        loaded = load_formula(formula, ReadOptions(data=table, **options))
        return Designer(loaded.spec, loaded.frame, like).design([(12,)] * 3)

    first = design("y ~ s(x) + s(z) + s(w)", data)
    formula, moved = "y ~ s(z, bs='cr') + s(w) + s(x, k=20)", data | {"w": data["w"] ** 2}
    second = design(formula, moved, first)
    assert [term in first.smooths for term in second.smooths] == [False, False, True]
    assert not set(design(formula, moved, second, select=True).smooths) & set(second.smooths)
    for lent, own in zip(second.smooths, design(formula, moved).smooths, strict=True):
        np.testing.assert_allclose(lent.block.dense(), own.block.dense(), atol=1e-6)


@pytest.mark.parametrize("smooth", ["te(x, z, k=c(20, 16))", "ti(x, z, bs=c('ps', 'tp'), k=c(21, 18))"])
def test_a_large_tensor_is_the_same_with_its_sparse_transform(smooth, monkeypatch):
    frame, weights = table(600), np.linspace(0.5, 2, 600)
    block = design(f"y ~ {smooth}", frame).smooths[0].block
    monkeypatch.setattr(tensor, "LARGE_TRANSFORM", np.inf)
    columns = design(f"y ~ {smooth}", frame).smooths[0].block.dense()
    assert np.count_nonzero(block.transform) < block.transform.size / 40
    assert block.dense() == pytest.approx(columns, abs=1e-9)
    gram = columns.T @ (weights[:, None] * columns)
    assert Weights(weights).cross(block, block) == pytest.approx(gram, rel=1e-8, abs=1e-7)
    assert diagonal_of(block, gram, block) == pytest.approx(((columns @ gram) * columns).sum(axis=1))
