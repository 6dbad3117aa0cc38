"""The cheapest explanation of what lies beyond the model's own bases.

An explanation is white noise plus latent processes, with or without further detail in the curves. Each has a
marginal likelihood and a cost. As a cycle, a spike or a band of power can be explained as part of a curve, it
is not mistaken for correlation, as it is by a plain refit with AR errors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, coordinates, is_factor, loadings, markov_of
from edf_audit.diagnosing.dependence.columns import detail_model
from edf_audit.diagnosing.dependence.declared import variants_of
from edf_audit.diagnosing.dependence.windows import period_of
from edf_audit.engine.error_models.against_detail import Estimate
from edf_audit.engine.error_models.latent import LatentErrors, LatentStructure
from edf_audit.engine.error_models.processes import Field, Intercepts, Markov, Process
from edf_audit.engine.error_models.series import Gliding, Rolling, Seasonal, SecondOrder, Variant
from edf_audit.model import thresholds
from edf_audit.model.frame import Array
from edf_audit.model.spec import CorrelationSpec
from edf_audit.model.spec.family import WITH_SPREAD

# A Tweedie's weights follow its mean, so errors that were scaled by them could pass for a curve.
_FREE_SPREAD = set(WITH_SPREAD) - {"twlss"}
_LEAST_SHARING = 3
_IMPRECISION = 1.0  # of a minimum along a flat ridge
_MOST_BAND = 300_000  # entries in the band of a structure of two processes; those of its border cost half


@dataclass(frozen=True, eq=False)
class Explanation:
    candidates: tuple[Candidate, ...]  # one for each process
    structure: LatentStructure
    smooth: Estimate  # with no detail in the curves
    rough: Estimate
    cost: float
    beside_own: bool = False  # its first process is the model's own, and so no finding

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


def latent_errors(
    processes: Sequence[Process], parameters: Array, scaled: bool, context: ResidualContext
) -> LatentErrors:
    return LatentErrors(_structure(context, processes, slice(None), scaled), parameters)


def _structure(
    context: ResidualContext, processes: Sequence[Process], rows: Array | slice, scaled: bool
) -> LatentStructure:
    """A ``scaled`` series or field is as wide as each row's errors are."""
    weights = context.weights[rows]
    if scaled:
        return LatentStructure(weights, processes, np.where(weights > 0, weights, 1) ** -0.5)
    return LatentStructure(weights, processes, 1.0 if context.spread is None else context.spread[rows])


def _nearest(own: CorrelationSpec, markov: Markov) -> Process:
    """To a model's own correlation. White noise beside it stands for a nugget or a moving average."""
    process: Process = markov.fixed_at(own.values[0]) if own.fixed else markov
    if own.p > 1 and markov.even:
        process = SecondOrder(markov)
    return process if own.nugget or own.q else process.noiseless()


def _is_shared(found: Explanation) -> bool:
    """Whether several rows take each value of the process, as replicates do."""
    process = found.structure.processes[found.beside_own]
    process = process.markov if isinstance(process, Variant) else process
    return isinstance(process, Intercepts) or (isinstance(process, Markov) and process.tied)


class Search:
    """``declared`` is the model's own series, which then has to be beaten in place of independence."""

    def __init__(self, context: ResidualContext, worth: list[Candidate], declared: Candidate | None) -> None:
        self._context, self._declared = context, declared
        self._worth = list(dict.fromkeys(each for one in worth for each in (replace(one, window=0), one)))
        self._model, self._rows = detail_model(context, [*worth, *filter(None, [declared])])
        self._rough = self._model.independent(True) if context.suspects else Estimate(np.empty(0), np.inf)
        self._smooth = self._model.independent(False).value
        self.baseline = min(self._smooth, self._rough.value)
        self.scaled = bool(context.spec.errors.correlation) or context.fit.family.name in _FREE_SPREAD
        self.own: Explanation | None = None
        if declared and (own := context.spec.errors.correlation):
            declared = replace(declared, window=0)
            process = self._process(declared, self._rows)
            assert isinstance(process, Markov)
            self.own = self._explain((declared,), [_nearest(own, process)])
            self.baseline, self._smooth = self.own.value, self.own.smooth.value + self.own.cost

    def best(self, cost: float) -> Explanation | None:
        """If it beats the baseline by ``cost``."""
        found: list[Explanation] = []
        open_scaling = self._weights_may_scale()
        if self.own and self.own.detailed:  # the detail may be making up for the model's own errors
            others = [*variants_of(self._context, self.own.candidates[0]), *filter(None, [self._declared])]
            self._worth = list(dict.fromkeys([*self._worth, *others]))
        for candidate in self._worth if self._model.residual_df > 10 else ():
            # Where the residuals show nothing, dependence can only matter as a rival to the detail.
            rival = min([self.baseline, *(each.value for each in found)]) + thresholds.DECISIVE
            shown = candidate.score >= 2 or candidate.named or candidate.declared or candidate.window
            ceiling = np.inf if shown else rival
            hopeless = rival + thresholds.DECISIVE if found else np.inf
            explain = partial(self._explain, (candidate,), [self._process(candidate, self._rows)], ceiling)
            found.append(explain(hopeless))
            if open_scaling and candidate.kind != "clustering":  # the first series or field settles it
                open_scaling, self.scaled = False, not self.scaled
                if (other := explain(hopeless)).value < found[-1].value:
                    found[-1] = other
                else:
                    self.scaled = not self.scaled
        found += self._beside_own()
        if not found or (best := self._cheapest(found)).value > self.baseline + thresholds.DECISIVE:
            return None
        if best.candidates[0].kind == "autocorrelation":  # in a surface's covariate, it may imitate a field
            near = min(best.value + thresholds.DECISIVE, self.baseline)
            fields = (each for each in found if each.candidates[0].kind == "spatial_correlation")
            best = next((each for each in fields if each.value < near), best)
        if len(best.candidates) == 1:
            best = self._extended(best)
        if best.value < self.baseline + thresholds.PARAMETER_COST + _IMPRECISION:
            self._allow_latent_noise()
        # A near tie with a rough curve is no reason to doubt what the user said, or what the data show.
        first = best.candidates[best.beside_own]
        shown = first.score > np.sqrt(cost) or first.window
        trusted = first.named or first.declared or shown or _is_shared(best)
        to_beat = min(self.baseline, self._smooth - cost) if trusted else self.baseline - cost
        if (first.sites or first.named) and self._context.suspects:  # there is something to explain
            to_beat = self.baseline
        if best.value > to_beat + thresholds.PARAMETER_COST + _IMPRECISION:
            return None
        best = self._simplified(best)
        return best if self._standing(best) < to_beat else None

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
        pairs = zip(found.candidates, found.structure.processes, strict=True)
        return tuple(
            sampled.on(markov_of(self._context, candidate, every))
            if isinstance(sampled, Variant)
            else self._process(candidate, every)
            for candidate, sampled in pairs
        )

    def _standing(self, found: Explanation) -> float:
        """Errors beside detail must win decisively, or they could be making up for a rough spectrum.

        That holds as far as they keep the detail that independent errors need, and do not replace it.
        """
        kept = min((found.rough.edf + 1) / (self._rough.edf + 1), 1)
        return min(found.smooth.value, found.rough.value + kept * thresholds.DECISIVE) + found.cost

    def _cheapest(self, found: list[Explanation]) -> Explanation:
        """Of those that stand against the baseline, if any do."""
        return min(found, key=lambda each: (self._standing(each) >= self.baseline, each.value))

    def _weights_may_scale(self) -> bool:
        """A row's precision may be that of its whole error, or only of the noise beside a series or field."""
        context = self._context
        precisions = self.scaled or (context.spec.weights and context.fit.family.linear)
        return bool(
            precisions and not context.spec.errors.correlation and np.ptp(context.weights[self._rows])
        )

    def _allow_latent_noise(self) -> None:
        """Where weights differ, a latent process also changes the rows' variances, which is no dependence."""
        context, cost = self._context, thresholds.PARAMETER_COST
        if self.own or context.spread is not None or not np.ptp(context.weights[self._rows]):
            return
        noise = Intercepts(self._rows)
        structure = _structure(context, [noise], self._rows, False)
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
        structure = _structure(self._context, processes, self._rows, self.scaled)
        if first and structure.count * (structure.width + structure.border / 2) > _MOST_BAND:
            return first
        parameters = sum(process.free_parameters + isinstance(process, Rolling) for process in processes)
        cost = thresholds.PARAMETER_COST * parameters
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

    def _beside_own(self) -> list[Explanation]:
        """Each other candidate as a second process, beside the model's own errors as they are."""
        if (own := self.own) is None:
            return []
        bounds = own.smooth.value + own.cost, own.value + thresholds.DECISIVE / 2
        others = (other for other in self._worth if not (other.declared or other.runs))
        trials = (
            self._explain(
                (*own.candidates, other),
                [*own.structure.processes, self._process(other, self._rows)],
                *bounds,
                own,
            )
            for other in others
        )
        return [replace(each, beside_own=True) for each in trials if each is not own]

    def _extended(self, single: Explanation) -> Explanation:
        """Another kind of series in place of AR(1), and then a second process: longer memory, or another."""
        (candidate,), (process,) = single.candidates, single.structure.processes
        same, trials = (candidate, replace(candidate, window=0)), [single]
        bounds = single.smooth.value + single.cost, single.value + thresholds.DECISIVE / 2
        pairs = []
        if isinstance(process, Markov) and not candidate.runs:
            trials += [
                self._explain((candidate,), [each], *bounds) for each in self._variants(candidate, process)
            ]
            pairs = [(single, candidate)]
        best = self._cheapest(trials)
        pairs += [(best, other) for other in self._worth if not (other in same or other.runs or other.window)]
        for first, other in pairs:
            processes = [*first.structure.processes, self._process(other, self._rows)]
            bounds = first.smooth.value + first.cost, first.value + thresholds.DECISIVE / 2
            trials.append(self._explain((candidate, other), processes, *bounds, first))
        return self._cheapest(trials)

    def _variants(self, candidate: Candidate, markov: Markov) -> Iterator[Process]:
        if markov.even:
            yield SecondOrder(markov)
        if period := period_of(self._context, markov, self._rows):
            yield Seasonal(markov, period)
        if self._share_curves(candidate):
            yield Gliding(markov)

    def _share_curves(self, candidate: Candidate) -> bool:
        """Whether several series have each curve in common. Otherwise smooth errors would be a curve."""
        rows, smooths = self._context.rows, self._context.spec.smooths
        levels = {name for each in smooths if not each.random for name in (*each.variables, each.by) if name}
        counts = [rows.count((name,)) for name in levels if is_factor(self._context, name)]
        return bool(candidate.series) and rows.count(candidate.series) >= _LEAST_SHARING * max(
            counts, default=1
        )

    def _simplified(self, found: Explanation) -> Explanation:
        """A series with no white noise beside it, if that fits as well."""
        process, *others = found.structure.processes
        markov = process.markov if isinstance(process, SecondOrder | Seasonal) else process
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
            return Intercepts(
                index.groups(candidate.along).index[rows], loadings(self._context, candidate)[rows]
            )
        markov = markov_of(self._context, candidate, rows)
        return Rolling(markov, candidate.window) if candidate.window else markov
