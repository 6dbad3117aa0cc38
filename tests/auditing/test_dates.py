"""A series whose time the table holds as a date, or as year, month, day and hour."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit
from benchmarks.repairs.data import simulate
from edf_audit.formula.derived import elapsed
from tests.auditing.audits import audited, found, verdicts


def logged(seed, step, parts, sites=1, kept=1.0):
    """A covariate and errors that both drift, in shuffled rows whose columns' names say nothing."""
    rng = np.random.default_rng(seed)
    when = pd.date_range("2018-11-20", periods=900 // sites, freq=step)
    table = pd.DataFrame({name: np.tile(getattr(when, part), sites) for name, part in parts.items()})
    x, errors = (lfilter([0.44], [1, -0.9], rng.normal(size=(sites, len(when)))).ravel() for _ in "xe")
    table = table.assign(x=x, y=np.sin(x) + errors, grade=rng.integers(1, 6, len(x)))
    table = table.assign(site=np.repeat([f"s{n}" for n in range(sites)], len(when)))
    return table.sample(frac=kept, random_state=seed).reset_index(drop=True)


@pytest.mark.parametrize(
    ("step", "parts", "sites"),
    [
        ("D", {"c": "day", "a": "year", "b": "month"}, 1),
        ("6h", {"d": "hour", "c": "day", "b": "month", "a": "year"}, 3),
        ("MS", {"a": "year", "b": "month"}, 3),
    ],
)
def test_errors_along_a_date_in_parts_are_found_and_mended(step, parts, sites):
    model = audited("y ~ s(x)", logged(0, step, parts, sites))
    assert verdicts(model) != ["too_small"]
    assert found(model, "autocorrelation")["status"] == "found"
    assert f"order({'site, ' * (sites > 1)}{', '.join(sorted(parts))})" in model["recommended"]
    rho = float(model["recommended"].split("rho = ")[1][:4].rstrip(",)"))
    assert rho == pytest.approx(0.9, abs=0.05) and model["repaired"]["remaining"] == []


def test_uneven_dates_become_one_time_for_gamm():
    model = audited("y ~ s(x)", logged(0, "D", {"a": "year", "b": "month", "c": "day"}, kept=0.25))
    assert "elapsed_time = a + b/12 + c/372" in model["recommended"]
    assert "form = ~elapsed_time" in model["recommended"]


def test_the_parts_keep_the_calendars_order_and_nearly_its_distances():
    when = pd.date_range("2019-01-01", "2021-12-31", freq="6h")
    parts = {part: getattr(when, part).to_numpy(float) for part in ("year", "month", "day", "hour")}
    time, years = elapsed(parts, list(parts)), (when - when[0]) / pd.Timedelta(days=365.25)
    assert (np.diff(time) > 0).all() and np.abs(time - time[0] - years).max() < 0.01


def test_a_year_and_a_sector_are_no_date():
    table = logged(0, "YS", {"year": "year"}, sites=36)
    table["sector"] = table.site.str[1:].astype(int) % 12 + 1
    assert "order(site, year)" in audited("y ~ s(x)", table)["recommended"]


@pytest.mark.parametrize(("design", "remedy"), [("uneven dates", "corExp"), ("shared dates", 'bs = "gp"')])
def test_a_date_need_not_be_even_or_have_one_row(design, remedy):
    case = simulate(design, 0)
    model = audited(case.formula, case.table)
    assert "along date" in found(model, "autocorrelation")["evidence"] and remedy in model["recommended"]


def test_uneven_numbers_that_are_no_dates_are_no_time():
    case = simulate("uneven dates", 0)
    days = (pd.to_datetime(case.table.date, dayfirst=True) - pd.Timestamp(0)).dt.days
    assert audited(case.formula, case.table.assign(date=days))["causes"] == []


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("%d/%m/%Y", "%d %m %Y"),
        ("%m-%d-%y", "%m %d %y"),
        ("%d.%m.%Y %H:%M", "%d %m %Y %H:%M"),
        ("%b %d, %Y", "%b %d %Y"),
        ("%Y-%m", "%d %Y %m"),
    ],
)
def test_the_code_converts_dates_that_r_would_sort_as_text(written, read):
    when = pd.date_range("2019-12-25", periods=40, freq="757h").strftime(written)
    model = audited("y ~ s(when)", {"when": when, "y": np.random.default_rng(0).normal(size=40)})
    assert f'format = "{read}"' in model["formula"]


def test_a_field_over_the_tables_dates_is_left_out_of_a_prediction_without_them():
    case = simulate("shared dates", 0)
    repaired = edf_audit.audit(case.formula, data=case.table).repaired()
    whole, general = repaired.predict(case.table), repaired.predict(case.table[["x", "dose"]])
    assert np.std(whole - case.table.y) < 0.32 < np.std(general - case.table.y)
    assert np.std(general - case.truth) < 0.12
    with pytest.raises(edf_audit.EdfAuditError, match="dose"):
        repaired.predict(case.table[["x", "date"]])
