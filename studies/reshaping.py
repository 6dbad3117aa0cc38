"""The steps of a recipe that change a table's rows. Each does what the analysis's source describes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial import KDTree


def complete_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna()


def survey_squares(tetrads: pd.DataFrame) -> pd.DataFrame:
    """Presences and absences in each 10 km square that was surveyed, at its centre in km."""
    squares = tetrads.assign(absent=1 - tetrads.crestlark, e=tetrads.x / 1000, n=tetrads.y / 1000)
    sums = {"crestlark": "sum", "absent": "sum", "e": "mean", "n": "mean"}
    squares = squares.groupby("QUADRICULA", observed=True).agg(sums)
    return squares[squares.crestlark + squares.absent > 0]


def population_changes(counts: pd.DataFrame) -> pd.DataFrame:
    return counts.assign(dn=counts["pop"].diff(), **{"n.lag": counts["pop"].shift(6)})


def handedness_by_year(players: pd.DataFrame) -> pd.DataFrame:
    """A year with no player of one kind is missing, as in the source."""
    return players.groupby(["year", "left"]).size().unstack().reset_index()


def season_and_hour(readings: pd.DataFrame) -> pd.DataFrame:
    times = pd.to_datetime(readings.DATE + " " + readings.TIME, format="%m/%d/%y %H:%M")
    return readings.assign(DoY=times.dt.dayofyear, ToD=times.dt.hour + times.dt.minute / 60)


def nearest_source(plots: pd.DataFrame, sources: pd.DataFrame) -> pd.DataFrame:
    return plots.assign(min_dist=KDTree(sources[["X", "Y"]]).query(plots[["X", "Y"]])[0])


def with_weather(lesions: pd.DataFrame, weather: pd.DataFrame) -> pd.DataFrame:
    keys = {"site": str, "rep": str}
    return lesions.astype(keys).merge(weather.astype(keys), "left", list(keys))


def veteran_intervals(patients: pd.DataFrame) -> pd.DataFrame:
    return _intervals(patients[patients.time < 400], "time", "status")


def mgus_intervals(patients: pd.DataFrame) -> pd.DataFrame:
    return _intervals(patients, "futime", "death")


def _intervals(patients: pd.DataFrame, time: str, status: str) -> pd.DataFrame:
    """Follow-up split at every event time, for a piecewise exponential model (Friedman 1982)."""
    ends = np.unique(patients[time][patients[status] == 1])
    rows = patients.merge(pd.DataFrame({"tstart": np.r_[0, ends[:-1]], "tend": ends}), "cross")
    rows = rows[rows.tstart < rows[time]]
    at_risk = np.minimum(rows[time], rows.tend) - rows.tstart
    event = rows[status] * (rows[time] <= rows.tend)
    return rows.assign(event=event, log_exposure=np.log(at_risk)).drop(columns=[time, status, "tstart"])


STEPS: dict[str, Callable[..., pd.DataFrame]] = {
    step.__name__: step
    for step in (
        complete_rows,
        survey_squares,
        population_changes,
        handedness_by_year,
        season_and_hour,
        nearest_source,
        with_weather,
        veteran_intervals,
        mgus_intervals,
    )
}
