"""Our fits to a corpus of analyses, beside mgcv's stored answers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edf_audit.errors import UnsupportedError
from edf_audit.fitting import Fit, Model
from edf_audit.frame import Array
from studies.corpus import Analysis, load, read_manifest

Record = Mapping[str, Any]

_PRECISE = Path(__file__).with_name("agreement.json")
_SMALLEST_P = 1e-6


@dataclass(frozen=True, eq=False)
class Pair:
    """One model as we fit it and as mgcv did."""

    id: str
    model: Model
    fit: Fit
    stored: Record  # at mgcv's default tolerances
    converged: Record  # with a tight tolerance on the fit; empty where the corpus has none
    precise: Record  # the converged fit's p-values, with precise tails; empty for a higher rung

    @property
    def edf(self) -> Array:
        return np.array(self.converged.get("edf", [term["edf"] for term in self.stored["terms"]]))

    @property
    def score(self) -> float:
        return float(self.converged.get("score", self.stored["score"]))

    @property
    def edf_gap(self) -> float:
        return float(np.abs(self.edf - self.fit.edf).max())

    @property
    def edf_agrees(self) -> bool:
        published = 0.1 if self.fit.spec.method == "fREML" else 0.01
        limit = published if self.precise else np.maximum(0.1, 0.01 * self.edf)
        return self.fit.converged and bool((np.abs(self.edf - self.fit.edf) <= limit).all())

    @property
    def aic_gap(self) -> float:
        theirs = self.converged.get("aic", self.stored["aic"])
        if self.fit.aic is None:
            return 0.0 if theirs in (None, "NA") else np.inf
        return float(abs(self.fit.aic - theirs))

    def p_gap(self, precise: bool) -> float:
        """The largest relative difference, over the smooths to which mgcv gives a p-value above 1e-6."""
        theirs = self.precise["p"] if precise else [term["p_value"] for term in self.stored["terms"]]
        gaps = [abs(np.exp(self.fit.log_p(i)) / p - 1) for i, p in enumerate(theirs) if p > _SMALLEST_P]
        return float(max(gaps, default=0.0))

    def agrees(self, precise: bool) -> bool:
        return self.edf_agrees and self.aic_gap <= 0.2 and self.p_gap(precise) <= 0.1

    @property
    def same_basis(self) -> bool:
        """Whether mgcv's λ give mgcv's edf here too, so that the two optima are of one criterion."""
        return bool(np.abs(self.edf - self.at_mgcv_lambdas.edf).max() < 1)

    @property
    def better(self) -> bool:
        return self.fit.converged and self.same_basis and self.fit.score < self.at_mgcv_lambdas.score

    @cached_property
    def at_mgcv_lambdas(self) -> Fit:
        given = iter(self.stored["sp"])
        counts = [len(lambdas) for lambdas in self.fit.sp]
        return self.model.fit(self.fit.sizes, sp=[[next(given) for _ in range(count)] for count in counts])


def ladders(folder: Path) -> Iterator[list[Pair]]:
    """For each analysis in scope, its own fit and then each higher rung on which mgcv converged."""
    stored, converged = _by_id(folder / "mgcv_results.json"), _by_id(folder / "mgcv_converged.json")
    precise = _by_id(_PRECISE)
    for analysis in read_manifest(folder):
        try:
            model = _model(analysis)
        except UnsupportedError:
            continue
        first, *higher = stored[analysis.id]["rungs"]
        pairs = [
            Pair(analysis.id, model, model.fit(), first, converged.get(analysis.id, {}), precise[analysis.id])
        ]
        for rung in filter(_converged, higher):
            fit = model.fit(_model(analysis, rung["formula"]).spec.sizes, near=pairs[-1].fit)
            pairs.append(Pair(analysis.id, model, fit, rung, {}, {}))
        yield pairs


def _model(analysis: Analysis, formula: str | None = None) -> Model:
    loaded = load(analysis, formula)
    assert loaded.spec is not None and loaded.frame is not None
    return Model(loaded.spec, loaded.frame)


def _converged(rung: Record) -> bool:
    return rung["converged"] and rung["outer"] in (None, "full convergence")


def _by_id(path: Path) -> dict[str, Record]:
    return {record["id"]: record for record in json.loads(path.read_text(encoding="utf-8"))}
