"""Imports run one way, and the quick commands stay light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each layer may import itself and those below it, but not its neighbours on the same line.
LAYERS = [
    "__main__",
    "cli",
    "__init__",
    "api",
    "reports",
    "comparing",
    "repairing",
    "auditing",
    "diagnosing",
    "searching",
    "fitting sources",
    "formula",
    "bases",
    "engine",
    "model version",
]
DEPTH = {name: depth for depth, line in enumerate(LAYERS) for name in line.split()}


def imports():
    """Each module of the package, with the modules of the package that it imports."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "edf_audit").rglob("*.py")
    }
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                full = (f"{node.module}.{alias.name}" for alias in node.names)
                names |= {name if name in paths else node.module for name in full}
        assert not {name.split(".")[0] for name in names} & {"studies", "simulations", "benchmarks", "tests"}
        yield module, names & paths.keys()


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_imports_point_down():
    upward = [
        f"{module} imports {name}"
        for module, names in imports()
        for name in names
        if layer(name) != layer(module) and DEPTH[layer(name)] <= DEPTH[layer(module)]
    ]
    assert upward == []


def test_there_is_no_import_cycle():
    graph = dict(imports())
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


@pytest.mark.parametrize(
    ("file", "unwanted"),
    [("model.pkl", {"scipy", "pandas", "pygam", "matplotlib"}), ("fit.rds", {"pandas", "matplotlib"})],
)
def test_saved_models_are_audited_without_heavy_imports(file, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "edf_audit", str(ROOT / "examples" / file)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and done.returncode in (0, 1)
    assert not imported & unwanted
