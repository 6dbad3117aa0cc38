"""Damaged copies of the fixtures give a model or our own error. EDF_AUDIT_FUZZ multiplies the run."""

import os
import pickle
import pickletools
import random
import warnings

import pytest

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from edf_audit.sources.containers.compression import read_contents
from tests.sources.python_fixtures import EXPECTED, MODELS, READABLE, data_options

ROUNDS = 12 * int(os.environ.get("EDF_AUDIT_FUZZ", "1"))
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    10**6,
    10**30,
    0.0,
    -2.5,
    1e300,
    1e-300,
    float("nan"),
    "",
    "cp",
    (),
    [],
    {},
]


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        patch = rng.choice([rng.randbytes(1), b"\xff" * 4, b"", data[other : other + rng.randrange(40)]])
        data[at : at + rng.choice([len(patch), len(patch), 1, 20])] = patch
    return data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data


def value_spans(data):
    """Where the plain values are, as far as the pickle can be followed: joblib's raw arrays end that."""
    spans, last = [], None
    try:
        for opcode, _, at in pickletools.genops(data):
            if last is not None:
                spans.append((last, at))
            plain = any(
                kind in opcode.name for kind in ("INT", "FLOAT", "NONE", "TRUE", "FALSE", "GET", "UNI")
            )
            last = at if plain else None
    except ValueError:
        pass
    return spans


def replaced_value(data, spans, rng):
    """A pickle that is still well formed, so that the damage reaches the readers of models."""
    start, end = rng.choice(spans)
    return data[:start] + pickletools.optimize(pickle.dumps(rng.choice(ODD_VALUES), 2))[2:-1] + data[end:]


@pytest.mark.parametrize("name", READABLE)
def test_only_our_own_error_comes_out(name, tmp_path):
    rng = random.Random(name)
    stored, (plain, _) = (MODELS / name).read_bytes(), read_contents(MODELS / name, lambda head: True)
    spans = value_spans(plain)
    more = data_options(EXPECTED[name]["models"][0]) if name.startswith("pygam") else {"group": "grp"}
    refused = 0
    for turn in range(ROUNDS):
        data = (
            replaced_value(plain, spans, rng) if turn % 3 else damaged_bytes(rng.choice([stored, plain]), rng)
        )
        (tmp_path / name).write_bytes(data)
        try:
            with warnings.catch_warnings(action="error"):
                models = read(tmp_path / name, ReadOptions(**more if turn % 4 == 1 else {}))
        except EdfAuditError:
            refused += 1
            continue
        for term in (term for model in models for term in model.summary.terms):
            assert term.edf is None or 0 <= term.edf <= term.columns
    assert refused
