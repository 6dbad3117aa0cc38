"""Studies as ecologists and epidemiologists lay them out, whose errors and dose belong to one level of them.

The model names neither that level nor any time or place. Each is somewhere among the table's columns.
The rows stay in their order, which only the ideal model uses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from edf_audit.model.frame import Array

SPREAD = 0.3  # of the shared errors


@dataclass(frozen=True, eq=False)
class Design:
    columns: dict[str, Any]  # with x where the design decides it
    dose: Array
    errors: Array
    ideal: str = ""  # the terms of someone who knew them
    keywords: dict[str, Any] = field(default_factory=dict)
    own: str = ""  # further terms that the analyst has


def _process(rng: Generator, points: Array, reach: float, copies: int = 1) -> Array:
    """A dose and errors, each with exponential correlation, in so many independent copies."""
    points = points.reshape(len(points), -1)
    root = np.linalg.cholesky(np.exp(-np.linalg.norm(points[:, None] - points, axis=2) / reach))
    return (rng.normal(size=(2, copies, len(points))) @ root.T).reshape(2, -1)


def _named(stem: str, codes: Array) -> list[str]:
    return [f"{stem} {code}" for code in codes]


def _dated(days: Array) -> pd.DatetimeIndex:
    return pd.Timestamp("2019-06-01") + pd.to_timedelta(days, "D")


def _field(names: str, reach: float, k: int) -> str:
    return f' + s({names}, bs="gp", m=c(-2, {reach}, 1), k={k})'


def _nested(rng: Generator) -> Design:
    region, plot = np.repeat(np.arange(20), 20), np.repeat(np.arange(80), 5)
    errors = rng.normal(size=20)[region] + rng.normal(size=80)[plot]
    columns = {"region": _named("region", region), "plot": _named("plot", plot)}
    return Design(columns, rng.normal(size=20)[region], errors, ' + s(region, bs="re") + s(plot, bs="re")')


def _uneven_dates(rng: Generator) -> Design:
    days, reach = np.sort(rng.choice(1200, 300, replace=False)), rng.uniform(8, 25)
    columns, (dose, errors) = {"date": _dated(days).strftime("%d/%m/%Y")}, _process(rng, days, reach)
    return Design(columns, dose, errors, keywords={"correlation": "corExp(form = ~ date)"})


def _date_in_parts(rng: Generator) -> Design:
    dates = _dated(days := np.arange(400))
    columns = {"year": dates.year, "month": dates.month, "day": dates.day}
    dose, errors = _process(rng, days, rng.uniform(2, 6))
    return Design(columns, dose, errors, keywords={"correlation": "corAR1(form = ~ 1)"})


def _shared_dates(rng: Generator) -> Design:
    day, reach = np.repeat(np.arange(100), 4), round(rng.uniform(2, 6), 1)
    dose, errors = _process(rng, np.arange(100), reach)[:, day]
    return Design({"date": _dated(day).strftime("%Y-%m-%d")}, dose, errors, _field("date", reach, 100))


def _series(rng: Generator) -> Design:
    site, time = np.repeat(np.arange(20), 30), np.tile(np.arange(30), 20)
    errors = _process(rng, np.arange(30), rng.uniform(3, 12), 20)[1]
    ideal = ' + s(x, site, bs="fs", m=1, k=15)'
    return Design({"x": time / 30, "site": _named("site", site)}, rng.normal(size=20)[site], errors, ideal)


def _places(rng: Generator) -> Design:
    points, reach = rng.uniform(size=(400, 2)), round(rng.uniform(0.06, 0.15), 2)
    columns, (dose, errors) = {"east": points[:, 0], "north": points[:, 1]}, _process(rng, points, reach)
    return Design(columns, dose, errors, _field("east, north", reach, 130))


def _sites(rng: Generator) -> Design:
    points, reach, site = (
        rng.uniform(size=(100, 2)),
        round(rng.uniform(0.1, 0.2), 2),
        np.repeat(range(100), 4),
    )
    columns = {"east": points[site, 0], "north": points[site, 1], "site": _named("site", site)}
    dose, errors = _process(rng, points, reach)[:, site]
    return Design(columns, dose, errors, _field("east, north", reach, 100), own=' + s(site, bs="re")')


DESIGNS: dict[str, Callable[[Generator], Design]] = {
    "nested": _nested,
    "uneven dates": _uneven_dates,
    "date in parts": _date_in_parts,
    "shared dates": _shared_dates,
    "series of counts": _series,
    "places": _places,
    "sites in a field": _sites,
}
