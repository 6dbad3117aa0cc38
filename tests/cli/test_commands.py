import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edf_audit import __version__
from edf_audit.api import batch
from edf_audit.auditing import refit
from edf_audit.cli.process import run
from edf_audit.model.errors import UnsupportedError

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = [sys.executable, "-m", "edf_audit"]
MODEL_FIELDS = "name source n family method edf_total aic refitted recommended coefficients causes terms"
TERM_FIELDS = """label k columns null_dim edf edf_exact ratio flag k_index k_check_p p_value p_value_limit
    edf_limit delta ladder verdict recommended_k"""


@pytest.fixture
def call(capsys, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.delenv("EDF_AUDIT_TRACEBACK", raising=False)
    return lambda *arguments: (run(list(map(str, arguments))), *capsys.readouterr())


def unsupported(*arguments):
    raise UnsupportedError("It cannot be refitted.")


def test_json_of_a_saved_model(call):
    status, out, err = call("fit.rds", "--json")
    document = json.loads(out)
    [model] = document["models"]
    assert (status, err, document["schema"]) == (1, "", 1)
    assert set(MODEL_FIELDS.split()) <= model.keys()
    assert set(TERM_FIELDS.split()) <= model["terms"][0].keys()
    assert model["terms"][0]["verdict"] == "too_small"
    assert isinstance(model["terms"][0]["recommended_k"], int)


def test_a_tensors_k_is_the_product(call):
    _, out, _ = call("data.csv", "--formula", "y ~ te(x, z, k=c(5, 6))", "--max-k", "120", "--json")
    [term] = json.loads(out)["models"][0]["terms"]
    assert (term["k"], term["k_margins"], term["ladder"][0]["k"]) == (30, [5, 6], 30)
    assert len(term["recommended_k"]) == 2


def test_nothing_to_change_is_status_0(call, tmp_path):
    report = tmp_path / "audit.md"
    status, out, _ = call("--formula", "count ~ s(z)", "--family", "poisson", "data.csv", "--report", report)
    assert status == 0
    assert "k is large enough for s(z)" in out
    assert "k is large enough for s(z)" in report.read_text("utf-8")


def test_without_data_it_prints_the_command_that_would_settle_it(call):
    out = call("model.pkl")[1]
    assert "clears nothing" in " ".join(out.split())
    assert "edf-audit model.pkl --data" in out


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_file_costs_the_others_nothing(call, jobs):
    status, out, err = call("only_z.rds", "missing.rds", "model.pkl", "--json", "--jobs", jobs)
    document = json.loads(out)
    assert status == 2
    assert [model["source"] for model in document["models"]] == ["mgcv", "pygam"]
    assert [error["name"] for error in document["errors"]] == ["missing.rds"]
    assert err.count("\n") == 1


def test_an_option_need_apply_to_only_one_of_several_files(call):
    status, out, _ = call("only_z.rds", "model.pkl", "--data", "train.csv", "--response", "y", "--json")
    assert (status, [model["refitted"] for model in json.loads(out)["models"]]) == (1, [True, True])
    status, _, err = call("only_z.rds", "model.pkl", "--family", "poisson")
    assert status == 2
    assert "--family does not apply" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.pkl"], "missing.pkl"),
        (["--json"], "give a saved model"),
        (["data.csv"], "--formula"),
        (["fit.rds", "--jsno"], "--jsno"),
        (["fit.rds", "--max-k", "1"], "--max-k must be"),
        (["fit.rds", "--threshold", "nan"], "--threshold must be"),
        (["data.csv", "--formula", "s(x)"], "needs a response"),
        (["data.csv", "--formula", "y ~ s(x)", "--knots", "0,1"], "x=0,365"),
        (["--formula", "y ~ s(x)"], "needs one table"),
        (["missing.pkl", "--report", "audit.pdf"], ".html, .md or .csv"),
        (["missing.pkl", "--report", "nowhere/audit.html"], "no folder"),
        (["data.csv", "--formula", "y ~ s(x)", "--report", "./data.csv"], "it is an input"),
        (["compare", "fit.rds"], "at least two"),
        (["reported", "data.csv"], "the columns term, k and edf"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(call, arguments, message):
    status, out, err = call(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_fault_of_ours_is_not_mistaken_for_a_finding(call, monkeypatch):
    monkeypatch.setattr(batch, "audit_model", lambda *arguments: 1 / 0)
    status, _, err = call("model.pkl")
    assert status == 2
    assert "unexpected ZeroDivisionError" in err


def test_version(call):
    assert call("--version") == (0, f"edf-audit {__version__}\n", "")


def test_reported_from_standard_input(call, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"term,k,edf\ns(x),10,8.7\n")))
    status, out, _ = call("reported")
    assert status == 1
    assert ["s(x)", "flagged", "10", "8.70", "0.96", "23"] in [line.split() for line in out.splitlines()]
    assert "Ask the authors" in out


def test_reported_takes_k_from_the_methods_section(call, tmp_path):
    (tmp_path / "table.csv").write_text('term,edf\ns(x),8.7\n"te(a,b)",12\n')
    out = call("reported", tmp_path / "table.csv", "--k", "20", "--k", "te(a,b)=5,8", "--json")[1]
    assert [term["k_margins"] for term in json.loads(out)["models"][0]["terms"]] == [[20], [5, 8]]


def test_a_smooth_that_could_not_be_tested_is_status_3(call, monkeypatch):
    assert call("only_z.rds", "--no-refit")[0] == 0
    monkeypatch.setattr(refit, "audit_with_data", unsupported)
    assert call("only_z.rds")[0] == 3
    assert call("only_z.rds", "missing.rds")[0] == 2
    assert call("only_z.rds", "--threshold", "0")[0] == 1


def test_compare_exits_1_when_the_ranking_changes(call):
    status, out, _ = call("compare", "only_x.rds", "only_z.rds", "--json")
    assert (status, json.loads(out)["ranking_changed"]) == (1, True)


def test_the_demo_shows_a_finding(call):
    status, out, _ = call("demo")
    assert status == 0
    assert "k is too small" in out
    assert max(map(len, out.splitlines())) <= 80


def test_a_file_without_data_needs_no_heavy_import_and_no_unicode():
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(
        [*COMMAND, "model.pkl"], cwd=EXAMPLES, env=environment, capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"scipy", "pandas", "pygam", "matplotlib", "jinja2", "joblib"}
    assert "ratio" in done.stdout


def test_a_closed_pipe_is_no_crash():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "reported", "gam_check.txt"], cwd=EXAMPLES, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_ctrl_c_leaves_no_file(tmp_path):
    screen, terminal = os.openpty()
    arguments = ["fit.rds", "--cv", "400", "--report", tmp_path / "audit.html"]
    with subprocess.Popen(
        [*COMMAND, *arguments],
        cwd=EXAMPLES,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        os.close(terminal)
        shown = b""
        while b"cross-validating" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == 130
    assert not list(tmp_path.iterdir())
