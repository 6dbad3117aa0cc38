"""Our fits to a corpus of analyses, beside mgcv's answers."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from edf_audit.fitting import Fit, Model
from edf_audit.model.frame import Array
from studies.corpus import read_manifest

Record = Mapping[str, Any]

_SETTLED = Path(__file__).with_name("agreement.json")
_SMALLEST_P = 1e-6


@dataclass(frozen=True, eq=False)
class Pair:
    """One model as we fit it and as mgcv did."""

    id: str
    model: Model
    fit: Fit
    theirs: Record  # edf, score and sp; for a published model also aic and p

    @property
    def edf(self) -> Array:
        return np.array(self.theirs["edf"])

    @property
    def edf_gap(self) -> float:
        return float(np.abs(self.edf - self.fit.edf).max())

    @property
    def edf_agrees(self) -> bool:
        published = 0.1 if self.fit.spec.method == "fREML" else 0.01
        limit = published if "p" in self.theirs else np.maximum(0.1, 0.01 * self.edf)
        return self.fit.converged and bool((np.abs(self.edf - self.fit.edf) <= limit).all())

    @property
    def aic_gap(self) -> float:
        if self.fit.aic is None:
            return 0.0 if self.theirs["aic"] in (None, "NA") else np.inf
        return float(abs(self.fit.aic - self.theirs["aic"]))

    @property
    def p_gap(self) -> float:
        """The largest relative difference, over the smooths to which mgcv gives a p-value above 1e-6."""
        tests = enumerate(self.theirs["p"])
        return max((abs(np.exp(self.fit.log_p(i)) / p - 1) for i, p in tests if p > _SMALLEST_P), default=0.0)

    @property
    def agrees(self) -> bool:
        return self.edf_agrees and self.aic_gap <= 0.2 and self.p_gap <= 0.1

    @property
    def same_basis(self) -> bool:
        """Whether mgcv's λ give mgcv's edf here too, so that the two optima are of one criterion."""
        return bool(np.abs(self.edf - self.at_mgcv_lambdas.edf).max() < 1)

    @property
    def better(self) -> bool:
        return self.fit.converged and self.same_basis and self.fit.score < self.at_mgcv_lambdas.score

    @cached_property
    def at_mgcv_lambdas(self) -> Fit:
        given = iter(self.theirs["sp"])
        counts = [len(lambdas) for lambdas in self.fit.sp]
        return self.model.fit(self.fit.sizes, sp=[[next(given) for _ in range(count)] for count in counts])


def ladders(folder: Path) -> Iterator[list[Pair]]:
    """For each analysis, its own fit and then each higher rung on which mgcv converged."""
    stored, converged = _by_id(folder / "mgcv_results.json"), _by_id(folder / "mgcv_converged.json")
    settled = _by_id(_SETTLED)
    for analysis in read_manifest(folder):
        model, own = analysis.model(), settled[analysis.id]
        first, *higher = stored[analysis.id]["rungs"]
        fits = [model.fit()]
        for rung in filter(_converged, higher):
            fits.append(model.fit(analysis.model(rung["formula"]).spec.sizes, near=fits[-1]))
        published = {**_answers(first), **converged.get(analysis.id, {}), **own}
        answers = zip(fits, [published, *own["higher"]], strict=True)
        yield [Pair(analysis.id, model, fit, theirs) for fit, theirs in answers]


def _answers(rung: Record) -> dict[str, Any]:
    return {
        "edf": [term["edf"] for term in rung["terms"]],
        **{key: rung[key] for key in ("score", "sp", "aic")},
    }


def _converged(rung: Record) -> bool:
    return rung["converged"] and rung["outer"] in (None, "full convergence")


def _by_id(path: Path) -> dict[str, Record]:
    return {record["id"]: record for record in json.loads(path.read_text(encoding="utf-8"))}
