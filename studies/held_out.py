"""Does the advice help on real data? Held-out deviance, by whole groups, spans of time or blocks of space.

The study scores the scoring sample, whose data sets, formulas and folds were listed before any was audited.
Develop the audit on the tuning sample only: a data set that has shaped the audit can no longer score it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from edf_audit import EdfAuditError, audit
from edf_audit.api.internals import Array, Fit, Model, Size, take_rows
from studies.corpus import Analysis
from studies.models import bind, gravest, unrepaired
from studies.recipes import model_rows, rebuilt
from studies.records import Records, Row
from studies.study import LEVEL, with_columns

FOLDS = 5
WORSE = 1.02
_SPANS, _LEAST_SPAN, _BLOCKS_A_SIDE = 50, 3, 10
_ADVICE = {
    "repaired": "our repaired model, where k is too small",
    "k_alone": "our k alone, where k is too small",
    "k_check": "doubling k, where k.check has p < 0.05",
}

_Predictor: TypeAlias = Callable[["_Fold"], Array]  # of the held-out rows' linear predictor


def folds(table: pd.DataFrame, together: Mapping[str, Sequence[str]]) -> Array:
    """Each row's fold. The ends of a series get -1: holding them out would test extrapolation."""
    units = np.arange(len(table))
    if "times" in together:
        count = min(_SPANS, len(table) // _LEAST_SPAN)
        spans = (table[together["times"][0]].rank(method="first").to_numpy(int) - 1) * count // len(table)
        return np.where((spans == 0) | (spans == count - 1), -1, spans % FOLDS)
    if "groups" in together:
        units = table.groupby(list(together["groups"])).ngroup().to_numpy()
    if "places" in together:
        blocks = [pd.cut(table[name], _BLOCKS_A_SIDE, labels=False) for name in together["places"]]
        units = table.groupby(blocks).ngroup().to_numpy()
    return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS)


@dataclass(frozen=True, eq=False)
class _Fold:
    table: pd.DataFrame
    whole: Model
    held: Array
    fit: Fit  # the user's own model, on the other rows
    model: Model

    @staticmethod
    def of(table: pd.DataFrame, whole: Model, held: Array) -> _Fold:
        model = Model(whole.spec, take_rows(whole.frame, np.flatnonzero(~held)))
        return _Fold(table, whole, held, model.fit(), model)

    def at(self, sizes: Sequence[Size]) -> Array:
        possible = [tuple(np.minimum(k, self.model.ceiling(j)).tolist()) for j, k in enumerate(sizes)]
        fit = self.fit if tuple(sizes) == self.fit.sizes else self.model.fit(possible, near=self.fit)
        return fit.predict(take_rows(self.whole.frame, np.flatnonzero(self.held)))[0]

    def repaired(self, analysis: Analysis) -> Array:
        """The audit is run again, so that the repair has not seen the held-out rows."""
        model = audit(analysis.formula, data=self.table[~self.held], **analysis.options).repaired()
        return self.fit.family.link.predictor(model.predict(self.table[self.held]))

    def deviance(self, eta: Array) -> float:
        """In the user's own family."""
        observed = self.whole.observed
        own = {name: getattr(observed, name)[self.held] for name in ("y", "weights", "offset")}
        return float(replace(observed, family=self.fit.family, **own).deviance(eta))


def score(analysis: Analysis) -> Records:
    """For each advice that asks for a change, held-out deviance over that of the user's own model."""
    row: Row = {"setting": analysis.id, "kind": analysis.field, "formula": analysis.formula}
    try:
        source = rebuilt(analysis.data)
        shown = model_rows(source, analysis.formula, analysis.options)
        table = source.loc[shown.index]
        model = unrepaired(analysis.formula, shown, **analysis.options)
        row |= {
            "n": len(table),
            "verdict": gravest(model["terms"])["verdict"],
            "faults": ", ".join(model["causes"]),
        }
        whole, fold = bind(analysis.formula, shown, **analysis.options), folds(table, analysis.held_out)
        if advice := dict(_advice(analysis, model["terms"], whole.spec.sizes)):
            parts = [_Fold.of(shown, whole, fold == number) for number in range(FOLDS)]
            own = sum(part.deviance(part.at(whole.spec.sizes)) for part in parts)
            for name, predict in advice.items():
                row[name] = sum(part.deviance(predict(part)) for part in parts) / own
    except EdfAuditError as error:
        row["problem"] = str(error)
    return Records.of([row])


def _advice(
    analysis: Analysis, terms: Sequence[Mapping[str, Any]], sizes: Sequence[Size]
) -> Iterator[tuple[str, _Predictor]]:
    pairs = list(zip(terms, sizes, strict=True))
    failing = [term["k_check_p"] is not None and term["k_check_p"] < LEVEL for term in terms]
    if any(failing):
        doubled = [tuple(k * (1 + fails) for k in size) for size, fails in zip(sizes, failing, strict=True)]
        yield "k_check", lambda fold: fold.at(doubled)
    if any(term["verdict"] == "too_small" for term in terms):
        advised = [
            tuple(np.atleast_1d(t["recommended_k"]).tolist()) if t["verdict"] == "too_small" else k
            for t, k in pairs
        ]
        yield "k_alone", lambda fold: fold.at(advised)
        yield "repaired", lambda fold: fold.repaired(analysis)


def tables(records: Records) -> dict[str, pd.DataFrame]:
    each = records.smooths.drop(columns="task", errors="ignore").rename(columns={"setting": "data set"})
    return {"held_out": pd.DataFrame(_summary(each)), "held_out_each": each}


def _summary(scores: pd.DataFrame) -> Iterator[Row]:
    scores = with_columns(scores, [*_ADVICE, "problem"])
    for name, advice in _ADVICE.items():
        ratios = scores[name].dropna().astype(float)
        yield {
            "advice": advice,
            "given for": f"{len(ratios)} of {len(scores)}",
            "not scored": int(scores.problem.notna().sum()),
            "over 2% better": int((ratios < 1 / WORSE).sum()),
            "over 2% worse": int((ratios > WORSE).sum()),
            "median ratio": ratios.median(),
            "worst ratio": ratios.max(),
        }
