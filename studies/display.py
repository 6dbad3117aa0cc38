"""The study's tables as blocks of a report."""

from __future__ import annotations

from collections.abc import Callable
from math import isinf, isnan

import pandas as pd

from edf_audit.api.internals import blocks
from studies.claims import deciding
from studies.criteria import INCONCLUSIVE, NOT_SUPPORTED, SUPPORTED, UNCHECKED
from studies.intervals import Estimate

_TONES: dict[str, blocks.Tone] = {
    SUPPORTED: "good",
    INCONCLUSIVE: "warn",
    UNCHECKED: "neutral",
    NOT_SUPPORTED: "bad",
}
_ANSWERS = {
    "ours": "too small",
    "unresolved": "unresolved",
    "cleared": "cleared",
    "failed": "failed",
    "k_check": "k.check",
    "ratio": "ratio",
    "aic": "AIC",
}
_NOT_KEYS = ("measure", "statistic", *Estimate._fields)


def show(name: str, table: pd.DataFrame) -> blocks.Table:
    return _SPECIAL.get(name, _tidy if "estimate" in table else plain)(table)


def number(value: float, finest: int = 2) -> str:
    """With ``finest`` decimals between 0.1 and 1."""
    if isnan(value):
        return ""
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else finest
    decimals = 3 if abs(value) < 0.1 else decimals
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def percent(share: float) -> str:
    """With a decimal where rounding would say none or all."""
    return f"{100 * share:.{1 if 0 < share < 0.1 or 0.99 < share < 1 else 0}f}"


def plain(table: pd.DataFrame) -> blocks.Table:
    cells = table.map(
        lambda value: (
            number(value) if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
        )
    )
    align = "".join("r" if pd.api.types.is_numeric_dtype(table[name]) else "l" for name in table)
    return blocks.Table(list(table.columns), align, cells.to_numpy().tolist())


def claims(verdicts: pd.DataFrame) -> blocks.Table:
    """A row for each claim, with its verdict on each basis that it is checked on."""
    bases, rows = ("corpus", "simulation"), []
    for name, lines in verdicts.groupby("id", sort=False):
        marks = {
            basis: blocks.Mark(verdict, _TONES[verdict])
            for basis, verdict in zip(lines.basis, lines.verdict, strict=True)
        }
        rows.append([str(name), lines.claim.iloc[0], *(marks.get(basis, "") for basis in bases)])
    return blocks.Table(["id", "claim", *bases], "lpll", rows)


def claim_figures(figures: pd.DataFrame) -> blocks.Table:
    """Every figure of every claim, whose id is on its first row."""
    rows: list[list[str | blocks.Mark]] = []
    for row, repeated in zip(figures.to_dict("records"), figures.id.duplicated(), strict=True):
        ours = (
            f"{number(row['ours'], 3)} ({number(row['low'], 3)} to {number(row['high'], 3)})"
            if row["cases"]
            else "no cases"
        )
        rows.append(
            [
                "" if repeated else row["id"],
                f"{row['basis']}: {row['measure']}",
                row["paper"],
                _range(row["accept_low"], row["accept_high"]),
                ours,
                blocks.Mark(row["verdict"], _TONES[row["verdict"]]),
            ]
        )
    return blocks.Table(["id", "figure", "paper", "range", "ours (95% interval)", "verdict"], "llrrrl", rows)


def _range(low: float, high: float) -> str:
    if isinf(low):
        return f"below {high:g}"
    return f"above {low:g}" if isinf(high) else f"{number(low, 3)} to {number(high, 3)}"


def _tidy(table: pd.DataFrame) -> blocks.Table:
    """A column for each measure. The cases are those of a row's first measure."""
    keys, measures = [name for name in table.columns if name not in _NOT_KEYS], list(table.measure.unique())
    rows = []
    for key, lines in table.groupby(keys, sort=False):
        cells = {
            line["measure"]: _cell(line["statistic"], line["estimate"], line["low"], line["high"])
            for line in lines.to_dict("records")
        }
        rows.append([*map(str, key), f"{lines.cases.iloc[0]:,}", *(cells.get(name, "") for name in measures)])
    return blocks.Table([*keys, "cases", *measures], "l" * len(keys) + "r" * (len(measures) + 1), rows)


def _cell(statistic: str, estimate: float, low: float, high: float) -> str:
    if isnan(estimate):
        return ""
    if statistic == "share":
        return f"{percent(estimate)}% ({percent(low)}–{percent(high)})"
    return f"{number(estimate)} ({number(low)} to {number(high)})"


def _beside_the_paper(table: pd.DataFrame) -> blocks.Table:
    paper = table.groupby("measure", sort=False).paper.first()
    return _by_sample(table, paper=["" if isnan(share) else f"{percent(share)}%" for share in paper])


def _by_sample(table: pd.DataFrame, **first: list[str]) -> blocks.Table:
    """A row for each measure and a column for each sample, which is headed by its first measure's cases."""
    columns = {"": list(table.measure.unique()), **first}
    for sample, lines in table.groupby("sample", sort=False):
        cells = map(_cell, lines.statistic, lines.estimate, lines.low, lines.high)
        columns[f"{sample} ({lines.cases.iloc[0]:,})"] = list(cells)
    return blocks.Table(
        list(columns), "p" + "r" * (len(columns) - 1), list(zip(*columns.values(), strict=True))
    )


def _verdicts(table: pd.DataFrame) -> blocks.Table:
    shares = {name: table[name].map(percent) + "%" for name in _ANSWERS if name in table}
    return plain(table.assign(**shares).rename(columns={"data_sets": "data sets", **_ANSWERS}))


def _without_faults(table: pd.DataFrame) -> blocks.Table:
    rows = table[~table.truth.str.contains("/")]
    return _verdicts(rows.drop(columns=[] if rows.failed.any() else ["failed"]))


def _with_faults(table: pd.DataFrame) -> blocks.Table:
    """A row for each fault. Each cell has the share where k is fine, and then where it is small."""
    rows = table[table.truth.str.contains("/")]
    answers = [name for name in _ANSWERS if name != "cleared" and (name != "failed" or rows.failed.any())]
    cells = []
    for fault, own in rows.groupby(rows.truth.str.partition("/")[0], sort=False):
        sides = own.set_index(own.truth.str.partition("/")[2]).reindex(["fine", "small"])
        shares = (
            ["–" if isnan(share) else f"{100 * share:.0f}" for share in sides[name]] for name in answers
        )
        cells.append([f"{fault} ({own.data_sets.min():,})", *map(" / ".join, shares)])
    return blocks.Table(
        ["fault (data sets)", *map(_ANSWERS.__getitem__, answers)], "l" + "r" * len(answers), cells
    )


def _left_out(table: pd.DataFrame) -> blocks.Table:
    other = table.model.notna() & (table.model != "published")
    names = table.analysis.where(~other, table.analysis.astype(str) + " (" + table.model.astype(str) + ")")
    groups = names.groupby(table.reason, sort=False)
    return blocks.Table(
        ["analyses", "reason"], "lp", [[", ".join(each.unique()), str(why)] for why, each in groups]
    )


def _analyses(table: pd.DataFrame) -> blocks.Table:
    rows = []
    for name, smooths in table.fillna({"citation": "", "source": ""}).groupby("analysis", sort=False):
        first, count = smooths.iloc[0], f"{smooths.discrepant.sum()} of {len(smooths)}"
        rows.append([str(name), count, first.stop, ". ".join(filter(None, [first.citation, first.source]))])
    return blocks.Table(
        ["analysis", "discrepant smooths", "ladder ended", "citation and source"], "lrlp", rows
    )


_SPECIAL: dict[str, Callable[[pd.DataFrame], blocks.Table]] = {
    "claims": lambda figures: claims(deciding(figures)),
    "claim_figures": claim_figures,
    "beside_the_paper": _beside_the_paper,
    "really_too_small": _by_sample,
    "without_faults": _without_faults,
    "with_faults": _with_faults,
    "verdicts": _verdicts,
    "verdicts_by_trait": _verdicts,
    "left_out": _left_out,
    "analyses": _analyses,
}
