"""Where the rows lie and how their errors behave, for each fault that can pass for a small k."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve, lfilter

from edf_audit.api.internals import Array
from simulations.scoring.curves import bell, between
from simulations.scoring.responses import RESPONSES
from simulations.scoring.smooths import KINDS, Smooth, standard


@dataclass(frozen=True, eq=False)
class Layout:
    columns: dict[str, Array]  # x, and z and g where the fault decides them
    errors: Array  # with a variance of about one
    design: str = "uneven"
    keywords: dict[str, Any] = field(default_factory=dict)  # what the user passes to the audit
    places: int | None = None  # the number of clusters or times, where rows share them
    terms: tuple[str, ...] = ()  # the model's other terms
    ordered: bool = False  # the order of the rows matters
    bare: bool = False  # the table has only the model's columns
    copies: Array | None = None  # how often each row stands in the table


Maker = Callable[[Generator, int, Smooth], Layout]


@dataclass(frozen=True)
class Fault:
    layout: Maker
    kinds: tuple[str, ...] = KINDS
    responses: tuple[str, ...] = ("gaussian", *RESPONSES)
    latent: bool = True  # the errors are added to a discrete response's linear predictor


def independent(rng: Generator, n: int, smooth: Smooth) -> Layout:
    design = str(rng.choice(["even", "even", "uniform", "skewed"]))
    if design == "even":
        times = n // smooth.levels
        x = np.tile(_even(times), smooth.levels)
        return Layout({"x": x, "g": np.arange(len(x)) // times}, rng.normal(size=len(x)), "even")
    x = rng.uniform(size=n) if design == "uniform" else rng.beta(1.2, 2.5, n)
    return Layout({"x": x}, rng.normal(size=n))


def whole_numbers(rng: Generator, n: int, smooth: Smooth) -> Layout:
    count = rng.integers(25, 70)
    return Layout({"x": rng.integers(count, size=n) / count}, rng.normal(size=n), "even")


def _even(n: int) -> Array:
    return (np.arange(n) + 0.5) / n


def _uneven(rng: Generator, n: int) -> Array:
    return np.sort(rng.beta(rng.uniform(0.7, 1.2), rng.uniform(1, 1.8), n))


def _bursts(rng: Generator, n: int) -> Array:
    count = max(n // int(rng.integers(5, 16)), 25)
    return np.sort(rng.integers(count, size=n) + rng.uniform(0, rng.uniform(0.1, 0.4), n)) / count


def _markov(rng: Generator, times: Array, rho: float) -> Array:
    """Exponential correlation in continuous time, which is rho across the mean gap."""
    errors = rng.normal(size=len(times))
    for row, link in enumerate(rho ** (np.diff(times) * len(times)), 1):
        errors[row] = link * errors[row - 1] + np.sqrt(1 - link**2) * errors[row]
    return errors


def _first_order(rng: Generator, times: Array) -> Array:
    """With added measurement error one time in three."""
    nugget = rng.uniform(0.1, 0.5) * (rng.uniform() < 1 / 3)
    return _mix(rng.normal(size=len(times)), _markov(rng, times, rng.uniform(0.3, 0.9)), nugget)


def _second_order(rng: Generator, times: Array) -> Array:
    second = rng.choice([-1, 1]) * rng.uniform(0.2, 0.5)
    first = rng.uniform(0.3, 0.9) * (1 - second)
    return standard(lfilter([1], [1, -first, -second], rng.normal(size=len(times) + 300))[300:])


def _random_walk(rng: Generator, times: Array) -> Array:
    return _mix(
        rng.normal(size=len(times)), standard(rng.normal(size=len(times)).cumsum()), rng.uniform(0, 0.3)
    )


def _long_memory(rng: Generator, times: Array) -> Array:
    """Fractionally integrated noise (Hosking 1981)."""
    lags = np.arange(1, 3 * len(times))
    weights = np.cumprod(np.r_[1, (lags - 1 + rng.uniform(0.25, 0.45)) / lags])
    return standard(fftconvolve(rng.normal(size=4 * len(times) - 1), weights, "valid"))


def _mix(first: Array, second: Array, share: float) -> Array:
    return np.sqrt(share) * first + np.sqrt(1 - share) * second


def _sometimes(rng: Generator, **hints: str) -> dict[str, Any]:
    """Half of the users say what the table's columns mean."""
    return hints if rng.uniform() < 0.5 else {}


def _series(
    process: Callable[[Generator, Array], Array],
    spacing: Callable[[Generator, int], Array] | None,
    rng: Generator,
    n: int,
    smooth: Smooth,
) -> Layout:
    """x is the time, or for a cyclic smooth the season in a series of up to four years."""
    times = spacing(rng, n) if spacing else _even(n)
    layout = Layout({"x": times}, process(rng, times), "uneven" if spacing else "even")
    if smooth.kind == "cyclic":
        season = np.round(times * rng.integers(1, 5) % 1, 9)
        return replace(layout, columns={"x": season, "t": times}, keywords={"time": "t"})
    return replace(layout, keywords=_sometimes(rng, time="x"))


def _panel(intercepts: bool, rng: Generator, n: int, smooth: Smooth) -> Layout:
    """Each level has its own series. Under a shared smooth, so has each of several units."""
    count = smooth.levels if smooth.levels > 1 else int(rng.integers(3, max(n // 40, 4)))
    length, even, rho = n // count, rng.uniform() < 0.5, rng.uniform(0.4, 0.9)
    times = [_even(length) if even else _uneven(rng, length) for _ in range(count)]
    unit = np.repeat(np.arange(count), length)
    errors = np.concatenate([_markov(rng, own, rho) for own in times])
    if intercepts:
        errors = _mix(rng.normal(size=count)[unit], errors, rng.uniform(0.2, 0.7))
    name = "g" if smooth.levels > 1 else "unit"
    hints = _sometimes(rng, time="x", group=name)
    return Layout({"x": np.concatenate(times), name: unit}, errors, "even" if even else "uneven", hints)


def _shared_times(rng: Generator, n: int, smooth: Smooth) -> Layout:
    count = max(n // int(rng.integers(3, 11)), 50)
    time = np.sort(np.arange(n) % count)
    shared = _markov(rng, _even(count), rng.uniform(0.4, 0.85))[time]
    errors = _mix(shared, rng.normal(size=n), rng.uniform(0.3, 0.8))
    return Layout({"x": _even(count)[time]}, errors, "even", _sometimes(rng, time="x"), count)


def _wrong_rho(rng: Generator, n: int, smooth: Smooth) -> Layout:
    rho = rng.uniform(0.6, 0.9)
    given = {"rho": round(rho * rng.uniform(0.2, 0.65), 2)}
    return Layout({"x": _even(n)}, _markov(rng, _even(n), rho), "even", given, ordered=True)


def _groups(tied: bool, listed: bool, rng: Generator, n: int, smooth: Smooth) -> Layout:
    """The rows of a group have the same covariates, or nearly. The user never names the group."""
    count = max(n // int(rng.integers(4, 16)), 30)
    group = np.sort(rng.integers(count, size=n))
    spread = 0 if tied else between(0.002, 0.015, rng.uniform())
    x, z = np.clip(rng.uniform(0.02, 0.98, (2, count))[:, group] + rng.normal(0, spread, (2, n)), 0, 1)
    columns = {"x": x, "z": z, "g": group % smooth.levels} | ({"unit": group} if listed else {})
    errors = _mix(rng.normal(size=count)[group], rng.normal(size=n), rng.uniform(0.2, 0.8))
    runs = not (tied or listed)
    return Layout(columns, errors, places=count, ordered=runs, bare=runs)


def _field(rng: Generator, points: Array, reach: float, degrees: float) -> Array:
    """A Matérn field of smoothness degrees / 2, as a sum of cosines drawn from its spectrum."""
    frequencies = rng.normal(size=(2, 400)) / (reach * np.sqrt(rng.chisquare(degrees, 400) / degrees))
    return np.sqrt(2 / 400) * np.cos(points @ frequencies + rng.uniform(0, 2 * np.pi, 400)).sum(axis=1)


def _spatial(surface: bool, rng: Generator, n: int, smooth: Smooth) -> Layout:
    """x varies smoothly in space, as depth does. Sites lie on a grid, at random or in patches."""
    side, design = int(np.sqrt(n)), rng.integers(3)
    n = side**2
    points = (
        np.column_stack([np.repeat(_even(side), side), np.tile(_even(side), side)]),
        rng.uniform(size=(n, 2)),
        rng.uniform(size=(40, 2))[rng.integers(40, size=n)] + rng.normal(0, 0.025, (n, 2)),
    )[design]
    x = _field(rng, points, rng.uniform(0.3, 0.8), 5) + rng.normal(0, 0.02, n)
    rough = _field(rng, points, between(0.04, 0.2, rng.uniform()), rng.choice([1, 3]))
    layout = Layout(
        {"x": (x - x.min()) / np.ptp(x), "east": points[:, 0], "north": points[:, 1]},
        _mix(rough, rng.normal(size=n), rng.uniform(0.4, 0.9)),
        "uneven" if design else "even",
    )
    if surface:
        return replace(layout, terms=("s(east, north)",))
    return replace(layout, keywords={"space": ["east", "north"]})


def _sampling_weights(rng: Generator, n: int, smooth: Smooth) -> Layout:
    layout = independent(rng, n, smooth)
    weights = rng.lognormal(0, rng.uniform(0.6, 1.3), len(layout.errors))
    weights *= rng.choice([1, 3000]) / weights.mean()
    return replace(layout, columns=layout.columns | {"w": weights}, keywords={"weights": "w"})


def _unequal_variance(rng: Generator, n: int, smooth: Smooth) -> Layout:
    layout = independent(rng, n, smooth)
    x = layout.columns["x"]
    spread = rng.uniform(3, 10) ** (x, bell(x, 0.5, 0.15), x > 0.7)[rng.integers(3)]
    return replace(layout, errors=layout.errors * spread / np.sqrt(np.mean(spread**2)))


def _outliers(rng: Generator, n: int, smooth: Smooth) -> Layout:
    layout = independent(rng, n, smooth)
    errors = layout.errors.copy()
    rows = rng.choice(len(errors), rng.integers(1, 2 + n // 100), replace=False)
    errors[rows] += rng.choice([-1, 1, 1], len(rows)) * rng.uniform(6, 20, len(rows))
    return replace(layout, errors=errors)


def _repeated_rows(rng: Generator, n: int, smooth: Smooth) -> Layout:
    """As after a careless join."""
    layout = independent(rng, max(n // 2, 50 * smooth.levels), smooth)
    least = rng.integers(1, 4)
    return replace(layout, copies=rng.integers(least, 4, len(layout.errors)))


def _cyclic_ends(rng: Generator, n: int, smooth: Smooth) -> Layout:
    """Without knots, the last month, hour or week is made to equal the first."""
    period = rng.choice([12, 24, 52])
    return Layout({"x": _even(period)[np.arange(n) % period]}, rng.normal(size=n), "even", {"knots": None})


_ONE_SERIES = ("1-D", "1-D", "1-D", "cyclic", "2-D", "tensor")
_CURVES = ("1-D", "1-D", "by", "cyclic")
_GAUSSIAN = ("gaussian",)
FAULTS = {
    "ar1": Fault(partial(_series, _first_order, None), _ONE_SERIES),
    "ar2": Fault(partial(_series, _second_order, None), _ONE_SERIES),
    "uneven-times": Fault(partial(_series, _first_order, _uneven), _ONE_SERIES),
    "bursts": Fault(partial(_series, _first_order, _bursts), _ONE_SERIES),
    "random-walk": Fault(partial(_series, _random_walk, None), _ONE_SERIES),
    "long-memory": Fault(partial(_series, _long_memory, None), _ONE_SERIES),
    "series-by": Fault(partial(_panel, False), ("by",)),
    "series-fs": Fault(partial(_panel, False), ("fs",)),
    "series-shared": Fault(partial(_panel, False), _ONE_SERIES),
    "series-clustered": Fault(partial(_panel, True), _ONE_SERIES),
    "shared-times": Fault(_shared_times, (*_CURVES, "tensor")),
    "wrong-rho": Fault(_wrong_rho, _ONE_SERIES, _GAUSSIAN),
    "clustered": Fault(partial(_groups, True, False), (*_CURVES, "2-D", "tensor")),
    "unnamed-groups": Fault(partial(_groups, False, True)),
    "runs-of-rows": Fault(partial(_groups, False, False), _CURVES),
    "space-in-model": Fault(partial(_spatial, True), _CURVES),
    "space-named": Fault(partial(_spatial, False), _CURVES),
    "sampling-weights": Fault(_sampling_weights, responses=("gaussian", "gaussian", "tweedie"), latent=False),
    "overdispersed": Fault(independent, responses=("count", "binomial")),
    "unequal-variance": Fault(_unequal_variance, responses=_GAUSSIAN),
    "outliers": Fault(_outliers, responses=_GAUSSIAN),
    "repeated-rows": Fault(_repeated_rows, latent=False),
    "cyclic-ends": Fault(_cyclic_ends, ("cyclic",), latent=False),
}
