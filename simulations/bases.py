"""Verdicts on the further kinds of smooth, against a known truth. Run ``python -m simulations.bases``.

Each kind has one formula, and a true function that is drawn either gentle or fast. Rows, noise, phases and
the response (Gaussian or Poisson) vary. What counts is the harm, not the intention: the true error at the
model's k over that at a large k.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import process_time
from typing import Any, TypeAlias

import click
import numpy as np
import pandas as pd
from numpy.random import Generator

from edf_audit.api.internals import Array, Model, Size
from simulations.verdicts import HARMED, UNHARMED
from studies.models import CLEARED, audited, bind, gravest

_Drawn: TypeAlias = tuple[dict[str, Any], Array]  # covariates, and the true function at them
_SIDE, _LAGS = 10, 20


def _wave(rng: Generator, x: Array, cycles: float) -> Array:
    return np.sin(2 * np.pi * (cycles * x + rng.uniform()))


def _curve(rng: Generator, n: int, pace: float) -> _Drawn:
    x = rng.beta(rng.uniform(1, 1.6), rng.uniform(1, 1.6), n)
    return {"x": x}, _wave(rng, x, 6 * pace)


def _chirp(rng: Generator, n: int, pace: float) -> _Drawn:
    x = rng.uniform(size=n)
    return {"x": x}, _wave(rng, x**2, 9 * pace)


def _two_curves(rng: Generator, n: int, pace: float) -> _Drawn:
    x, z = rng.uniform(size=(2, n))
    return {"x": x, "z": z}, _wave(rng, x, 6 * pace) + _wave(rng, z, 0.8)


def _beside_a_curve(rng: Generator, n: int, pace: float) -> _Drawn:
    table, truth = _curve(rng, n, pace)
    z = rng.uniform(size=n)
    return table | {"z": z}, truth + _wave(rng, z, 0.5)


def _surface(rng: Generator, n: int, pace: float) -> _Drawn:
    x, z = rng.uniform(size=(2, n))
    return {"x": x, "z": z}, 1.4 * _wave(rng, x, 3 * pace) * _wave(rng, z, 2 * pace)


def _globe(rng: Generator, n: int, pace: float) -> _Drawn:
    points = rng.normal(size=(n, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    table = {
        "x": np.degrees(np.arcsin(points[:, 2])),
        "z": np.degrees(np.arctan2(points[:, 1], points[:, 0])),
    }
    return table, 1.4 * _wave(rng, points[:, 0], pace) * _wave(rng, points[:, 2], 0.7 * pace)


def _regions(rng: Generator, n: int, pace: float) -> _Drawn:
    area = rng.permutation(n) % _SIDE**2
    x, z = np.divmod(area, _SIDE)
    return {"area": area}, 1.4 * _wave(rng, x / _SIDE, 2.5 * pace) * _wave(rng, z / _SIDE, 1.5 * pace)


def _levels(rng: Generator, n: int, pace: float) -> _Drawn:
    x, g = rng.uniform(size=n), rng.integers(0, rng.integers(2, 5), n)
    deviations = np.array([_wave(rng, x, 6 * pace) * sign for sign in (1, -1, 1, -1)])
    return {"x": x, "g": np.array(list("abcd"))[g]}, _wave(rng, x, 0.7) + deviations[g, np.arange(n)]


def _lags(rng: Generator, n: int, pace: float) -> _Drawn:
    exposure, lag = rng.normal(size=(_LAGS, n)), np.linspace(0, 1, _LAGS)
    table = {f"e{j}": column for j, column in enumerate(exposure)} | {
        f"t{j}": np.full(n, t) for j, t in enumerate(lag)
    }
    return table, _wave(rng, lag, 5 * pace) @ exposure / np.sqrt(_LAGS)


def grid_map(side: int) -> str:
    """The xt of a square grid whose cells are named from 0, and are neighbours if they share a side."""
    cells = [divmod(j, side) for j in range(side**2)]
    near = [[j + 1 for j, (c, d) in enumerate(cells) if abs(a - c) + abs(b - d) == 1] for a, b in cells]
    lists = (f"`{j}`=c({', '.join(map(str, each))})" for j, each in enumerate(near))
    return f"list(nb=list({', '.join(lists)}))"


def matrix(prefix: str, columns: int) -> str:
    return f"cbind({', '.join(f'{prefix}{j}' for j in range(columns))})"


@dataclass(frozen=True)
class Kind:
    terms: str
    draw: Callable[[Generator, int, float], _Drawn]
    large: int  # the k of every margin, in the fit that shows the harm


KINDS = {
    "ds": Kind("s(x, z, bs='ds', m=c(1, 0.5), k=20)", _surface, 100),
    "gp": Kind("s(x, z, bs='gp', k=20)", _surface, 100),
    "sos": Kind("s(x, z, bs='sos', k=20)", _globe, 100),
    "mrf": Kind(f"s(area, bs='mrf', k=20, xt={grid_map(_SIDE)})", _regions, _SIDE**2),
    "t2": Kind("t2(x, z)", _surface, 10),
    "sz": Kind("s(x) + s(x, g, bs='sz')", _levels, 30),
    "ad": Kind("s(x, bs='ad', k=15)", _chirp, 60),
    "id": Kind("s(x, id=1) + s(z, id=1)", _two_curves, 40),
    "pc": Kind("s(x, pc=0.5)", _curve, 40),
    "np": Kind("te(x, z, bs='ps', np=FALSE)", _surface, 10),
    "mc": Kind("s(z, k=5) + ti(x, z, mc=c(TRUE, FALSE))", _surface, 10),
    "matrix": Kind(f"s({matrix('t', _LAGS)}, by={matrix('e', _LAGS)}, k=6)", _lags, _LAGS),
    "ns": Kind("ns(z, df=4) + s(x)", _beside_a_curve, 40),
}


def score(name: str, fast: bool, replicate: int, seed: int) -> dict[str, Any]:
    """Of several smooths, the one with the gravest verdict counts, and any one's flag."""
    kind, rng = KINDS[name], np.random.default_rng([seed, zlib.crc32(name.encode()), fast, replicate])
    table, truth = kind.draw(
        rng, int(rng.integers(300, 700)), rng.uniform(*(0.8, 1.3) if fast else (0.08, 0.2))
    )
    if family := "poisson" * (replicate % 4 == 3):
        truth = 1.5 + truth / 2
    y = rng.poisson(np.exp(truth)) if family else rng.normal(truth, rng.uniform(0.4, 1))
    formula, data, keywords = (
        f"y ~ {kind.terms}",
        pd.DataFrame(table | {"y": y}),
        {"family": family or "gaussian"},
    )
    model = bind(formula, data, **keywords)
    large = [(kind.large,) * len(size) for size in model.spec.sizes]
    harm = _true_error(model, model.spec.sizes, truth) / _true_error(model, large, truth)
    started = process_time()
    terms = audited(formula, data, **keywords)["terms"]
    return {
        "kind": name,
        "harm": harm,
        "verdict": gravest(terms)["verdict"],
        "reason": gravest(terms)["reason_code"],
        "ratio": any(term["flag"] for term in terms),
        "k_check": any(term["k_check_p"] is not None and term["k_check_p"] < 0.05 for term in terms),
        "seconds": process_time() - started,
    }


def _true_error(model: Model, sizes: Sequence[Size], truth: Array) -> float:
    """The better of REML and of GCV from a rough start, as REML can smooth a fast function away."""
    first = model.fit(sizes)
    rough = model.fit(sizes, "GCV", start=[[1e-4] * len(sp) for sp in first.sp], near=first)
    return min(float(np.mean((fit.linear_predictor - truth) ** 2)) for fit in (first, rough))


def table(rows: pd.DataFrame) -> pd.DataFrame:
    """The share that each method gets right: too small where harmed, and cleared where unharmed."""
    harmed, unharmed = rows[rows.harm > HARMED], rows[rows.harm <= UNHARMED]
    found = harmed.assign(ours=harmed.verdict == "too_small")
    cleared = unharmed.assign(
        ours=unharmed.verdict.isin(CLEARED), ratio=~unharmed.ratio, k_check=~unharmed.k_check
    )
    shares = {"data_sets": ("ours", "size")} | {name: (name, "mean") for name in ("ours", "ratio", "k_check")}
    parts = {"harmed": found, "unharmed": cleared}
    return pd.concat(
        {truth: part.groupby("kind", sort=False).agg(**shares) for truth, part in parts.items()}, axis=1
    )


@click.command(epilog=f"Kinds: {', '.join(KINDS)}")
@click.argument("kinds", nargs=-1, type=click.Choice(list(KINDS)))
@click.option("--count", default=20, show_default=True, help="Gentle data sets of each kind, and fast ones.")
@click.option("--seed", default=1)
@click.option("--rows", "output", type=click.Path(), help="Write each data set's row to this CSV.")
def main(kinds: Sequence[str], count: int, seed: int, output: str | None) -> None:
    """Score the verdicts on KINDS; by default, on all."""
    runs = [
        (name, fast, replicate)
        for name in kinds or KINDS
        for fast in (True, False)
        for replicate in range(count)
    ]
    rows = pd.DataFrame(score(*run, seed) for run in runs)
    if output:
        rows.to_csv(output, index=False)
    click.echo(table(rows).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
