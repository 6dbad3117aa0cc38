"""Whether data are those that a pyGAM model was fitted to, and if not, what is most likely wrong.

The saved coefficients give a fitted value for every row, so the saved deviance tests the features, the
response, the weights and the exposure at once, with no refit.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from edf_audit.engine.likelihoods.families import Family
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array
from edf_audit.sources.influence import working_weights
from edf_audit.sources.pygam.matrices import linear_predictor
from edf_audit.sources.pygam.pipeline import Scaling
from edf_audit.sources.pygam.sample import Sample, feature_matrix
from edf_audit.sources.pygam.stored import StoredGam

_EXACT = 1e-6  # pyGAM rounds weights and exposure to single precision
_ROUNDED = 1e-3  # at most; and never more than a tenth of what one row adds to the deviance
_SWAPS_TRIED = 28


@dataclass(frozen=True, eq=False)
class Reproduction:
    """The saved coefficients applied to a sample."""

    gam: StoredGam
    family: Family
    scaling: Scaling
    sample: Sample
    predictor: Array  # without the exposure

    @classmethod
    def of(cls, gam: StoredGam, family: Family, scaling: Scaling, sample: Sample) -> Reproduction:
        return cls(gam, family, scaling, sample, linear_predictor(gam, scaling.apply(sample.features)))

    @property
    def rates(self) -> tuple[Array, Array]:
        """pyGAM divides counts by their exposure or trials, and multiplies the weights by the same."""
        sample = self.sample
        size = (
            np.full(len(sample.rows), self.gam.settings.levels)
            if sample.exposure is None
            else sample.exposure
        )
        return sample.response / size, size * (1.0 if sample.weights is None else sample.weights)

    @property
    def deviance(self) -> float:
        response, weights = self.rates
        return float(weights @ self.family.deviance(response, self.family.link.mean(self.predictor)))

    @property
    def working_weights(self) -> Array:
        response, weights = self.rates
        if (expectile := self.gam.settings.expectile) is not None:
            weights = weights * np.where(response > self.predictor, expectile, 1 - expectile)
        return weights * working_weights(self.family, self.predictor)

    @property
    def exact(self) -> bool:
        return self._within(_EXACT)

    @property
    def matches(self) -> bool:
        """Data that were saved with fewer digits pass too, but only if their ranges are the model's."""
        rounded = self._within(min(_ROUNDED, 0.1 / self.gam.rows))
        return self.exact or (rounded and not self.misplaced(self.sample.names))

    def _within(self, tolerance: float) -> bool:
        return abs(self.deviance - self.gam.deviance) <= tolerance * abs(self.gam.deviance)

    def ranges(self) -> dict[int, tuple[float, ...]]:
        """The range of each feature whose edge knots record it, in the table's units."""
        recorded = [margin for margin in self.gam.margins if not margin.edges_given]
        return {m.feature % self.gam.features: self.scaling.undo(m.data_range, m.feature) for m in recorded}

    def misplaced(self, names: Sequence[str]) -> list[int]:
        return [feature for feature, ends in self.ranges().items() if not self.spans(names[feature], ends)]

    def spans(self, name: str, ends: Sequence[float]) -> bool:
        column = self.sample.source.numbers(name)[self.sample.rows]
        return bool(
            np.allclose([column.min(), column.max()], ends, rtol=1e-6, atol=1e-3 * (ends[1] - ends[0]))
        )

    def with_columns(self, names: Sequence[str]) -> Reproduction:
        features = feature_matrix(self.gam, self.sample.source, names)[self.sample.rows]
        sample = replace(self.sample, names=tuple(names), features=np.nan_to_num(features))
        return self.of(self.gam, self.family, self.scaling, sample)


def mismatch(attempt: Reproduction) -> DataError:
    """Try the usual slips. One that reproduces the fit is the cause; failing that, name the likeliest."""
    for columns in _arrangements(attempt):
        flags = [] if columns is attempt else ["--columns", ",".join(columns.sample.names)]
        for cause, more, sample in _corrections(columns.sample, attempt.gam):
            if replace(columns, sample=sample).matches:
                causes = ["the columns are wrong or in another order"] * bool(flags) + [cause] * bool(cause)
                cure = f" They do with {shlex.join(flags + more)}" if flags or more else ""
                return DataError(f"The data do not reproduce the saved fit: {', and '.join(causes)}.{cure}")
    return DataError(f"The data do not reproduce the saved fit: {_likeliest_cause(attempt)}")


def _arrangements(attempt: Reproduction) -> Iterator[Reproduction]:
    """The columns as given; placed by their ranges; and, if the ranges cannot tell, swapped in pairs."""
    yield attempt
    names = list(attempt.sample.names)
    if attempt.misplaced(names):
        if placed := _placed_by_range(attempt):
            yield attempt.with_columns(placed)
        return
    for first, second in islice(combinations(range(len(names)), 2), _SWAPS_TRIED):
        swapped = names.copy()
        swapped[first], swapped[second] = names[second], names[first]
        if set(swapped) <= attempt.sample.source.numeric_columns.keys() and not attempt.misplaced(swapped):
            yield attempt.with_columns(swapped)


def _placed_by_range(attempt: Reproduction) -> list[str] | None:
    given = attempt.sample.names
    numeric = attempt.sample.source.numeric_columns
    unused = [name for name in dict.fromkeys([*given, *numeric]) if name in numeric]
    placed = {}
    for feature, ends in attempt.ranges().items():
        found = [name for name in unused if attempt.spans(name, ends)]
        if not found:
            return None
        placed[feature] = given[feature] if given[feature] in found else found[0]
        unused.remove(placed[feature])
    if len(unused) < len(given) - len(placed):
        return None
    return [placed[feature] if feature in placed else unused.pop(0) for feature in range(len(given))]


def _corrections(sample: Sample, gam: StoredGam) -> Iterator[tuple[str, list[str], Sample]]:
    """Each other reading of the response, weights and exposure: its cause, its options and its sample."""
    yield "", [], sample
    yield "the model was fitted without weights", [], replace(sample, weights=None)
    yield "the model was fitted without an exposure", [], replace(sample, exposure=None)
    for name, values in sample.source.numeric_columns.items():
        column = values[sample.rows]
        yield "the response is another column", ["--response", name], replace(sample, response=column)
        yield "the weights are missing or wrong", ["--weights", name], replace(sample, weights=column)
        if gam.settings.distribution == "poisson":
            exposed = replace(sample, exposure=column, weights=_unless_same(sample.weights, column))
            yield "the exposure is missing or wrong", ["--exposure", name], exposed


def _unless_same(weights: Array | None, exposure: Array) -> Array | None:
    """An exposure is easily given as weights."""
    return None if weights is None or np.array_equal(weights, exposure) else weights


def _likeliest_cause(attempt: Reproduction) -> str:
    sample, gam = attempt.sample, attempt.gam
    if misplaced := attempt.misplaced(sample.names):
        feature = misplaced[0]
        (low, high), column = attempt.ranges()[feature], sample.features[:, feature]
        return (
            f"feature {feature} ran from {low:.6g} to {high:.6g}, but '{sample.names[feature]}' runs from "
            f"{column.min():.6g} to {column.max():.6g}. This is another file, or the columns are wrong, in "
            "another order or transformed. Name them with --columns."
        )
    forgotten = "weights or an exposure" if gam.settings.distribution == "poisson" else "weights"
    return (
        f"their deviance is {attempt.deviance:.6g}, and the model's was {gam.deviance:.6g}. The features "
        f"have the right ranges, so the response is probably wrong or transformed, or the fit had "
        f"{forgotten}, which pyGAM does not keep."
    )
