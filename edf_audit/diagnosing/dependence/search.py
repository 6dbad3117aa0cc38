"""The cheapest explanation of what lies beyond the model's own bases.

An explanation is white noise plus latent processes, with or without further detail in the curves. Each has a
marginal likelihood and a cost. As a cycle, a spike or a band of power can be explained as part of a curve, it
is not mistaken for correlation, as it is by a plain refit with AR errors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, coordinates, series_of
from edf_audit.diagnosing.dependence.columns import detail_model
from edf_audit.diagnosing.dependence.declared import variants_of
from edf_audit.engine.error_models.against_detail import Estimate
from edf_audit.engine.error_models.latent import LatentErrors, LatentStructure
from edf_audit.engine.error_models.processes import Field, Intercepts, Markov, Process, SecondOrder
from edf_audit.model import thresholds
from edf_audit.model.frame import Array, values
from edf_audit.model.spec import CorrelationSpec
from edf_audit.model.spec.family import WITH_SPREAD

_IMPRECISION = 1.0  # of a minimum along a flat ridge
_MOST_BAND = 300_000  # entries in the band of a structure of two processes; those of its border cost half


@dataclass(frozen=True, eq=False)
class Explanation:
    candidates: tuple[Candidate, ...]  # one for each process
    structure: LatentStructure
    smooth: Estimate  # with no detail in the curves
    rough: Estimate
    cost: float

    @property
    def best(self) -> Estimate:
        return min(self.smooth, self.rough, key=lambda estimate: estimate.value)

    @property
    def detailed(self) -> bool:
        return self.best is not self.smooth

    @property
    def value(self) -> float:
        return self.best.value + self.cost

    @property
    def variances(self) -> list[float]:
        pairs = zip(self.structure.processes, self.structure.split(self.best.parameters), strict=True)
        return [process.variance(parameters) for process, parameters in pairs]


def latent_errors(processes: Sequence[Process], parameters: Array, context: ResidualContext) -> LatentErrors:
    return LatentErrors(_structure(context, processes, slice(None)), parameters)


def _structure(
    context: ResidualContext, processes: Sequence[Process], rows: Array | slice
) -> LatentStructure:
    """A series is as wide as the errors are, in a model that has a correlation or a spread of its own."""
    weights = context.weights[rows]
    if context.spec.errors.correlation or context.fit.family.name in WITH_SPREAD:
        return LatentStructure(weights, processes, np.where(weights > 0, weights, 1) ** -0.5)
    return LatentStructure(weights, processes, 1.0 if context.spread is None else context.spread[rows])


def _nearest(own: CorrelationSpec, markov: Markov) -> Process:
    """To a model's own correlation. White noise beside it stands for a nugget or a moving average."""
    process: Process = markov.fixed_at(own.values[0]) if own.fixed else markov
    if own.p > 1 and markov.even:
        process = SecondOrder(markov)
    return process if own.nugget or own.q else process.noiseless()


class Search:
    """``declared`` is the model's own series, which then has to be beaten in place of independence."""

    def __init__(self, context: ResidualContext, worth: list[Candidate], declared: Candidate | None) -> None:
        self._context, self._worth = context, worth
        self._model, self._rows = detail_model(context, [*worth, *filter(None, [declared])])
        self._rough = self._model.independent(True) if context.suspects else Estimate(np.empty(0), np.inf)
        self._smooth = self._model.independent(False).value
        self.baseline = min(self._smooth, self._rough.value)
        self.own: Explanation | None = None
        if declared and (own := context.spec.errors.correlation):
            process = self._process(declared, self._rows)
            assert isinstance(process, Markov)
            self.own = self._explain((declared,), [_nearest(own, process)])
            self.baseline, self._smooth = self.own.value, self.own.smooth.value + self.own.cost

    def best(self, cost: float) -> Explanation | None:
        """If it beats the baseline by ``cost``.

        Beside detail it must do so decisively, or it could be making up for a spectrum that fits roughly.
        That holds as far as it keeps the detail that independent errors need, and does not replace it.
        """
        found: list[Explanation] = []
        if self.own and self.own.detailed:  # the detail may be making up for the model's own errors
            others = variants_of(self._context, self.own.candidates[0])
            self._worth = list(dict.fromkeys([*self._worth, *others]))
        for candidate in self._worth if self._model.residual_df > 10 else ():
            # Where the residuals show nothing, dependence can only matter as a rival to the detail.
            rival = min([self.baseline, *(each.value for each in found)]) + thresholds.DECISIVE
            ceiling = rival if candidate.score < 2 and not (candidate.named or candidate.declared) else np.inf
            hopeless = rival + thresholds.DECISIVE if found else np.inf
            found.append(
                self._explain((candidate,), [self._process(candidate, self._rows)], ceiling, hopeless)
            )
        best = min(found, key=lambda each: each.value, default=None)
        if best is None or best.value > self.baseline + thresholds.DECISIVE:
            return None
        if best.candidates[0].kind == "autocorrelation":  # in a surface's covariate, it may imitate a field
            near = min(best.value + thresholds.DECISIVE, self.baseline)
            fields = (each for each in found if each.candidates[0].kind == "spatial_correlation")
            best = next((each for each in fields if each.value < near), best)
        best = self._extended(best)
        if best.value < self.baseline + thresholds.PARAMETER_COST + _IMPRECISION:
            self._allow_latent_noise()
        # A near tie with a rough curve is no reason to doubt what the user said, or what the data show.
        first = best.candidates[0]
        trusted = first.named or first.declared or first.sites or first.score > np.sqrt(cost)
        # For sites and for what the user named, a suspect alone shows that there is something to explain.
        given = first.sites or first.named
        disputed = self.baseline < self._smooth - cost or (given and self._context.suspects)
        to_beat = self.baseline if trusted and disputed else self.baseline - cost
        if best.value > to_beat + thresholds.PARAMETER_COST + _IMPRECISION:
            return None
        best = self._simplified(best)
        kept = min((best.rough.edf + 1) / (self._rough.edf + 1), 1)
        value = min(best.smooth.value, best.rough.value + kept * thresholds.DECISIVE) + best.cost
        return best if value < to_beat else None

    @property
    def tempting(self) -> bool:
        """Whether detail is decisive under independent errors."""
        return bool(self._smooth - self._rough.value > thresholds.DECISIVE)

    def undecided(self, found: Explanation) -> bool:
        """Whether a rough curve with independent errors is not decisively worse."""
        return bool(self._rough.value - found.value < thresholds.DECISIVE + thresholds.DEPENDENCE_COST)

    def on_all_rows(self, found: Explanation) -> tuple[Process, ...]:
        every = np.arange(self._context.rows.n)
        if len(self._rows) == len(every):
            return found.structure.processes
        processes = (self._process(candidate, every) for candidate in found.candidates)
        return tuple(
            SecondOrder(process)
            if isinstance(process, Markov) and isinstance(sampled, SecondOrder)
            else process
            for process, sampled in zip(processes, found.structure.processes, strict=True)
        )

    def _allow_latent_noise(self) -> None:
        """Where weights differ, a latent process also changes the rows' variances, which is no dependence."""
        context, cost = self._context, thresholds.PARAMETER_COST
        if self.own or context.spread is not None or not np.ptp(context.weights[self._rows]):
            return
        noise = Intercepts(self._rows)
        structure = _structure(context, [noise], self._rows)
        smooth = self._model.estimate(structure, list(noise.starts), False)
        self._smooth = min(self._smooth, smooth.value + cost)
        if context.suspects:
            rough = self._model.estimate(
                structure, [smooth.parameters, *noise.starts], True, self._rough.value
            )
            self._rough = min(self._rough, replace(rough, value=rough.value + cost), key=lambda e: e.value)
        self.baseline = min(self._smooth, self._rough.value)

    def _explain(
        self,
        candidates: tuple[Candidate, ...],
        processes: Sequence[Process],
        ceiling: float = np.inf,
        hopeless: float = np.inf,
        first: Explanation | None = None,
    ) -> Explanation:
        """Detail is tried if the value without it is below ``ceiling``, and pursued if below ``hopeless``.

        ``first`` has one process less.
        """
        structure = _structure(self._context, processes, self._rows)
        if first and structure.count * (structure.width + structure.border / 2) > _MOST_BAND:
            return first
        cost = thresholds.PARAMETER_COST * sum(process.free_parameters for process in processes)
        cost += thresholds.DEPENDENCE_COST * (
            len(set(candidates)) - 1 - sum(c.named for c in set(candidates))
        )

        def starts(known: Estimate | None) -> list[Array]:
            kept = known.parameters if known else np.empty(0)
            return [np.concatenate(pair) for pair in product([kept], processes[-1].starts)]

        smooth = rough = self._model.estimate(structure, starts(first.smooth if first else None), False)
        if self._context.suspects and smooth.value + cost < ceiling:
            grid = np.array(starts(first.rough if first else None))
            axes = np.eye(grid.shape[1], dtype=bool)
            beside = [np.where(axis, x, smooth.parameters) for axis in axes for x in np.unique(grid[:, axis])]
            rough = self._model.estimate(
                structure, [smooth.parameters, grid[0], *beside], True, hopeless - cost
            )
        return Explanation(candidates, structure, smooth, rough, cost)

    def _extended(self, single: Explanation) -> Explanation:
        """AR(2) in place of AR(1); or a second process: another candidate, or longer memory."""
        (candidate,), (process,) = single.candidates, single.structure.processes
        others, trials = (
            [other for other in self._worth if other is not candidate and not other.runs],
            [single],
        )
        bounds = single.smooth.value + single.cost, single.value + thresholds.DECISIVE / 2
        if isinstance(process, Markov) and not candidate.runs:
            others.append(candidate)
            if process.even:
                trials.append(self._explain((candidate,), [SecondOrder(process)], *bounds))
        for other in others:
            second = self._process(other, self._rows)
            trials.append(self._explain((candidate, other), [process, second], *bounds, single))
        return min(trials, key=lambda each: each.value)

    def _simplified(self, found: Explanation) -> Explanation:
        """A series with no white noise beside it, if that fits as well."""
        process, *others = found.structure.processes
        markov = process.markov if isinstance(process, SecondOrder) else process
        if others or self._model.scale or not isinstance(markov, Markov) or markov.tied:
            return found
        ceiling = np.inf if found.detailed else found.value + thresholds.DECISIVE
        alone = self._explain(found.candidates, [process.noiseless(found.best.parameters)], ceiling)
        return min(found, alone, key=lambda each: each.value)

    def _process(self, candidate: Candidate, rows: Array) -> Process:
        index = self._context.rows
        if candidate.kind == "spatial_correlation":
            return Field(coordinates(self._context, candidate.along)[rows])
        if candidate.kind == "clustering" and not candidate.runs:
            return Intercepts(index.groups(candidate.along).index[rows])
        series = series_of(self._context, candidate)[rows]
        return Markov(values(index.frame[candidate.along[0]])[rows].astype(float), series)
