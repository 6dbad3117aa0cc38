"""The study uses the package through its public names and one named module."""

import ast
from pathlib import Path

import edf_audit
from edf_audit.api import internals

ROOT = Path(__file__).parents[2]


def imported():
    """Each module of the package that the study imports, with the name that it takes from it."""
    for path in [*(ROOT / "studies").rglob("*.py"), *(ROOT / "simulations").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((alias.name, "") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((node.module, alias.name) for alias in node.names)


def test_the_study_takes_all_that_is_named_for_it_and_nothing_else():
    used = {(module, name) for module, name in imported() if module.split(".")[0] == "edf_audit"}
    public = {("edf_audit", name) for name in ("", *edf_audit.__all__)}
    assert used - public == {(internals.__name__, name) for name in internals.__all__}
