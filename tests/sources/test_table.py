import numpy as np
import pandas as pd
import pytest

from edf_audit.model.errors import DataError, FileError
from edf_audit.sources.table.read import read_table

CLEAN = "y,x,g\n1.5,10,None\n-2.25,NA,b c\n3,1200,None\n0.5,7,a\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands spaces": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1 200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("-2.25", '"-2,25"')
    .replace("0.5", '"0,5"'),
    "titles": "Survey of 2024\nExported,today\n\n" + CLEAN,
    "padded titles": "Survey,,\n,,\n" + CLEAN,
    "comment": "# made by hand, in May, on site\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n3", "\n\n,,\n  \n3") + ",,\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in data": CLEAN.replace("\n", ",\n").replace("g,", "g"),
    "spaces and case": CLEAN.replace(",", " , ").replace("y ", " Y").replace(" x", " X"),
    "other missing": CLEAN.replace("NA", "#N/A").replace("-", "−"),
    "write.table": '"y" "x" "g"\n"1" 1.5 10 "None"\n"2" -2.25 NA "b c"\n"3" 3 1200 "None"\n"4" 0.5 7 "a"\n',
    "write.csv": '"","y","x","g"\n"1",1.5,10,None\n"2",-2.25,NA,b c\n"3",3,1200,None\n"4",0.5,7,a\n',
}
FRAME = pd.DataFrame({"y": [1.5, -2.25, 3, 0.5], "x": [10, None, 1200, 7], "g": ["None", "b c", "None", "a"]})


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


def check(table):
    assert [name.lower() for name in table.names] == ["y", "x", "g"]
    np.testing.assert_array_equal(table.numbers("y"), FRAME.y)
    np.testing.assert_array_equal(table.numbers("x"), FRAME.x)
    assert [table.column("g").levels[code] for code in table.column("g").codes] == list(FRAME.g)


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(saved, form):
    check(read_table(saved(SAVED[form])))


def test_other_sources(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1, na_rep="NA")
        book.sheets["data"]["A1"] = "Title"
    FRAME.to_parquet(tmp_path / "misnamed.csv")
    for source in (
        tmp_path / "book.xlsx",
        tmp_path / "misnamed.csv",
        FRAME.convert_dtypes(),
        FRAME.to_dict("list"),
    ):
        check(read_table(source))


def test_a_row_of_na_is_a_row(saved):
    frame, rows = (table := read_table(saved("y,x\n1,2\nNA,NA\n,\n3,4\n"))).frame(["Y", "x"])
    assert (len(table), list(rows), list(frame["Y"])) == (3, [0, 2], [1, 3])


def test_labels_in_another_encoding_stay_different(saved):
    assert len(read_table(saved("x,g\n1,é\n2,è\n", "cp1252")).column("g").levels) == 2


def test_without_a_header_no_row_is_lost(saved):
    assert list(read_table(saved("1.5,2\n3,4\n")).numbers("V1")) == [1.5, 3]
    assert list(read_table(saved("0,1,y\n3,4,5\n6,7,8\n")).numbers("0")) == [3, 6]


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-03", "1970-02-13 12:00:00"],
        ["1970/01/03 00:00", "1970/02/13 12:00"],
        ["1970-01-03T01:00+01:00", "1970-02-13T12:00Z"],
        ["03/01/1970", "13/02/1970 12:00"],
        ["1/3/70", "2/13/70 12:00 PM"],
        ["3 Jan 1970", "13-Feb-1970 12:00"],
        pd.to_datetime(["1970-01-03 00:00", "1970-02-13 12:00"]),
    ],
)
def test_dates_are_days(cells):
    np.testing.assert_allclose(read_table({"day": cells}).numbers("day"), [2, 43.5])


def test_minutes_of_one_day_are_not_ambiguous():
    times = pd.date_range("2000-01-02", periods=500, freq="min").astype(str)
    np.testing.assert_allclose(np.diff(read_table({"t": times}).numbers("t")), 1 / 1440, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y,x\n1,01/02/2024\n2,03/04/2024\n", "'01/02/2024' could have the day or the month first"),
        ("y,x\n1,2024-01-01\n2,2024-01-02\n3,2024-02-30\n", "'2024-02-30' is not a date"),
        ('y,x\n1,"1,234"\n2,"2,500"\n', "'1,234' could have a decimal comma"),
        ("y;x\n1;1,5\n2;2,5\n3;lost\n", "'x' must hold numbers.*'lost'"),
        ("y,x,x\n1,2,3\n4,5,6\n", "2 columns that could be 'x'"),
        ("y,xx\n1,2\n", "Did you mean 'xx'"),
        ("y,x\n", "no rows"),
    ],
)
def test_what_is_unclear_is_named(saved, text, words):
    with pytest.raises(DataError, match=words):
        read_table(saved(text)).numbers("x")


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        ("", "utf-8", "empty"),
        ("\0\1\2\3" * 50, "utf-8", "not text"),
        (CLEAN + "1,2,a,4\n", "utf-8", "line 6"),
        ("PK\3\4 and no more", "utf-8", "as a table"),
    ],
)
def test_unreadable_files(saved, text, encoding, words):
    with pytest.raises(FileError, match=words):
        read_table(saved(text, encoding))


def test_an_exact_name_wins_and_rs_spelling_is_understood():
    table = read_table({"t": [1], "T": [2], "dose (mg)": [3], "2nd": [4]})
    assert [table.find(name) for name in ("t", "T", "dose..mg.", "X2nd")] == list(table.names)
