import inspect
import json
from pathlib import Path

import pandas as pd
import pytest
from pygam import LinearGAM, s

import edf_audit
from edf_audit import EdfAuditError
from edf_audit.cli.commands import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
DATA = pd.read_csv(EXAMPLES / "data.csv")


def test_a_live_pygam_model():
    X, y = DATA[["x", "z"]].to_numpy(), DATA["y"].to_numpy()
    gam = LinearGAM(s(0, n_splines=10) + s(1, n_splines=10)).fit(X, y)
    assert edf_audit.audit(gam, X, y).terms["verdict"][0] == "too_small"
    assert not edf_audit.audit(gam).to_dict()["models"][0]["refitted"]


def test_a_formula_in_either_position():
    first = edf_audit.audit("count ~ s(z)", data=DATA, family="poisson", max_k=40)
    second = edf_audit.audit(DATA, formula="count ~ s(z)", family="poisson", max_k=40)
    assert first.to_dict() == second.to_dict() == json.loads(json.dumps(first.to_dict()))
    assert not first.needs_action
    assert max(rung["k"] for rung in first.to_dict()["models"][0]["terms"][0]["ladder"]) <= 40


def test_one_of_several_repaired_models_is_picked_by_name_or_position():
    result = edf_audit.audit(["y ~ s(x, k=4)", "y ~ s(z)"], DATA, max_k=20)
    by_name, by_position = (result.repaired(which).predict(DATA) for which in ("y ~ s(z)", 1))
    assert list(by_name) == list(by_position) != list(result.repaired(0).predict(DATA))
    with pytest.raises(EdfAuditError, match="exactly one of these models"):
        result.repaired()


def test_one_bad_source_among_several_warns():
    with pytest.warns(UserWarning, match="missing.rds"):
        result = edf_audit.audit([EXAMPLES / "missing.rds", EXAMPLES / "fit.rds"], refit=False)
    assert (len(result.models), len(result.failures)) == (1, 1)
    with pytest.raises(EdfAuditError, match="missing.rds"):
        edf_audit.audit([EXAMPLES / "missing.rds"] * 2)


def test_a_report_cannot_replace_the_table_after_a_change_of_folder(tmp_path, monkeypatch):
    DATA.to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.chdir(tmp_path)
    result = edf_audit.audit("y ~ s(x)", data="data.csv", refit=False)
    monkeypatch.chdir(EXAMPLES)
    with pytest.raises(EdfAuditError, match="it is an input"):
        result.report(tmp_path / "data.csv")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"space": "x"}, "two columns"),
        ({"space": ["x", "x"]}, "two columns"),
        ({"space": ["x", "north"]}, "no column 'north'"),
        ({"max_k": 2.5}, "max_k must be a whole number"),
        ({"cv": True}, "cv must be a whole number"),
        ({"threshold": 80}, "between 0 and 1"),
        ({"tolerance": float("nan")}, "positive number"),
        ({"refit": "no"}, "True or False"),
        ({"rho": 1}, "below 1"),
        ({"time": [1, 2]}, "time must be a name"),
        ({"knots": {"x": "01"}}, "finite numbers"),
        ({"cv": 5, "refit": False}, "refitting turned off"),
        ({"X": DATA}, "use only one"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(EdfAuditError, match=message):
        edf_audit.audit("y ~ s(x)", data=DATA, **keywords)


@pytest.mark.parametrize("name", ["audit", "compare", "reported"])
def test_each_option_is_a_keyword_that_help_shows(name):
    options = {option.name for option in commands.commands[name].params}
    keywords = set(inspect.signature(getattr(edf_audit, name)).parameters)
    assert options - keywords <= {"file", "files", "formulas", "as_json", "report"}
    assert keywords - options <= {"source", "sources", "X", "y", "formula", "progress"}


def test_the_library_speaks_of_keywords():
    with pytest.raises(EdfAuditError, match="family= does not apply"):
        edf_audit.audit(EXAMPLES / "fit.rds", family="poisson")
    with pytest.raises(EdfAuditError, match=r'k=20 or k=\{"s\(x\)": 20\}'):
        edf_audit.reported("term,edf\ns(x),8.7\n")
    with pytest.raises(EdfAuditError, match=r"They do with columns=\['x', 'z'\]"):
        edf_audit.audit(EXAMPLES / "model.pkl", EXAMPLES / "train.csv", "y", columns=["z", "x"])
    numbered = DATA.assign(site=DATA.index % 5)
    [model] = edf_audit.audit('y ~ s(x) + s(site, bs="re")', numbered, refit=False).to_dict()["models"]
    assert "with factors= or factor()" in " ".join(model["notes"])


def test_reported():
    terms = edf_audit.reported("term,k,edf\na,10,8.7\nb,10,2.3\n").terms
    assert terms["ratio"].tolist() == pytest.approx([7.7 / 8, 1.3 / 8])
    assert terms["verdict"].tolist() == ["flagged", "not_flagged"]
    assert terms["heuristic_k"].tolist() == [23, 10]


def test_every_public_name_exists():
    assert all(getattr(edf_audit, name) for name in edf_audit.__all__)
    assert not hasattr(edf_audit, "nothing")
