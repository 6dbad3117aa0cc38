import random
import struct
from dataclasses import replace

import numpy as np
import pytest

from edf_audit.fitting.model import Model
from edf_audit.model.errors import DataError, EdfAuditError, FileError
from edf_audit.model.frame import values
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from edf_audit.sources.code import model_code
from edf_audit.sources.containers.compression import read_contents
from edf_audit.sources.containers.r.objects import NULL, RObject
from edf_audit.sources.containers.r.serial import read_r
from edf_audit.sources.mgcv.load import load_mgcv
from tests.formula.samples import ANSWERS, R_FILES, TABLE, load
from tests.sources.r_models import EXPECTED, FORMATS, saved_models

NOT_REFITTED = {"mgcv_no_model_frame.rds"}
OBSTACLES = {
    "partly_fixed": "fx=TRUE",
    "parametric_penalty": "parametric",
    "other_method": "GACV",
    "gamm_alone": "Only the",
}


def check_reproduced(model):
    fit = Model(model.spec, model.frame).fit(sp=model.saved.sp, theta=model.saved.theta)
    tolerance = 0.02 if model.saved.approximate else 1e-3
    np.testing.assert_allclose(fit.linear_predictor, model.saved.linear_predictor, atol=tolerance)
    return fit


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_gives_rs_summary(name):
    models = read(FORMATS / "models" / name, ReadOptions())
    for model, expected in zip(models, EXPECTED[name]["models"], strict=True):
        assert model.name == name + expected["path"]
        assert (model.summary.n, model.summary.method) == (expected["n"], expected["method"])
        for term, want in zip(model.summary.terms, expected["terms"], strict=True):
            stored = (want["label"], np.ravel(want["k"]).tolist())
            assert (term.label, list(term.k)) == (
                ("te(x1,x3)", [7, 4]) if stored[0] == "te(x3,x1)" else stored
            )
            assert (term.columns, term.null_dim) == (want["k_prime"], want["null_space_dim"])
            assert term.edf == pytest.approx(want["edf"], abs=1e-6)
        assert (model.spec is None) == (model.obstacle is not None) == (name in NOT_REFITTED)
        if model.spec:
            check_reproduced(model)


@pytest.mark.parametrize(("name", "answer"), ANSWERS["refittable"].items())
def test_the_specification_is_the_model_that_r_fitted(name, answer):
    model = saved_models()[name]
    assert model.summary.aic == pytest.approx(answer["aic"])
    coefficients = {name: estimate for name, estimate, _ in check_reproduced(model).parametric()}
    assert coefficients == pytest.approx(answer["coefficients"], abs=1e-3)
    afresh = Model(model.spec, model.frame).fit()
    assert afresh.edf == pytest.approx(answer["edf"], abs=0.1 if model.saved.approximate else 0.01)


@pytest.mark.parametrize(("name", "answer"), ANSWERS["blocked"].items())
def test_an_unusual_model_keeps_its_edf_and_is_reproduced_or_refused(name, answer):
    model = saved_models()[name]
    assert [term.edf for term in model.summary.terms] == pytest.approx(answer["edf"])
    if name not in OBSTACLES:
        check_reproduced(model)
        return
    assert model.spec is None
    assert OBSTACLES[name] in model.obstacle
    assert model.next_step is None if name == "gamm_alone" else "doubled <- gam" in model.next_step


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("partly_fixed", "fx = c(TRUE, FALSE)"),
    ],
)
def test_the_doubled_fit_keeps_the_rest_of_the_model(name, code):
    assert code in saved_models()[name].next_step


def test_gamma_that_is_gone_is_found_from_the_fit():
    models = read(R_FILES / "models.RData", ReadOptions())
    gammas = {model.name.split("$")[2]: model.spec.gamma for model in models if model.spec}
    assert (gammas["gamma_gone"], gammas["held_sp"], gammas["cc_ends"]) == (1.5, 1.4, 1)


@pytest.mark.parametrize("name", ["cc_ends", "ps_ends", "cp_ends", "bs_ends"])
def test_end_points_are_recovered_and_default_knots_are_not(name):
    hour, *others = saved_models()[name].spec.smooths
    assert hour.margins[0].knots == ((0, 24),)
    assert not any(smooth.margins[0].knots for smooth in others)


def test_a_saved_model_is_its_formula():
    saved = saved_models()["ordered_by"]
    typed = load("y ~ s(x, k = 6) + s(x, by = ordered(g), k = 5) + g - 1", select=True)
    as_typed = [replace(s, margins=(replace(s.margins[0], saved=None),)) for s in saved.spec.smooths]
    assert replace(saved.spec, smooths=tuple(as_typed)) == typed.spec


@pytest.mark.parametrize("file", ["gaps.rds", "stripped.rds"])
def test_the_table_is_matched_to_the_rows_that_r_used(file):
    (model,) = read(R_FILES / file, ReadOptions(data=R_FILES / "table.csv", time="T", group="G"))
    used = TABLE[(TABLE.x > 0.2) & TABLE.gappy.notna()]
    np.testing.assert_array_equal(model.frame["T"], used.t)
    np.testing.assert_array_equal(values(model.frame["G"]), used.g.map("abc".index))
    check_reproduced(model)


@pytest.mark.parametrize(
    ("file", "options", "words"),
    [
        ("stripped.rds", {"data": TABLE[:100]}, "complete rows"),
        ("stripped.rds", {"data": TABLE.drop(columns="w")}, "no column 'w'"),
        ("stripped.rds", {"data": TABLE.assign(g="new")}, "new levels"),
        ("gaps.rds", {"time": "t"}, "--data"),
        ("gaps.rds", {"time": "t", "data": TABLE[::-1]}, "not the 125 rows that the model was fitted to"),
    ],
)
def test_the_wrong_table_is_refused(file, options, words):
    with pytest.raises(DataError, match=words):
        read(R_FILES / file, ReadOptions(**options))


def test_unreadable_models_cost_the_others_only_a_note():
    (model,) = read(R_FILES / "mixed.rds", ReadOptions())
    assert model.name == "mixed.rds[[1]][[1]]$fit"
    assert "$broken was left out" in model.notes[0]
    assert "without smooth terms" in model.notes[1]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (FORMATS / "models" / "wrong_lm.rds", "class lm"),
        (FORMATS / "models" / "wrong_truncated.rds", "cut short"),
        (R_FILES / "unfitted.rds", "never fitted"),
        (R_FILES / "values_xdr3.rds", "class list"),
    ],
)
def test_a_file_without_a_gam_says_what_it_holds(path, words):
    with pytest.raises(FileError, match=f"{path.name}: .*{words}"):
        read(path, ReadOptions())


def mutated(data, rng):
    """Most bytes are numbers that nothing depends on, so changes go near the names and flags."""
    data = bytearray(data)
    for _ in range(rng.choice([1, 2, 4, 8])):
        at = max(data.find(b"\0\0", rng.randrange(len(data))), 0) + rng.randrange(12)
        patch = rng.choice(
            [
                bytes([rng.randrange(256)]),
                bytes([rng.choice([0, 1, 2, 10, 13, 14, 16, 19, 254, 255])]),
                struct.pack(">i", rng.choice([-(2**31), -1, 0, 1, 2, 2**31 - 1])),
                struct.pack(">d", rng.choice([np.nan, np.inf, -1, 0, 0.5, 1e300])),
            ]
        )
        data[at : at + len(patch)] = patch
    return bytes(data)


@pytest.mark.filterwarnings("error")
def test_mutated_files_raise_only_our_error(seed=0, count=1000):
    rng = random.Random(seed)
    paths = [*(FORMATS / "models" / name for name in EXPECTED), *sorted(R_FILES.glob("*.rds"))]
    files = [read_contents(path, lambda head: True)[0] for path in paths]
    refused = 0
    for _ in range(count):
        try:
            for model in load_mgcv(mutated(rng.choice(files), rng), "", ReadOptions()):
                assert model.obstacle or model_code(model, model.spec)
        except EdfAuditError:
            refused += 1
    assert 0 < refused < count


def inner_objects(value, depth=4):
    """Each list and each table of attributes in a model, with a key of it."""
    holders = [(value.attributes, list(value.attributes))] if value.attributes else []
    if value.kind == "list":
        holders.append((value.content, range(len(value.content))))
    for holder, keys in holders:
        for key in keys:
            yield holder, key
            if depth:
                yield from inner_objects(holder[key], depth - 1)


@pytest.mark.filterwarnings("error")
def test_fields_of_the_wrong_kind_raise_only_our_error(monkeypatch, seed=0, count=1500):
    """People edit their models, and a file with well-formed bytes gets further than a mutated one."""
    rng = random.Random(seed)
    workspace = read_r(read_contents(R_FILES / "models.RData", lambda head: True)[0])
    models = [
        (model, list(inner_objects(model))) for group in workspace.elements() for model in group.elements()
    ]
    odd = [NULL, *(RObject("double", np.array(x)) for x in ([], [-1], [0.5], [1e300], [np.nan] * 150))]
    refused = 0
    for _ in range(count):
        model, places = rng.choice(models)
        changed = [(holder, key, holder[key]) for holder, key in rng.sample(places, 4)]
        for holder, key, _ in changed:
            other, other_key = rng.choice(places)
            holder[key] = (
                rng.choice(odd) if rng.random() < 0.5 or other[other_key].elements() else other[other_key]
            )
        monkeypatch.setattr("edf_audit.sources.mgcv.load.read_r", lambda *_, model=model: model)
        try:
            load_mgcv(b"", "", ReadOptions())
        except EdfAuditError:
            refused += 1
        for holder, key, original in changed:
            holder[key] = original
    assert 0 < refused < count
