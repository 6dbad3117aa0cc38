"""The model to recommend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from edf_audit.auditing.causes.cyclic import with_ends
from edf_audit.auditing.findings import Findings
from edf_audit.auditing.ladder import Ladder
from edf_audit.auditing.thresholds import DECISIVE, ELSEWHERE
from edf_audit.fitting import Fit, Model
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.results import TermAudit
from edf_audit.model.spec import Size

_LEAST_PYGAM_K = 5


@dataclass(frozen=True, eq=False)
class Recommendation:
    fit: Fit
    held: frozenset[int] = frozenset()  # smooths whose λ the usual search would miss

    @property
    def held_lambdas(self) -> list[tuple[float, ...]]:
        """As mgcv takes them: a negative one is estimated."""
        return [sp if index in self.held else (-1.0,) * len(sp) for index, sp in enumerate(self.fit.sp)]


def recommend(findings: Findings, terms: Sequence[TermAudit], loaded: LoadedModel) -> Recommendation:
    """Each smooth at its smallest sufficient k, and any cycle with the better end points."""
    ladder, model = findings.ladder, findings.ladder.model
    wanted = [term.recommended_k or own for term, own in zip(terms, ladder.room.own, strict=True)]
    sizes = _one_k_a_call(wanted, [smooth.call for smooth in model.spec.smooths])
    if loaded.source == "pygam":
        sizes = _fewer_than_rows(ladder, sizes)
    for cause in findings.causes:
        if cause.name == "cyclic_ends" and cause.status == "found" and cause.variable:
            spec = with_ends(model.spec, cause.variable, cause.estimates)
            return Recommendation(Model(spec, model.frame).fit(sizes))
    known = next((fit for fit in ladder.fits if list(fit.sizes) == sizes), None)
    helped = ladder.guided or loaded.spec != model.spec
    if known and loaded.selects_lambda and helped and not _reached_unaided(ladder, known):
        known = None
    return _past_poor_optima(findings, known or model.fit(sizes, near=ladder.limit))


def _reached_unaided(ladder: Ladder, fit: Fit) -> bool:
    """Whether REML from the usual start comes to the same optimum, on the cheap working model."""
    if fit.estimate.problem.method == "GCV":
        return False
    found = ladder.judged()[1].fit(fit.sizes).edf[1:]
    return all(abs(one - other) < ELSEWHERE for one, other in zip(fit.edf, found, strict=True))


def _past_poor_optima(findings: Findings, usual: Fit) -> Recommendation:
    """From mgcv's start a fast cycle can end as a straight line, however large k is.

    The rougher optimum is taken if it is decisively better, and is still there with the causes allowed for.
    """
    needs = findings.allowing or findings.plain
    rough = [index for index, need in needs.items() if need.enough.edf > usual.edf[index] + ELSEWHERE]
    better = findings.ladder.rougher_optimum(usual, rough)
    if better is None or usual.estimate.criterion - better.estimate.criterion < DECISIVE:
        return Recommendation(usual)
    return Recommendation(better, frozenset(i for i in rough if better.edf[i] > usual.edf[i] + ELSEWHERE))


def _one_k_a_call(sizes: list[Size], calls: list[int]) -> list[Size]:
    """The levels of a factor ``by`` are written as one term, so they all get the largest k."""
    largest: dict[int, Size] = {}
    for size, call in zip(sizes, calls, strict=True):
        largest[call] = tuple(map(max, size, largest.get(call, size)))
    return [largest[call] for call in calls]


def _fewer_than_rows(ladder: Ladder, sizes: list[Size]) -> list[Size]:
    """pyGAM's fit is wrong otherwise. The smooth with the most columns for its edf gives one up first."""
    sizes, edf = list(sizes), ladder.limit.edf
    spare = ladder.model.target.n - len(ladder.limit.design.names)
    while sum(map(prod, sizes)) >= spare:
        able = [index for index in ladder.room.growable if max(sizes[index]) > _LEAST_PYGAM_K]
        if not able:
            break
        index = max(able, key=lambda j: prod(sizes[j]) / (edf[j] + 2))
        margin = int(np.argmax(sizes[index]))
        sizes[index] = tuple(k - (j == margin) for j, k in enumerate(sizes[index]))
    return sizes
