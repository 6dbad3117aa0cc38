"""Killed workers, Ctrl-C, a full disk and a Python without pyGAM."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edf_audit.api.workers import in_workers
from edf_audit.cli.process import run

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "edf_audit"]


def test_a_killed_worker_loses_only_its_own_task():
    def double(number):
        if number == 1:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return 2 * number

    assert dict(in_workers(double, range(4), 2, lambda number: "lost")) == {0: 0, 1: "lost", 2: 4, 3: 6}


@pytest.mark.parametrize("module", ["click", "numpy"])
@pytest.mark.parametrize("becomes", ["error", "ImportError()"])
def test_ctrl_c_during_an_import(module, becomes):
    script = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == "{module}":
        try:
            signal.raise_signal(signal.SIGINT)
        except BaseException as error:
            raise {becomes}
sys.addaudithook(interrupt)
from edf_audit.cli import main
main(["examples/model.pkl"])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "edf-audit: interrupted\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("argument", ["examples/model.pkl", "--version"])
def test_a_full_disk(argument):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, argument], cwd=ROOT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left on device" in done.stderr and "fault" not in done.stderr


def test_the_demo_runs_without_pygam(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygam", None)
    assert run(["demo"]) == 0
    assert "k is too small for s(year)" in capsys.readouterr().out
