"""Columns, penalties and fits against the answers that mgcv_bases.R stores."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import orth

from edf_audit.bases.design import Designer
from edf_audit.model.frame import take_rows
from edf_audit.model.spec import SavedBasis
from tests.bases.tables import model, table

CASES = {
    case["formula"]: case for case in json.loads((Path(__file__).parent / "mgcv_bases.json").read_text())
}
DETERMINED = [formula for formula, case in CASES.items() if not case["arbitrary"]]
BEYOND = {"x": np.array([-1.3, 4.4]), "z": np.array([17.0, -6.0]), "month": np.array([13.2, 0.1])}


def with_saved(smooth, stored):
    margins = tuple(
        replace(margin, saved=SavedBasis(k, **saved)) if saved else margin
        for margin, k, saved in zip(smooth.margins, smooth.k, stored["saved"], strict=True)
    )
    return replace(smooth, margins=margins)


@cache
def built(formula):
    case = CASES[formula]
    frame = table(case["n"])
    spec = model(formula, frame, case["knots"], case["select"])
    if case["arbitrary"]:
        spec = replace(spec, smooths=tuple(map(with_saved, spec.smooths, case["smooths"])))
    return case, frame, Designer(spec, frame).design(spec.sizes)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max(initial=0))


@pytest.mark.parametrize("formula", DETERMINED)
def test_columns_and_penalties_are_mgcvs_up_to_sign_within_and_beyond_the_data(formula):
    case, frame, design = built(formula)
    beyond = take_rows(frame, np.arange(2)) | BEYOND
    for index, (term, stored) in enumerate(zip(design.smooths, case["smooths"], strict=True)):
        back = np.eye(term.block.columns) if term.native is None else np.linalg.inv(term.native)
        ours = np.vstack([term.block.dense()[:5], design.smooth_block(index, beyond).dense()]) @ back
        theirs = np.array(stored["X"])
        assert_close(ours * np.where((ours * theirs).sum(axis=0) < 0, -1, 1), theirs)
        for penalty, product in zip(term.penalties.T, stored["XSX"], strict=True):
            assert_close(ours @ (back.T * penalty) @ back @ ours.T, product)


@pytest.mark.parametrize("formula", CASES)
def test_the_same_sp_gives_mgcvs_fit(formula):
    case, frame, design = built(formula)
    terms = (design.parametric, *design.smooths)
    columns = np.hstack([term.block.dense() for term in terms])
    lambdas = iter(0.1 * np.arange(1, 100))
    ridge = np.concatenate([t.penalties @ [next(lambdas) for _ in t.penalties.T] for t in terms])
    stacked = np.vstack([columns, np.diag(np.sqrt(ridge))])
    q = orth(stacked / np.linalg.norm(stacked, axis=0), 1e-10)[: len(columns)]
    assert_close(q[:8] @ (q.T @ frame["y"]), case["fitted"])
    assert (q**2).sum() == pytest.approx(case["edf"], abs=1e-4)


@pytest.mark.parametrize("formula", CASES)
def test_parametric_columns_are_rs(formula):
    case, _, design = built(formula)
    assert list(design.names) == case["names"]
    assert_close(design.parametric.block.dense()[:5], np.reshape(case["parametric"], (5, len(design.names))))


@pytest.mark.parametrize("formula", CASES)
def test_free_directions_are_orthonormal_and_orthogonal_to_the_rest(formula):
    for term in built(formula)[2].smooths:
        if term.native is not None:
            free = ~term.penalties.any(axis=1)
            unit = term.native / np.where(free, 1, np.linalg.norm(term.native, axis=0))
            np.testing.assert_allclose(unit[:, free].T @ unit, np.eye(len(free))[free], atol=1e-9)


@pytest.mark.parametrize("formula", CASES)
def test_new_rows_get_the_columns_that_they_had_in_the_data(formula):
    _, frame, design = built(formula)
    rows = np.array([17, 3, 3, 101])
    blocks = design.blocks(take_rows(frame, rows))
    for term, block in zip((design.parametric, *design.smooths), blocks, strict=True):
        np.testing.assert_allclose(block.dense(), term.block.dense()[rows], atol=1e-8)
