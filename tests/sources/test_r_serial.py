import struct

import numpy as np
import pytest

from edf_audit.formula.tree import deparse
from edf_audit.model.errors import FileError
from edf_audit.sources.containers.limits import MAX_R_DEPTH
from edf_audit.sources.containers.r.language import as_tree
from edf_audit.sources.containers.r.serial import is_r_data, read_r
from tests.formula.samples import R_FILES

ENCODED = sorted(R_FILES.glob("values_*.rds"))
LIST, CHARACTER, STRING, NIL = 19, 16, 9, 254


def integers(*values):
    return struct.pack(f">{len(values)}i", *values)


def rds(body):
    return b"X\n" + integers(2, 0x40500, 0x20300) + body


@pytest.mark.parametrize("path", ENCODED, ids=lambda path: path.stem)
def test_every_encoding_gives_the_same_values(path):
    values = read_r(path.read_bytes())
    for name, expected in {
        "real": [1.5, np.nan, -np.inf, 1e-300],
        "whole": [2, np.nan],
        "truth": [1, np.nan],
        "sequence": [3, 4, 5, 6, 7],
        "sorted": [1, 2, 3],
        "matrix": [[1, 3, 5], [2, 4, 6]],
    }.items():
        np.testing.assert_allclose(values[name].array(), expected, rtol=1e-15)
    assert values["words"].strings() == ["a b", None, "café", "naïve", 'q"\\\n', ""]
    assert values["deferred"].strings() == ["1", "20"]
    assert deparse(as_tree(values["formula"])) == "y ~ s(x, k = 5) + `a b` - 1"
    assert values["last"].text() == "end"


@pytest.mark.parametrize("path", ENCODED, ids=lambda path: path.stem)
def test_a_cut_file_is_refused(path):
    data = path.read_bytes()
    for size in range(20, len(data), 7):
        with pytest.raises(FileError, match="cut short"):
            read_r(data[:size])


@pytest.mark.parametrize("text", [b"", b"X\n1\n2\n", b"A\n2\n3\n", b"B\n", b"RDX3\n"])
def test_a_table_is_not_taken_for_r_data(text):
    assert not is_r_data(text)


def test_long_string_vectors_are_stepped_over_exactly():
    words = [None if i % 97 == 0 else "\t" * (300 if i == 900 else i % 40) for i in range(5000)]
    body = b"".join(
        integers(STRING, -1) if w is None else integers(STRING, len(w)) + w.encode() for w in words
    )
    strings, after = read_r(rds(integers(LIST, 2, CHARACTER, 5000) + body + integers(13, 1, 42))).elements()
    assert (strings.strings(), after.number()) == (words, 42)


def test_nesting_is_limited():
    assert read_r(rds(integers(LIST, 1) * MAX_R_DEPTH + integers(NIL))).kind == "list"
    with pytest.raises(FileError, match="nesting"):
        read_r(rds(integers(LIST, 1) * (MAX_R_DEPTH + 1) + integers(NIL)))


def test_objects_are_limited_by_the_size_on_disk():
    with pytest.raises(FileError, match="R objects"):
        read_r(rds(integers(LIST, 2_000_000) + integers(NIL) * 2_000_000), file_size=8000)


def test_a_compact_sequence_is_not_expanded_past_the_file():
    data = (R_FILES / "values_xdr3.rds").read_bytes()
    values = read_r(data.replace(struct.pack(">3d", 5, 3, 1), struct.pack(">3d", 2e9, 3, 1)))
    assert values["last"].text() == "end"
    with pytest.raises(FileError, match="longer than the file"):
        values["sequence"].numbers()
