"""The figures: each smooth's curve or surface, its ladder, and the ratios of a model with no refit."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator, NullLocator

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import Array
from edf_audit.model.repair import TermCurve
from edf_audit.model.results import Curve, ModelAudit, Rung, TermAudit
from edf_audit.reports import numbers
from edf_audit.reports.blocks import Pictures, printable
from edf_audit.reports.remedies import beyond_k
from edf_audit.reports.terms import name_of

_FITTED, _REVISED, _QUIET, _INK = "#d55e00", "#0072b2", "#8a939c", "#1d242b"
_REPAIRED = "#009e73"
_HEIGHT = 2.9  # inches
_MARGINS = np.array([0.75, 0.52, 0.2, 0.28])  # left, bottom, right and top, in inches
_DPI = 192
_LONGEST_LABEL = 40
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a dollar in a column's name is a dollar
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.limits": (-3, 5),  # so that a tick has at most six characters
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _QUIET,
    "axes.titlesize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.columnspacing": 1.0,
}

Canvas = Figure | SubFigure


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Canvas], None]
    width: float  # inches
    description: str
    plain: bool = False  # one pair of axes with short ticks, whose margins need not be measured


def term_panels(model: ModelAudit, term: TermAudit) -> list[Panel]:
    label, panels, threshold = name_of(term), [], model.options.threshold
    if term.refit and (curve := term.refit.curve):
        draw, width = (_draw_curve, 5.7) if len(curve.axes) == 1 else (_draw_surfaces, 9.4)
        panels.append(
            Panel(
                partial(draw, term, curve, _repaired_curve(model, term)),
                width,
                f"{label} as fitted and refitted",
                plain=len(curve.axes) == 1,
            )
        )
    if term.refit and len(ladder := term.refit.ladder) > 1:
        draw_ladder = partial(_draw_ladder, term, ladder, threshold)
        panels.append(
            Panel(draw_ladder, 3.7, f"The edf of {label} against k", plain=len(term.summary.k) == 1)
        )
    return panels


def _repaired_curve(model: ModelAudit, term: TermAudit) -> TermCurve | None:
    repair = model.repaired if beyond_k(model) else None
    counterpart = repair.conclusions.counterpart(term.summary.label) if repair else None
    return counterpart.curve if counterpart else None


def ratio_panels(model: ModelAudit) -> list[Panel]:
    ratios = [(name_of(term), term.ratio) for term in model.terms if term.ratio is not None]
    draw = partial(_draw_ratios, ratios, model.options.threshold)
    return [Panel(draw, 6.5, "The edf ratio of each smooth")] if ratios else []


def pictures(panels: Sequence[Panel]) -> Pictures:
    return Pictures([(_png(panel), panel.description) for panel in panels])


def overview(models: Sequence[ModelAudit], labels: Sequence[str] | None = None) -> Figure:
    """One row a smooth, or one a model where there was no refit. It belongs to pyplot, so `show` shows it."""
    from matplotlib import pyplot

    rows = [(model.name, panels) for model in models for panels in _rows(model, labels) if panels]
    if not rows:
        raise EdfAuditError("there is nothing to plot: no smooth asked for has a ratio or a refit")
    width = max(sum(panel.width for panel in panels) for _, panels in rows)
    with rc_context(_STYLE):
        figure = pyplot.figure(figsize=(width, _HEIGHT * len(rows)), layout="constrained")
        for row, (name, panels) in zip(figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
            if len(models) > 1:
                row.suptitle(_short(name))
            canvases = row.subfigures(1, len(panels), squeeze=False, width_ratios=[p.width for p in panels])
            for canvas, panel in zip(canvases.flat, panels, strict=True):
                panel.draw(canvas)
    return figure


def _rows(model: ModelAudit, labels: Sequence[str] | None) -> list[list[Panel]]:
    terms = [
        term for term in model.terms if labels is None or {term.summary.label, name_of(term)} & set(labels)
    ]
    rows = [term_panels(model, term) for term in terms]
    return rows if any(rows) or not terms else [ratio_panels(model)]


def _png(panel: Panel) -> bytes:
    data = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the text beside the figure has the name
        figure = Figure(figsize=(panel.width, _HEIGHT), layout=None if panel.plain else "constrained")
        if panel.plain:  # measuring would take as long again as drawing
            left, bottom, right, top = _MARGINS / np.tile([panel.width, _HEIGHT], 2)
            figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
        panel.draw(figure)
        figure.savefig(data, format="png", dpi=_DPI, metadata={"Software": None})
    return data.getvalue()


def _short(name: str) -> str:
    name = printable(name)
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _captions(term: TermAudit, curve: Curve, repaired: TermCurve | None) -> tuple[str, str]:
    revised = "recommended" if term.verdict == "too_small" and not repaired else "refitted"
    return f"as fitted, k = {numbers.size(term.summary.k)}", f"{revised}, k = {numbers.size(curve.revised_k)}"


def _legend_above(axes: Axes) -> None:
    """On the right, clear of any power of ten."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0.2, borderpad=0)


def _draw_curve(term: TermAudit, curve: Curve, repaired: TermCurve | None, canvas: Canvas) -> None:
    axes = canvas.subplots()
    grid, rug = curve.axes[0], curve.points[0]
    faint = float(np.clip(15 / math.sqrt(max(len(rug), 1)), 0.35, 0.9))
    axes.plot(rug, curve.residuals, ".", color=_QUIET, alpha=faint, markersize=5, markeredgewidth=0, zorder=1)
    axes.plot(rug, np.full(len(rug), 0.012), "|", color=_INK, alpha=faint / 2, markersize=5,
              markeredgewidth=0.6, transform=axes.get_xaxis_transform())  # fmt: skip
    as_fitted, revised = _captions(term, curve, repaired)
    for values, se, colour, style, caption, order in (
        (curve.fitted, curve.fitted_se, _FITTED, "--", as_fitted, 4),
        (curve.revised, curve.revised_se, _REVISED, "-", revised, 2),
        *([(repaired.estimate, repaired.se, _REPAIRED, "-", "repaired", 3)] if repaired else []),
    ):
        margin = numbers.Z_95 * se
        axes.fill_between(grid, values - margin, values + margin, color=colour, alpha=0.17, linewidth=0)
        axes.plot(grid, values, style, color=colour, linewidth=1.4, label=caption, zorder=order)
    axes.set(xlabel=_short(curve.variables[0]), ylabel=_short(name_of(term)), ylim=_view(curve, repaired))
    _legend_above(axes)


def _view(curve: Curve, repaired: TermCurve | None) -> tuple[float, float]:
    """Every curve and nearly all residuals. A few wild residuals or a flaring band must not flatten them."""
    shown = [curve.fitted, curve.revised, *([repaired.estimate] if repaired else [])]
    for values, se in ((curve.fitted, curve.fitted_se), (curve.revised, curve.revised_se)):
        margin = numbers.Z_95 * np.minimum(se, 3 * np.median(se))
        shown += [values - margin, values + margin]
    residuals = curve.residuals[np.isfinite(curve.residuals)]
    if len(residuals):
        low, high = np.quantile(residuals, [0.1, 0.9])
        shown.append(residuals[np.abs(residuals - (low + high) / 2) <= 1.5 * (high - low)])
    everything = np.concatenate(shown)
    bottom, top = np.nanmin(everything), np.nanmax(everything)
    room = 0.06 * (top - bottom) or 1.0
    return bottom - 1.5 * room, top + room


def _draw_surfaces(term: TermAudit, curve: Curve, repaired: TermCurve | None, canvas: Canvas) -> None:
    left, middle, right = canvas.subplots(1, 3, sharex=True, sharey=True)
    far = _far_from_data(curve)
    fitted, revised = (
        np.ma.array(curve.fitted, mask=far),
        np.ma.array(repaired.estimate if repaired else curve.revised, mask=far),
    )
    change = revised - fitted
    levels = MaxNLocator(14).tick_values(min(fitted.min(), revised.min()), max(fitted.max(), revised.max()))
    as_fitted, larger = _captions(term, curve, repaired)
    for axes, values, caption in (
        (left, fitted, as_fitted),
        (middle, revised, "repaired" if repaired else larger),
    ):
        surface = axes.contourf(*curve.axes, values.T, levels=levels, cmap="viridis")
        axes.set_title(caption)
    canvas.colorbar(surface, ax=middle)
    reach = max(np.abs(change).max(), np.ptp(levels) / 20)  # a negligible change should look like none
    bands = np.linspace(-reach, reach, 16)  # an odd number of them, so that zero is white
    difference = right.contourf(*curve.axes, change.T, levels=bands, cmap="RdBu_r")
    canvas.colorbar(difference, ticks=MaxNLocator(6, symmetric=True))
    right.plot(*curve.points[:2], ".", color=_INK, alpha=0.45, markersize=3, markeredgewidth=0)
    right.set_title("difference, and the data")
    left.locator_params(axis="x", nbins=4)
    left.set_ylabel(_short(curve.variables[1]))
    for axes in (left, middle, right):
        axes.set_xlabel(_short(curve.variables[0]))


def _far_from_data(curve: Curve) -> Array:
    """Grid cells more than a tenth of the range from any row, where a surface is extrapolation."""
    across, up = (
        ((grid[:, None] - points) / (np.ptp(grid) or 1.0)) ** 2
        for grid, points in zip(curve.axes, curve.points, strict=False)
    )
    return np.array([(row + up).min(axis=1) > 0.1**2 for row in across])


def _draw_ladder(term: TermAudit, ladder: Sequence[Rung], threshold: float, canvas: Canvas) -> None:
    axes = canvas.subplots()
    sizes = np.array([math.prod(rung.k) for rung in ladder])
    edf = [rung.edf for rung in ladder]
    ceiling, null_dim = np.array([rung.columns for rung in ladder]), term.summary.null_dim
    axes.plot(sizes, edf, "o-", color=_REVISED, linewidth=1.4, markersize=4, label="edf", zorder=3)
    axes.plot(sizes, ceiling, color=_INK, linewidth=1, label="ceiling")
    flagged = null_dim + threshold * (ceiling - null_dim)
    axes.plot(sizes, flagged, ":", color=_INK, linewidth=1, label=f"ratio {threshold:g}")
    axes.fill_between(sizes, flagged, ceiling, color=_QUIET, alpha=0.2, linewidth=0)
    own = term.summary.edf or 0.0
    axes.plot(math.prod(term.summary.k), own, "o", color=_FITTED, markersize=5, zorder=4)
    axes.set(xscale="log", xlabel="k", ylabel="edf", ylim=(0, 1.3 * max(*edf, own, ceiling[0])))
    names = [numbers.size(rung.k) for rung in ladder]
    axes.set_xticks(sizes, names, rotation=45 if sum(map(len, names)) > 24 else 0)
    axes.xaxis.set_minor_locator(NullLocator())
    _legend_above(axes)


def _draw_ratios(ratios: Sequence[tuple[str, float]], threshold: float, canvas: Canvas) -> None:
    """The dozen highest, which is what fits."""
    shown = sorted(ratios, key=lambda item: -item[1])[:12]
    axes = canvas.subplots()
    colours = [_FITTED if ratio > threshold else _QUIET for _, ratio in shown]
    axes.barh(range(len(shown)), [ratio for _, ratio in shown], height=0.55, color=colours)
    axes.axvline(threshold, color=_INK, linestyle=":", linewidth=1, label=f"threshold {threshold:g}")
    axes.set_yticks(range(len(shown)), [_short(label) for label, _ in shown])
    axes.set(xlim=(0, 1), ylim=(len(shown), -1), xlabel="share of the available flexibility that is used")
    _legend_above(axes)
