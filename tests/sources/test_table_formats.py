"""One table in every format that is read, and R's own answers on level order and rounding."""

import gzip
import io
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.formula.evaluate import evaluate
from edf_audit.formula.parser import parse
from edf_audit.model.errors import DataError, FileError
from edf_audit.sources.table.read import read_table

TABLES = Path(__file__).parent / "tables"
CLEAN = (TABLES / "clean.csv").read_text("utf-8")


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def from_pandas(method, **keywords):
    stream = io.BytesIO()
    frame = pd.read_csv(TABLES / "clean.csv", parse_dates=["day"]).fillna({"season": ""})
    getattr(frame, method)(stream, **keywords)
    return stream.getvalue()


def words(table, name):
    column = table.column(name)
    return [column.levels[code] if code >= 0 else None for code in column.codes]


SAVED = ["clean.csv", "table.xls", "table.dta", "table.sav", "table.rds", "table.RData"]
FORMATS = {
    **{name: (TABLES / name).read_bytes for name in SAVED},
    **{code: lambda code=code: CLEAN.encode(code) for code in ("cp1252", "utf-16", "utf-16-le", "utf-16-be")},
    "Unicode text": lambda: CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": lambda: gzip.compress(CLEAN.encode("cp1252")),
    "zip": lambda: zipped(**{"a/t.csv": CLEAN, "README.txt": "About", "__MACOSX/a/._t.csv": "\0"}),
    "zipped workbook": lambda: zipped(**{"t.xlsx": from_pandas("to_excel", index=False)}),
    "xlsx": lambda: from_pandas("to_excel", index=False),
    "feather": lambda: from_pandas("to_feather"),
    "Stata 10": lambda: from_pandas("to_stata", write_index=False, convert_dates={"day": "td"}),
    "parquet": lambda: from_pandas("to_parquet"),
}


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_table(form):
    table = read_table(FORMATS[form]())
    np.testing.assert_array_equal(table.numbers("y"), [1.5, -2.25, 3, 0.5])
    np.testing.assert_array_equal(table.numbers("n"), [10, np.nan, 1200, 7])
    np.testing.assert_array_equal(table.numbers("day"), [2, 43, np.nan, 19782])
    assert words(table, "season") == ["Été", "hiver", "", "Été"]
    assert table.column("season").levels == ("", "Été", "hiver")
    assert words(table, "dose") == ["low", "high", "low", "high"]
    assert list(table.row_names(np.array([0, 3]))) == [1, 4]


@pytest.mark.parametrize("name", ["table.dta", "table.sav", "table.rds"])
def test_a_saved_factor_keeps_its_order(name):
    assert read_table(TABLES / name).column("dose").levels == ("low", "high")


def test_rs_other_kinds_of_column():
    table = read_table(TABLES / "table.rds")
    y = table.numbers("y")
    np.testing.assert_allclose(table.numbers("scaled"), (y - y.mean()) / y.std(ddof=1))
    np.testing.assert_array_equal(table.numbers("hours"), [0, 0.25, 0.5, 1.5])
    np.testing.assert_array_equal(table.numbers("wet"), [1, 0, np.nan, 1])
    assert not table.has("nested")


def test_a_column_can_be_a_matrix():
    lags = np.arange(1, 13).reshape(3, 4).T
    for source in (TABLES / "table.rds", {"lags": lags}):
        np.testing.assert_array_equal(read_table(source).column("lags"), lags)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (TABLES / "subset.rds", [4, 2, 3]),
        (b'"","x"\n"a",1\n"b",2\n"c",3\n', ["a", "b", "c"]),
        (b'"","x"\n"1",1\n"2",2\n"3",3\n', [1, 2, 3]),
        (b"x,y\n1,2\n,\n3,4\n5,6\n", [1, 2, 3]),
        (pd.DataFrame({"x": [1, 2, 3]}), [0, 1, 2]),
        (pd.DataFrame({"x": [1, 2, 3]}, index=[7, 7, 8]), [1, 2, 3]),
    ],
)
def test_rows_have_the_tables_own_names(source, names):
    assert read_table(source).row_names(np.arange(3)).tolist() == names


WESTERN = bytes(range(0xC0, 0x100)).decode("cp1252") + "ŠŒŽšœžµ€°’abc"


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(WESTERN), st.sampled_from(["cp1252", "utf-8", "utf-16"]))
def test_one_accented_word_in_a_tiny_file(letter, encoding):
    word = f"a{letter}a"
    assert words(read_table(f"y;g\r\n1;{word}\r\n2;b\r\n".encode(encoding)), "g") == [word, "b"]


def test_one_accented_word_at_the_end_of_a_long_file():
    assert words(read_table(("y,g\n" + "1,a\n" * 100_000 + "2,Été\n").encode("cp1252")), "g")[-1] == "Été"


def test_invisible_characters_make_no_new_level():
    table = read_table("y,g\n1,New York\n2,New\u00a0York\n3,New York\u00a0\n4,\u200bNew York\n".encode())
    assert table.column("g").levels == ("New York",)


def test_an_empty_cell_is_a_word_only_among_words():
    table = read_table(b"y,g,x\n1,a,1\n2,,\n3,NA,lost\n4,b,3\n5,b,4\n")
    assert words(table, "g") == ["a", "", None, "b", "b"]
    with pytest.raises(DataError, match="row 3 has 'lost'"):
        table.numbers("x")


def test_levels_are_in_rs_order():
    expected = (TABLES / "levels.txt").read_text("utf-8").splitlines()
    shuffled = random.Random(0).sample(expected, len(expected))
    assert list(read_table({"g": shuffled}).column("g").levels) == expected


def test_rounding_is_rs():
    x, *expected = np.loadtxt(TABLES / "round.txt").T
    for digits, values in enumerate(expected, -2):
        np.testing.assert_array_equal(evaluate(parse(f"round(x, {digits})"), read_table({"x": x})), values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((TABLES / "two.RData").read_bytes(), r"2 data frames \(d, other\)"),
        (zipped(**{"a.csv": CLEAN, "b.csv": CLEAN}), r"2 files \(a.csv, b.csv\)"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        ((TABLES / "table.sav").read_bytes()[:300], "as a table"),
    ],
)
def test_files_that_hold_no_one_table(content, message):
    with pytest.raises(FileError, match=message):
        read_table(content)
