"""The study's figures, drawn from its tables."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from studies.measures import PAPER_LAW

Tables: TypeAlias = Mapping[str, pd.DataFrame]

_WIDTH, _DPI = 9.0, 192
_INK, _QUIET = "#1d242b", "#8a939c"
_FLOOR = 0.001
_MARKERS = "osD^v"
_STYLE = {
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _QUIET,
    "axes.titlesize": 9,
    "axes.prop_cycle": cycler(color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"]),
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def png(name: str, tables: Tables) -> bytes:
    image = io.BytesIO()
    with rc_context(_STYLE):  # type: ignore[arg-type]
        FIGURES[name](tables).savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
    return image.getvalue()


def _accuracy(tables: Tables) -> Figure:
    figure = Figure(figsize=(_WIDTH, 4.2))
    points = {"(edf - m) / (K - m) > 0.8": "the 0.8 rule"} | {
        test: test for test in ("k.check", "our verdict: too small", "our verdict: any doubt")
    }
    for axes, sample in zip(figure.subplots(1, 2, sharey=True), ("corpus", "simulation"), strict=True):
        curve = tables["roc"].query("sample == @sample and delta == 0.15")
        axes.plot(
            1 - curve.specificity, curve.sensitivity, color=_QUIET, label="the ratio, at every threshold"
        )
        rates = tables["accuracy"].query("sample == @sample").set_index(["test", "measure"])
        for marker, (test, label) in zip(_MARKERS, points.items(), strict=False):
            hit, clear = rates.loc[[(test, "sensitivity")]], rates.loc[[(test, "specificity")]]
            axes.errorbar(
                1 - clear.estimate, hit.estimate, _bars(hit), _bars(clear)[::-1], marker, label=label
            )
        axes.plot(12 / 99, 139 / 148, "*", color=_INK, markersize=11, label="the 0.8 rule, in the paper")
        axes.set(title=sample, xlabel="other smooths that are flagged", xlim=(-0.02, 1), ylim=(0, 1.02))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.axes[0].set_ylabel("discrepant smooths that are flagged")
    figure.axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right")
    return figure


def _exponential_law(tables: Tables) -> Figure:
    figure = Figure(figsize=(_WIDTH, 4))
    axes = figure.subplots()
    cells = tables["settings"].query("basis == 'tp' and method == 'REML'")
    for marker, (k, rows) in zip(_MARKERS, cells.groupby("k"), strict=False):
        axes.plot(
            rows.penalised / rows.true_edf - 1,
            rows.delta.clip(lower=_FLOOR),
            marker,
            markersize=3.5,
            alpha=0.7,
            label=f"k = {k}",
        )
    law = tables["exponential_law"].query("settings == 'all'").set_index("measure").estimate
    headroom = np.linspace(-0.9, 3, 200)
    for (alpha, beta), style, name in (((law["α"], law["β"]), "-", "fitted"), (PAPER_LAW, "--", "the paper")):
        label = f"{name}: {alpha:.2g} exp(-{beta:.2g} h)"
        axes.plot(headroom, alpha * np.exp(-beta * headroom), style, color=_INK, linewidth=1.2, label=label)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlim=(-1, 3), ylim=(0.8 * _FLOOR, 2 * cells.delta.max()))
    axes.set_ylabel(f"mean Δ of a setting, or {_FLOOR} if it is less")
    axes.set_xlabel("headroom h = (K' - true edf) / true edf, shown up to 3")
    axes.legend()
    return figure


def _delta_by_k(tables: Tables) -> Figure:
    figure = _dots("delta_by_k", ["function"], ["k = 10", "k = 20", "k = 40", "k = 80"], tables)
    axes = figure.axes[0]
    axes.axvline(0.15, color=_QUIET, linestyle="--", linewidth=1)
    axes.set_xscale("symlog", linthresh=0.1)
    axes.set(
        xlim=(-0.01, 1.3 * axes.get_xlim()[1]),
        xlabel="median Δ (linear below 0.1); beyond the dashed line is discrepant",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    return figure


def _dots(name: str, keys: list[str], measures: Sequence[str], tables: Tables, label: str = "") -> Figure:
    """A row for each key, with each measure's estimate and interval."""
    table = tables[name][tables[name].measure.isin(measures)]
    place, labels = pd.factorize(table[keys].agg(": ".join, axis=1))
    figure = Figure(figsize=(_WIDTH, 1.1 + len(labels) * (0.1 + 0.07 * len(measures))))
    axes: Axes = figure.subplots()
    for index, measure in enumerate(measures):
        own, shift = table.measure == measure, 0.7 * ((index + 0.5) / len(measures) - 0.5)
        rows, marker = table[own], _MARKERS[index]
        axes.errorbar(
            rows.estimate, place[own] + shift, None, _bars(rows), marker, markersize=4, label=measure
        )
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=_QUIET, alpha=0.1, linewidth=0)
    axes.set(yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.5, -0.5), xlabel=label)
    if (table.statistic == "share").all():
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside upper right", ncols=len(measures))
    return figure


def _bars(rows: pd.DataFrame) -> np.ndarray:
    return np.abs([rows.estimate - rows.low, rows.high - rows.estimate])


FIGURES: dict[str, Callable[[Tables], Figure]] = {
    "prevalence": partial(
        _dots,
        "prevalence",
        ["analyses"],
        ["discrepant analyses", "discrepant smooths"],
        label="the paper has 60% of each",
    ),
    "accuracy": _accuracy,
    "p_values": partial(
        _dots,
        "p_values",
        ["sample"],
        ["a p-value crosses 0.05", "one stops being significant", "one becomes significant"],
        label="of discrepant models; the paper has a crossing in 65%",
    ),
    "aic_flips": partial(
        _dots,
        "aic_flips",
        ["sample", "rival"],
        ["winner changes", "changes, if discrepant"],
        label="of pairs of models; the paper has 57% of the discrepant ones",
    ),
    "delta_by_k": _delta_by_k,
    "by_basis": partial(
        _dots, "by_basis", ["sample"], ["tp discrepant", "cr discrepant", "ps discrepant"], label="of smooths"
    ),
    "exponential_law": _exponential_law,
}
