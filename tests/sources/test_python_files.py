"""Every saved pyGAM and statsmodels fixture gives its expected result."""

import shlex
import subprocess
import sys

import numpy as np
import pytest

from edf_audit.model.errors import EdfAuditError, FileError
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from tests.sources.python_fixtures import (
    EXPECTED,
    MODELS,
    READABLE,
    SIM,
    data_options,
    edf_of,
    expected_smooths,
    load,
    refit_at_saved_lambda,
)

NOT_IN_THE_FILE = {"pygam012_constraints.dill", "pygam012_more_coefs_than_rows.pkl.gz"}
NOT_REFITTED = {"pygam012_constraints.dill": "constraints", "pygam012_expectile.joblib.xz": "expectile"}
REFUSALS = {
    "guard_marker.pkl": "no pyGAM or statsmodels GAM",
    "pygam012_callable_penalty.cloudpickle": r"penalty of s\(0\) is a Python function",
    "pygam012_unfitted.pkl": "LinearGAM that is not fitted",
    "sm014_cyclic_failed_save.joblib": r"cut short.*edf_audit\.audit\(results\)",
    "wrong_csv.pkl": "a table.*--formula",
    "wrong_dataframe.pkl": "a DataFrame.*--formula",
    "wrong_empty.pkl": r"empty.*edf_audit\.audit\(results\)",
    "wrong_truncated.pkl": "cut short",
}


@pytest.mark.parametrize("name", READABLE)
def test_the_file_alone(name):
    models = read(MODELS / name, ReadOptions())
    for model, expected in zip(models, EXPECTED[name]["models"], strict=True):
        assert model.name.partition(":")[::2] == (name, expected["path"])
        assert model.summary.n == expected["n"]
        for term, wanted in zip(model.summary.terms, expected_smooths(expected), strict=True):
            assert (term.label, list(term.k)) == (wanted["label"], np.atleast_1d(wanted["k"]).tolist())
            assert (term.columns, term.null_dim) == (wanted["k_prime"], wanted["null_space_dim"])
            assert term.edf_exact == (name not in NOT_IN_THE_FILE)
            assert term.edf == pytest.approx(wanted["edf"], abs=1e-4 if term.edf_exact else 0.8)


@pytest.mark.parametrize("name", READABLE)
def test_with_data_the_edf_is_exact_and_the_engine_gives_the_saved_fit(name):
    first = EXPECTED[name]["models"][0]
    models = read(MODELS / name, ReadOptions(**data_options(first) if name.startswith("pygam") else {}))
    for model, expected in zip(models, EXPECTED[name]["models"], strict=True):
        wanted = [term["edf"] for term in expected_smooths(expected)]
        assert edf_of(model) == pytest.approx(wanted, abs=1e-6)
        assert model.summary.edf_total == pytest.approx(expected["total_edf"], abs=1e-3)
        if name in NOT_REFITTED:
            assert model.spec is None and NOT_REFITTED[name] in model.obstacle
            continue
        fit = refit_at_saved_lambda(model)
        assert fit.edf == pytest.approx(wanted, abs=1e-4)
        if "more_coefs" in name:
            assert model.saved.linear_predictor is None and "fits it wrongly" in " ".join(model.notes)
        else:
            assert fit.linear_predictor == pytest.approx(model.saved.linear_predictor, abs=1e-4)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in READABLE])
def test_a_refusal_says_what_the_file_is(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileError, match=f"{name}: .*{REFUSALS[name]}"):
        load(MODELS / name)
    assert not list(tmp_path.iterdir())


def test_the_next_step_is_quoted_for_the_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-my $(model) ~ it's.pkl"
    (tmp_path / name).write_bytes((MODELS / "pygam012_linear_p5.pkl").read_bytes())
    assert shlex.split(load(name).next_step)[:3] == ["edf-audit", f"./{name}", "--data"]


def test_an_untuned_lambda_is_pointed_out():
    untuned, searched = load(MODELS / "pygam012_linear_p5.pkl"), load(MODELS / "pygam012_gridsearch_auto.pkl")
    assert untuned.summary.tuned is False and "never tuned" in untuned.notes[0]
    assert searched.summary.tuned is None and not searched.notes


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pygam012_linear_p5.pkl", {"family": "poisson"}, "--family does not apply to a pyGAM model"),
        ("pygam012_linear_p5.pkl", {"knots": {"x0": (0, 1)}}, "--knots does not apply"),
        ("pygam012_linear_p5.pkl", {"gamma": 1.4}, "--gamma does not apply"),
        ("pygam012_linear_p5.pkl", {"response": "y"}, "--response needs --data"),
        ("sm015_formula.pkl", {"weights": np.ones(300)}, "--weights does not apply to a statsmodels model"),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(name, options, message):
    with pytest.raises(EdfAuditError, match=message):
        load(MODELS / name, **options)


def test_a_string_is_a_formula_or_a_path():
    assert load("y ~ s(x0)", data=SIM).source == "formula"
    with pytest.raises(EdfAuditError, match="--response does not apply to a formula"):
        load("y ~ s(x0)", data=SIM, response="y")
    for missing in ("~/no such model.pkl", "model.pkl~", "RUNNER~1/model.pkl"):
        with pytest.raises(FileError, match="cannot be read"):
            load(missing)


def test_a_pygam_file_needs_only_numpy():
    script = (
        "import sys; from edf_audit.sources import read; from edf_audit.model.options import ReadOptions\n"
        "read(sys.argv[1], ReadOptions())\n"
        "print(*{'scipy', 'pandas', 'pygam', 'joblib', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, MODELS / "pygam009_pipeline.joblib"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == ""
