"""Errors that depend on each other in time, in groups or in space: one search for all three.

An explanation is white noise plus latent processes, with or without further detail in the curves. Each has a
marginal likelihood and a cost, and the cheapest wins. As a cycle, a spike or a band of power can be explained
as part of a curve, it is not mistaken for correlation, as it is by a plain refit with AR errors.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import get_args

import numpy as np

from edf_audit.auditing import thresholds
from edf_audit.auditing.diagnostics.candidates import Candidate, Kind, coordinates, screen
from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.auditing.diagnostics.detail_model import detail_model
from edf_audit.engine.error_models.against_detail import Estimate
from edf_audit.engine.error_models.latent import LatentErrors, LatentStructure
from edf_audit.engine.error_models.processes import Field, Intercepts, Markov, Process, SecondOrder
from edf_audit.model.checks import Autocorrelation, Check, Clustering, Measurement, SpatialCorrelation
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array, values

_KINDS: tuple[Kind, ...] = get_args(Kind)
_LEAST_ROWS = 25
_MOST_CANDIDATES = 4
_MOST_SITES = 400
_MOST_BAND = 1_000_000  # entries in the band of a structure of two processes


@dataclass(frozen=True, eq=False)
class DependenceFound:
    checks: tuple[Check, ...]
    allowing: ResidualContext
    surfaces: frozenset[int] = frozenset()
    undecided: frozenset[int] = frozenset()
    only_withholds: bool = False


@dataclass(frozen=True, eq=False)
class _Explanation:
    candidates: tuple[Candidate, ...]  # one for each process
    structure: LatentStructure
    smooth: Estimate  # with no detail in the curves
    rough: Estimate
    cost: float

    @property
    def best(self) -> Estimate:
        return min(self.smooth, self.rough, key=lambda estimate: estimate.value)

    @property
    def value(self) -> float:
        return self.best.value + self.cost


def check_dependence(context: ResidualContext) -> DependenceFound:
    if context.working.n < _LEAST_ROWS:
        return DependenceFound(
            tuple(Check(kind, "not_checked", exemption="few_rows") for kind in _KINDS), context
        )
    if context.spec.errors.correlated:
        return DependenceFound(
            tuple(Check(kind, "allowed_for", exemption="in_model") for kind in _KINDS), context
        )
    candidates = screen(context)
    choice = 2 * np.log(max(len(candidates), 1))
    worth = [
        c for c in candidates if not c.in_model and c.score > np.sqrt(thresholds.DEPENDENCE_COST + choice)
    ]
    worth = sorted(worth, key=lambda candidate: -candidate.score)[:_MOST_CANDIDATES]
    try:
        found = _Search(context, worth).run(choice, candidates) if worth else None
    except FitError:
        found = None
    return found or DependenceFound(_checks(candidates, {}), context)


class _Search:
    def __init__(self, context: ResidualContext, worth: list[Candidate]) -> None:
        self._context, self._worth = context, worth
        self._model, self._rows = detail_model(context, worth)

    def run(self, choice: float, candidates: list[Candidate]) -> DependenceFound | None:
        """``choice`` is the cost of having picked from so many candidates."""
        context, model = self._context, self._model
        if model.residual_df < _LEAST_ROWS / 2:
            return None
        rough = model.independent(True) if context.suspects else np.inf
        independent = min(model.independent(False), rough)
        singles = [self._explain((c,), [_process(context, c, self._rows)]) for c in self._worth]
        best = min(singles, key=lambda each: each.value)
        if best.value > independent + thresholds.DECISIVE:
            return None
        best = self._simplified(self._extended(best))
        margin = independent - best.value - thresholds.DEPENDENCE_COST - choice / 2
        if margin < 0:
            return None
        errors = self._on_all_rows(best)
        if not context.suspects and _design_effect(best, errors) < thresholds.LEAST_DESIGN_EFFECT:
            return None
        undecided = bool(rough - best.value < thresholds.DECISIVE + thresholds.DEPENDENCE_COST)
        measured = _measurements(context, best, independent - best.best.value, undecided)
        allowing = context.reweighted(errors)
        smooths = list(enumerate(context.spec.smooths))
        fields = [c.names for c in best.candidates if c.kind == "spatial_correlation"]
        return DependenceFound(
            _checks(candidates, measured),
            allowing,
            frozenset(i for i, smooth in smooths if any(names <= set(smooth.variables) for names in fields)),
            frozenset(context.suspects if undecided else ()),
            any(not candidate.along for candidate in best.candidates),
        )

    def _explain(
        self, candidates: tuple[Candidate, ...], processes: list[Process], simpler: _Explanation | None = None
    ) -> _Explanation:
        """``simpler`` is an explanation to beat, and lends its parameters to any process that is kept."""
        structure = LatentStructure(self._context.weights[self._rows], processes)
        if simpler and structure.count * structure.width > _MOST_BAND:
            return simpler
        cost = thresholds.PARAMETER_COST * sum(low < high - 1 for p in processes for low, high in p.bounds)

        def starts(known: Estimate | None) -> Array:
            kept = [known.parameters] if known and len(processes) > 1 else [np.empty(0)]
            return np.array([np.concatenate(pair) for pair in product(kept, processes[-1].starts)])

        smooth = self._model.estimate(structure, starts(simpler.smooth if simpler else None), rough=False)
        if simpler and smooth.value + cost > simpler.smooth.value + simpler.cost:
            return simpler
        if not self._context.suspects:
            return _Explanation(candidates, structure, smooth, smooth, cost)
        rough = self._model.estimate(
            structure, np.vstack([smooth.parameters, starts(simpler.rough if simpler else None)]), True
        )
        return _Explanation(candidates, structure, smooth, rough, cost)

    def _extended(self, single: _Explanation) -> _Explanation:
        """AR(2) in place of AR(1); or a second process: another candidate, or longer memory."""
        (candidate,), (process,) = single.candidates, single.structure.processes
        others, trials = [other for other in self._worth if other is not candidate and other.along], [single]
        if isinstance(process, Markov) and candidate.along:
            others.append(candidate)
            if _even(process):
                trials.append(self._explain((candidate,), [SecondOrder(process)], single))
        for other in others:
            second = _process(self._context, other, self._rows)
            trials.append(self._explain((candidate, other), [process, second], single))
        return min(trials, key=lambda each: each.value)

    def _simplified(self, found: _Explanation) -> _Explanation:
        """A series with no white noise beside it, if that fits as well."""
        process, *others = found.structure.processes
        tied = len(np.unique(process.nodes)) < len(process.nodes)
        if others or tied or self._context.working.scale or not isinstance(process, Markov | SecondOrder):
            return found
        alone, top = copy(process), process.bounds[0][1]
        alone.bounds = [(top - 0.01, top), *process.bounds[1:]]
        alone.starts = np.array([[top, *start[1:]] for start in (found.best.parameters, *process.starts[:3])])
        return min(found, self._explain(found.candidates, [alone]), key=lambda each: each.value)

    def _on_all_rows(self, found: _Explanation) -> LatentErrors:
        context, structure = self._context, found.structure
        if len(self._rows) < context.rows.n:
            processes = []
            for candidate, sampled in zip(found.candidates, structure.processes, strict=True):
                process = _process(context, candidate, np.arange(context.rows.n))
                if isinstance(process, Markov) and isinstance(sampled, SecondOrder):
                    process = SecondOrder(process)
                processes.append(process)
            structure = LatentStructure(context.weights, processes)
        return LatentErrors(structure, found.best.parameters)


def _process(context: ResidualContext, candidate: Candidate, rows: Array) -> Process:
    index = context.rows
    if not candidate.along:
        return Markov(rows.astype(float), np.zeros(len(rows), dtype=int))
    if candidate.kind == "clustering":
        return Intercepts(index.groups(candidate.along).index[rows])
    if candidate.kind == "spatial_correlation":
        return Field(*_sites(coordinates(context, candidate.along)[rows]))
    series = (
        index.groups(candidate.series).index[rows] if candidate.series else np.zeros(len(rows), dtype=int)
    )
    return Markov(values(index.frame[candidate.along[0]])[rows].astype(float), series)


def _sites(points: Array) -> tuple[Array, Array]:
    """The centres of the occupied cells of the finest grid that has few enough, and each row's cell."""
    low, extent = points.min(axis=0), np.ptp(points, axis=0).max()
    for cells in np.geomspace(4096, 8, 37):
        grid = ((points - low) / extent * cells).astype(np.int64)
        distinct, nodes = np.unique(grid[:, 0] * 8192 + grid[:, 1], return_inverse=True)
        if len(distinct) <= _MOST_SITES:
            break
    return np.column_stack([np.bincount(nodes, axis) / np.bincount(nodes) for axis in points.T]), nodes


def _even(process: Markov) -> bool:
    """Whether the gaps are whole steps, to within the difference between months, and few times are missed."""
    steps = process.gaps[np.isfinite(process.gaps)] / process.step
    return bool(
        len(steps)
        and np.mean(np.abs(steps - np.maximum(steps.round(), 1)) < 0.12) > 0.95
        and steps.mean() < 3
    )


def _variances(found: _Explanation) -> list[float]:
    pairs = zip(found.structure.processes, found.structure.split(found.best.parameters), strict=True)
    return [process.variance(parameters) for process, parameters in pairs]


def _design_effect(found: _Explanation, errors: LatentErrors) -> float:
    """The variance of the best estimate of a mean, over what independent errors of that size would give."""
    return float(
        errors.values.sum() / errors.times(np.ones(len(errors.values))).sum() / (1 + sum(_variances(found)))
    )


def _measurements(
    context: ResidualContext, found: _Explanation, evidence: float, undecided: bool
) -> dict[str, Measurement]:
    """For each kind, that of its process with the largest variance."""
    variances, structure = _variances(found), found.structure
    parts = zip(
        variances, found.candidates, structure.processes, structure.split(found.best.parameters), strict=True
    )
    measured: dict[str, Measurement] = {}
    for variance, candidate, process, parameters in sorted(parts, key=lambda part: part[0]):
        share = variance / (1 + sum(variances))
        if isinstance(process, Field):
            each: Measurement = SpatialCorrelation(
                candidate.along, process.range(parameters), share, evidence, undecided
            )
        elif candidate.kind == "clustering":
            count = context.rows.count(candidate.along) if candidate.along else 0
            each = Clustering(candidate.along, count, share, evidence, undecided)
        else:
            assert isinstance(process, Markov | SecondOrder)
            markov = process if isinstance(process, Markov) else process.markov
            coefficients = process.coefficients(parameters)
            lag1 = coefficients[0] / (1 - sum(coefficients[1:]))
            each = Autocorrelation(
                candidate.along[0],
                candidate.series,
                coefficients,
                markov.step,
                _even(markov),
                tied=len(markov.gaps) < 0.9 * len(markov.nodes),
                share=1.0 if share > 0.99 else share,
                correlation=share * lag1,
                evidence=evidence,
                undecided=undecided,
            )
        measured[candidate.kind] = each
    return measured


def _checks(candidates: list[Candidate], measured: dict[str, Measurement]) -> tuple[Check, ...]:
    checks = []
    for kind in _KINDS:
        own = [candidate for candidate in candidates if candidate.kind == kind]
        along = tuple(dict.fromkeys(candidate.along for candidate in own if not candidate.in_model))
        if along:
            checks.append(
                Check(kind, "found" if kind in measured else "not_found", along, None, measured.get(kind))
            )
        elif own:
            checks.append(Check(kind, "allowed_for", tuple(each.along for each in own), "in_model"))
        else:
            checks.append(Check(kind, "not_checked", exemption="no_candidate"))
    return tuple(checks)
