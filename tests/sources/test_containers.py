"""The ways in which a model is saved, and files that try to run code or to exhaust the machine."""

import bz2
import collections
import gzip
import io
import lzma
import os
import pickle
import struct
import tracemalloc
import types
import zipfile
import zlib

import cloudpickle
import dill
import joblib
import lz4.frame
import numpy as np
import pandas as pd
import pytest
import zstandard
from pygam import LinearGAM, l, s

from edf_audit.model.errors import FileError
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from edf_audit.sources.containers import compression, limits
from tests.sources.python_fixtures import edf_of, features, load

MB = 2**20
COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE, preset=0),
    "zlib": zlib.compress,
    "zstd": zstandard.compress,
    "lz4": lz4.frame.compress,
}


def joblib_bytes(value, **keywords):
    stream = io.BytesIO()
    joblib.dump(value, stream, **keywords)
    return stream.getvalue()


WRITERS = {
    **{f"protocol {p}": lambda value, p=p: pickle.dumps(value, p) for p in range(6)},
    **{
        f"joblib {c}": lambda value, c=c: joblib_bytes(value, compress=c)
        for c in (0, 3, "lz4", "lzma", "bz2")
    },
    **{name: lambda value, how=how: how(pickle.dumps(value)) for name, how in COMPRESSORS.items()},
    "twice compressed": lambda value: gzip.compress(joblib_bytes(value, compress=3)),
    "cloudpickle": cloudpickle.dumps,
    "dill": dill.dumps,
}


@pytest.fixture(scope="module")
def gam():
    X, signal, rng = features()
    return LinearGAM(s(0, n_splines=8) + s(1, n_splines=9) + l(2)).fit(X, signal + rng.normal(size=len(X)))


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "model.bin").write_bytes(data)
        return tmp_path / "model.bin"

    return save


@pytest.mark.parametrize("writer", WRITERS)
def test_a_model_among_other_things_is_the_live_model(writer, gam, saved):
    clutter = [
        pd.DataFrame({"a": ["x", None], "b": pd.Categorical([1, 2]), "c": pd.to_datetime(["2020", "2021"])}),
        np.zeros(3, [("a", "f8"), ("b", "U3")]),
        np.zeros(2, [("a", "O")]),
        np.array(["text", "more"]),
        np.arange(3).astype("M8[s]"),
        np.ones((0, 4)),
        np.asfortranarray(np.ones((2, 3), complex)),
        {frozenset({1}), (1, (2,))},
        {(1, 2): 10**40, 0.5: bytearray(b"x"), None: range(3)},
    ]
    model = load(saved(WRITERS[writer]({"clutter": clutter, "best": types.SimpleNamespace(gam=gam)})))
    assert model.name == "model.bin:['best'].gam"
    assert model.summary == load(gam).summary


def test_models_are_found_wherever_they_are_kept(gam, saved):
    copies = [pickle.loads(pickle.dumps(gam)) for _ in range(4)]
    cycle = [copies[0], copies[0]]
    cycle.append(cycle)
    held = {"cycle": cycle, (1, 2): copies[1], "ordered": collections.OrderedDict(a=copies[2])}
    models = read(saved(pickle.dumps(held) + pickle.dumps(copies[3])), ReadOptions())
    paths = [model.name.partition(":")[2] for model in models]
    assert paths == ["[0]['cycle'][0]", "[0].values()[1]", "[0]['ordered']['a']", "[1]"]


def test_one_bad_model_does_not_cost_the_others(gam, saved):
    X, signal, rng = features()
    y = signal + rng.normal(size=len(X))
    other = LinearGAM(s(0)).fit(X, y + X[:, 0] ** 2)
    coded = LinearGAM(s(0)).fit(X, y)
    coded.terms[0].penalties = [len]
    first, second = read(saved(pickle.dumps([gam, coded, other])), ReadOptions(data=X, response=y))
    assert first.spec and "model.bin:[1] was not audited" in first.notes[-1]
    assert second.spec is None and "do not reproduce" in second.obstacle and edf_of(second)[0] > 1


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("writer", WRITERS)
def test_no_code_runs(writer, gam, saved, tmp_path):
    trap = Trap(tmp_path / "marker")
    nested = np.array([trap, pickle.dumps(trap)], dtype=object)  # joblib writes this as a second pickle
    assert load(saved(WRITERS[writer]([trap, nested, {trap: gam}]))).source == "pygam"
    assert not (tmp_path / "marker").exists()


def test_no_module_is_imported(saved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    for data in (b"cplanted\nx\n.", b"(iplanted\nx\n.", b"(cplanted\nx\no."):
        with pytest.raises(FileError, match="no pyGAM"):
            load(saved(data))
    assert not (tmp_path / "planted.py.ran").exists()


def doubling(levels):
    """A tuple of 2 ** levels leaves, each level being two references to the one below."""
    return b")" + b"2\x86" * levels


HOSTILE = {
    "huge memo index": (b"\x80\x04]r\xff\xff\xff\x7f.", "no pyGAM"),
    "huge byte count": (b"\x80\x05\x96" + struct.pack("<Q", 2**40) + b"abc", "cut short"),
    "huge frame": (b"\x80\x04\x95" + struct.pack("<Q", 2**40) + b"].", "no pyGAM"),
    "shared references": (b"\x80\x04" + doubling(90) + b".", "no pyGAM"),
    "shared references as a key": (b"\x80\x04}" + doubling(90) + b"Ns.", "no pyGAM"),
    "shared references in a set": (b"\x80\x04\x8f(" + doubling(90) + b"\x90.", "no pyGAM"),
    "deep tuples": (b"\x80\x04)" + b"\x85" * 50_000 + b".", "200 levels of nesting"),
    "deep marks": (b"\x80\x04" + b"(" * 50_000, "200 levels of nesting"),
    "many objects": (b"\x80\x04" + b"]0" * 400_000, "objects for a file of its size"),
    "layers": (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"\x80\x04].")))), "layers"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_a_small_file_costs_little(case, saved):
    data, message = HOSTILE[case]
    with pytest.raises(FileError, match=message):
        load(saved(data))


def test_instructions_are_limited_by_the_size_on_disk(saved):
    with pytest.raises(FileError, match="pickle instructions"):
        load(saved(gzip.compress(b"\x80\x04" + b"N0" * 5_000_000)))


def test_a_shape_is_not_believed(saved):
    data = joblib_bytes(np.zeros(77), protocol=2).replace(b"KM\x85", b"\x8a\x05\x00\x00\x00\x00\x7f\x85")
    with pytest.raises(FileError, match="cut short"):
        load(saved(data))


@pytest.mark.parametrize(("n_splines", "message"), [(10**12, "10,000 coefficients"), (9000, "do not match")])
def test_n_splines_is_not_believed(gam, saved, n_splines, message):
    changed = pickle.loads(pickle.dumps(gam))
    changed.terms[0].n_splines = n_splines
    with pytest.raises(FileError, match=message):
        load(saved(pickle.dumps(changed)))


def test_a_field_of_shared_references_is_not_expanded(gam, saved):
    nested = [1.0]
    for _ in range(60):
        nested = [nested, nested]
    changed = pickle.loads(pickle.dumps(gam))
    vars(changed)["coef_"] = nested
    with pytest.raises(FileError, match="damaged"):
        load(saved(pickle.dumps(changed)))


def peak_while(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_bomb_is_refused_from_its_beginning(saved):
    start = gzip.compress(b"\x80\x04\x8e" + struct.pack("<Q", 2**33))
    path = saved(start + gzip.compress(bytes(16 * MB)) * 512)

    def refuse():
        with pytest.raises(FileError, match="bytes after decompression"):
            load(path)

    assert peak_while(refuse) < 150 * MB


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_bomb_is_told_from_a_model_that_compresses_well(name, gam, saved, monkeypatch):
    """The same rules at a smaller scale. Noise in front hides the bomb's rate of expansion at first."""
    monkeypatch.setattr(compression, "_SAMPLE", MB)
    monkeypatch.setattr(compression, "_HELD_ON_TRUST", MB)
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED_BYTES", 8 * MB)
    noise = np.random.default_rng(0).bytes(20_000)
    assert load(saved(COMPRESSORS[name](pickle.dumps([noise, gam, bytes(3 * MB)])))).source == "pygam"
    with pytest.raises(FileError, match="bytes after decompression"):
        load(saved(COMPRESSORS[name](pickle.dumps([noise, gam, bytes(20 * MB)]))))


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_cut_download(name, gam, saved):
    data = COMPRESSORS[name](pickle.dumps(gam))
    with pytest.raises(FileError, match="cut short"):
        load(saved(data[: len(data) // 2]))


def zipped():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("model.pkl", b"")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"count,x\n1,2\n3,4\n", "a table.*--formula"),
        (b"x^2;y\n1;2\n3;4\n", "a table.*--formula"),
        (gzip.compress(b"x\ty\n1\t2\n"), "a table.*--formula"),
        (pd.DataFrame({"x": [1]}).to_parquet(), "Parquet table.*--formula"),
        (zipped(), "zip archive"),
        (b"choose k with care\nand check it\nagain\n", "text, not a saved model"),
        (gzip.compress(bytes(8 * MB)), "binary data"),
        (pickle.dumps(np.ones(3)), "an array.*--formula"),
    ],
    ids=range(8),
)
def test_a_mislabelled_file_is_named_for_what_it_is(data, message, saved):
    with pytest.raises(FileError, match=message):
        load(saved(data))


def test_things_that_are_not_files(tmp_path):
    with pytest.raises(FileError, match="folder"):
        load(tmp_path)
    with pytest.raises(FileError, match="type 'int'"):
        load(3)
