"""The model with only k raised."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from edf_audit.fitting import Fit, Model
from edf_audit.model import thresholds
from edf_audit.model.errors import FitError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.spec import ModelSpec, Size
from edf_audit.searching.gain import BasisFit
from edf_audit.searching.ladder import Ladder

_LEAST_K = 5


@dataclass(frozen=True, eq=False)
class Resized:
    fit: Fit
    held: frozenset[int] = frozenset()  # smooths whose λ the usual search would miss

    @property
    def held_lambdas(self) -> list[tuple[float, ...]]:
        """As mgcv takes them: a negative one is estimated."""
        return [sp if index in self.held else (-1.0,) * len(sp) for index, sp in enumerate(self.fit.sp)]


def resize(
    ladder: Ladder, wanted: Sequence[Size], needed_edf: Mapping[int, float], loaded: LoadedModel
) -> Resized:
    """Each smooth at the k wanted, fitted as the source's own search would fit it, unless that misses."""
    model, gap = ladder.model, thresholds.OTHER_OPTIMUM_EDF_GAP
    sizes = as_written(wanted, model.spec)
    sizes = _fewer_than_rows(ladder, sizes, loaded.library.needs_more_rows_than_coefficients)
    usual = next((fit for fit in ladder.fits if list(fit.sizes) == sizes), None)
    helped = loaded.library.selects_lambda and (ladder.guided or loaded.spec != model.spec)
    if usual is None or (helped and not _reached_unaided(ladder, usual)):
        try:
            usual = model.fit(sizes, near=ladder.last)
        except FitError:
            return Resized(ladder.last)
    gains = ladder.by_reml()[1]
    rough = {i: gains.at(i, sizes[i]) for i, edf in needed_edf.items() if edf > usual.edf[i] + gap}
    return rougher_optimum(model, usual, rough)


def rougher_optimum(model: Model, usual: Fit, rough: Mapping[int, BasisFit]) -> Resized:
    """From the usual start a fast cycle can end as a straight line, however large k is.

    So the λ in ``rough`` are held, if that is decisively better.
    """
    held = {i: fit for i, fit in rough.items() if fit.edf > usual.edf[i] + thresholds.OTHER_OPTIMUM_EDF_GAP}
    if not held:
        return Resized(usual)
    sp = [held[i].lambdas if i in held else smooth.sp for i, smooth in enumerate(model.spec.smooths)]
    try:
        other = model.fit(usual.sizes, sp=sp, start=usual.sp, near=usual)
    except FitError:
        return Resized(usual)
    saved = (usual.solution.deviance - other.solution.deviance) / other.scale
    better = saved - 2 * (other.edf_total - usual.edf_total) > thresholds.DECISIVE
    return Resized(other, frozenset(held)) if better and other.converged else Resized(usual)


def _reached_unaided(ladder: Ladder, fit: Fit) -> bool:
    """Whether REML from the usual start comes to the same optimum, on the cheap working model."""
    if fit.estimate.problem.method == "GCV":
        return False
    gains = ladder.by_reml()[1]
    # The working model's edf is a little off the fit's, so it is compared with its own where that is known.
    aided = gains.fit.edf if gains.fit.sizes == fit.sizes else fit.edf
    found = gains.working.fit(fit.sizes).edf
    return bool(np.abs(np.subtract(aided, found)).max() < thresholds.OTHER_OPTIMUM_EDF_GAP)


def as_written(sizes: Sequence[Size], spec: ModelSpec) -> list[Size]:
    """The levels of a ``by`` are one term, and linked smooths have one basis: all get the largest k."""
    sizes = _shared(sizes, [smooth.call for smooth in spec.smooths])
    return _shared(sizes, [smooth.link or index for index, smooth in enumerate(spec.smooths)])


def _shared(sizes: Sequence[Size], calls: list[Hashable]) -> list[Size]:
    largest: dict[Hashable, Size] = {}
    for size, call in zip(sizes, calls, strict=True):
        largest[call] = tuple(map(max, size, largest.get(call, size)))
    return [largest[call] for call in calls]


def _fewer_than_rows(ladder: Ladder, sizes: list[Size], below_own: bool) -> list[Size]:
    """The term with the most columns for its edf gives one up first, down to its own k or ``below_own``."""
    limits, smooths, edf = ladder.limits, ladder.model.spec.smooths, ladder.last.edf
    spare = ladder.last.observed.n - len(ladder.last.design.names)
    while sum(map(prod, sizes)) >= spare if below_own else not limits.fewer_than_rows(sizes):
        least = {i: (_LEAST_K,) * len(sizes[i]) if below_own else limits.own[i] for i in limits.growable}
        able = [(i, m) for i in least for m, k in enumerate(sizes[i]) if k > least[i][m]]
        if not able:
            break
        spare_share = {i: limits.columns(i, sizes[i]) / (edf[i] + 2) for i in least}
        index, margin = max(able, key=lambda at: (spare_share[at[0]], sizes[at[0]][at[1]]))
        lower = tuple(k - (m == margin) for m, k in enumerate(sizes[index]))
        together = [i for i, smooth in enumerate(smooths) if smooth.call == smooths[index].call]
        sizes = [lower if i in (*together, *limits.linked(index)) else size for i, size in enumerate(sizes)]
    return sizes
