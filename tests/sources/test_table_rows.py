import numpy as np

from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from edf_audit.sources.table_rows import MAX_OTHER_COLUMNS
from tests.formula.samples import R_FILES, TABLE, load


def test_other_columns_are_the_unused_and_complete_ones():
    model = load("log(count + 1) ~ s(X)", TABLE[["count", "x", "w", "site", "gappy", "z"]], weights="W")
    assert list(model.other_columns) == ["site", "z"]


def test_other_columns_are_on_the_rows_that_were_kept():
    model = load("y ~ s(gappy)")
    np.testing.assert_array_equal(model.other_columns["t"], TABLE.t[TABLE.gappy.notna()])


def test_a_wide_table_is_looked_at_only_so_far():
    wide = {**TABLE[["y", "x"]], **{f"v{j}": TABLE.z for j in range(3 * MAX_OTHER_COLUMNS)}}
    assert len(load("y ~ s(x)", wide).other_columns) == MAX_OTHER_COLUMNS


def test_a_saved_model_finds_its_rows_in_the_table():
    """Column t numbers the rows, as R's row names do."""
    options = ReadOptions(data=R_FILES / "table.csv", space=("hour", "amount"))
    (model,) = read(R_FILES / "gaps.rds", options)
    assert len(model.row_names) == 125
    np.testing.assert_array_equal(model.other_columns["t"], model.row_names.astype(int))
    np.testing.assert_array_equal(model.frame["amount"], TABLE.amount[model.row_names.astype(int) - 1])


def test_a_table_that_is_not_the_models_is_left_out_with_a_note():
    (model,) = read(R_FILES / "gaps.rds", ReadOptions(data=TABLE.assign(gappy=TABLE.hour, y=TABLE.w)))
    assert model.spec is not None and not model.other_columns
    assert "other columns were not looked at" in model.notes[0]
