"""The rows and columns on which dependent errors are weighed against rough curves."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from edf_audit.bases.frequency import as_waves
from edf_audit.bases.registry import curve_count
from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import LEAST_VALUES, Candidate, in_time
from edf_audit.engine.columns import Block
from edf_audit.engine.detail import Residuals, waves_of_levels
from edf_audit.engine.error_models.against_detail import Costs, Detail, DetailModel
from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.spectrum import Spectrum
from edf_audit.model import thresholds
from edf_audit.model.frame import Array, Factor, numeric, values
from edf_audit.model.spec import SmoothSpec
from edf_audit.model.spec.family import WITH_SPREAD

_MOST_ROWS = 4000
_MOST_FIXED = 130  # columns, beyond which only some levels of a factor are examined
_MOST_DETAIL = 240
_MOST_FEATURED = 3  # curves that are searched for cycles, bumps and steps
_FINEST = 0.55  # of the distinct values. Power that reached them all could pass for any errors
_LEAST_COSINES = 60
_RIDGE = 1e-10
_STRETCH = 50  # neighbouring rows that are sampled together


def detail_model(context: ResidualContext, candidates: Sequence[Candidate]) -> tuple[DetailModel, Array]:
    """With the rows that it covers. A smooth that has no part in any candidate is taken out of the data."""
    smooths, large, working = context.spec.smooths, context.gains.fit, context.working
    names = set().union(*(candidate.names for candidate in candidates))
    names |= {name for each in candidates if each.series for name in _factors_of(context, each.series)}
    involved = [i for i, smooth in enumerate(smooths) if names & {*smooth.variables, smooth.by}]
    suspects = sorted(context.suspects, key=lambda i: (i not in involved, -context.suspects[i].value))
    suspects = [i for place, i in enumerate(suspects) if i in involved or place < _MOST_FEATURED]
    own = working.terms(context.gains.limits.own)
    rows = _sample(context, candidates[0], {i: own[i + 1].block.columns for i in involved})
    roots = np.sqrt(context.weights[rows])[:, None]
    data = context.data - sum(
        large.smooth_values(i) for i in range(len(smooths)) if i not in involved + suspects
    )
    blocks = [own[0].block, *(own[i + 1].block for i in involved if i not in suspects)]
    fixed = [roots * _present(block, rows)[0] for block in blocks]
    fixed += [roots * _level_trends(context, each, rows) for each in candidates if each.series]
    suspects = [index for index in suspects if context.rows.of(smooths[index])[rows].any()]
    details = [Detail(_MOST_DETAIL, roots * each[rows, None]) for each in _spreads(context) if suspects]
    features = [np.empty((len(rows), 0))]
    for index in suspects:
        basis = _present(own[index + 1].block, rows)[0]
        fixed.append(roots * basis)
        details += _ridges(context, smooths[index], candidates, rows)
        details.append(_beyond(context, index, rows, basis, _MOST_DETAIL // len(suspects)))
        if index in suspects[:_MOST_FEATURED]:
            features += [
                _features(context, index, rows, mask, basis) for mask in _featured(context, index, rows)
            ]
    features += _common_features(context, suspects[:_MOST_FEATURED], candidates, rows)
    costs = Costs(thresholds.SPECTRUM_COST, thresholds.FEATURE_COST)
    scale, scaled = context.noise_scale, roots[:, 0] * data[rows]
    own_columns = np.hstack(fixed)
    shared, waves = _shared_detail(context, suspects, rows, scaled, own_columns)
    pairs = roots * np.hstack(features)
    return DetailModel(scaled, own_columns, [*shared, *details], pairs, scale, costs, waves), rows


def _spreads(context: ResidualContext) -> list[Array]:
    """A spread that follows the mean has the curve's shape, which errors as wide as it could claim."""
    if context.spec.family.name in WITH_SPREAD:
        return [np.where(context.used, context.weights, 1) ** -0.5]
    return [] if context.spread is None else [context.spread]


def _factors_of(context: ResidualContext, series: tuple[str, ...]) -> list[str]:
    """Those that name the same series. Their effects take up its means, which REML has to allow for."""
    count, frame = context.rows.count, context.rows.frame
    factors = (name for name in context.covariates if isinstance(frame[name], Factor))
    return [name for name in factors if count((name,)) == count((name, *series)) == count(series)]


def _sample(context: ResidualContext, candidate: Candidate, columns: dict[int, int]) -> Array:
    """All rows if they and the columns are few. Otherwise whole levels, groups or stretches, at random."""
    rows, used = context.rows, np.flatnonzero(context.used)
    share = min(_MOST_ROWS / len(used), 1)
    smooths = [context.spec.smooths[index] for index in columns]
    factors = {n for s in smooths for n in (*s.variables, s.by) if n and isinstance(rows.frame[n], Factor)}
    widest = max(sorted(factors), key=lambda name: rows.count((name,)), default=None)
    grouped = candidate.along if candidate.kind == "clustering" and not candidate.runs else candidate.series
    if widest and sum(columns.values()) > _MOST_FIXED:
        grouped, share = (widest,), min(share, _MOST_FIXED / sum(columns.values()))
    if share == 1:
        return used
    if grouped and rows.count(grouped) * share >= 3:
        units = rows.groups(grouped).index
    elif candidate.kind == "spatial_correlation":
        return np.sort(rows.sample(used, _MOST_ROWS))
    else:
        order = in_time(context, candidate)
        units = np.argsort(order) // (_STRETCH * (rows.count(grouped) if grouped else 1))
    ranks = np.random.default_rng(context.options.seed).permutation(units.max() + 1)
    for index in context.suspects:  # a level that seems to need a larger k comes first
        if grouped == (context.spec.smooths[index].by,):
            ranks[units[rows.of(context.spec.smooths[index])]] -= len(ranks)
    return used[ranks.argsort().argsort()[units[used]] < max(share * len(ranks), 1)]


def _beyond(context: ResidualContext, index: int, rows: Array, own: Array, most: int) -> Detail:
    """A large basis from smooth to rough, without as many waves as the ``own`` columns hold best."""
    gains, gain = context.gains, context.suspects[index]
    sizes = gains.limits.path(
        index, gain.best.size if gain.material else gains.limits.largest_sizes(index)[-1]
    )
    ample = (size for size in sizes if gain.material and prod(size) >= 4 * prod(gain.enough.size))
    size = next(ample, sizes[-1])
    large = gains.working.profile(gains.fit, index, size)
    waves, weights = as_waves(context.spec.smooths[index], large.term, large.lambdas)
    columns, present = _present(waves, rows)
    gram, penalty = columns.T @ columns, weights[present]
    # The penalty's own eigenvectors need not be waves: those of a thin plate at full rank are not.
    roughness = (penalty / gram.diagonal())[penalty > 0]
    balanced = penalty / np.median(roughness) if len(roughness) else penalty
    spectrum = Spectrum(gram, balanced + _RIDGE * gram.diagonal())
    smooth = context.spec.smooths[index]
    mask = context.rows.of(smooth)[rows]
    places = len(np.unique(context.rows.hash_of(smooth.variables)[rows][mask]))
    first = own.shape[1]
    count = min(first + max(most, first), max(round(_FINEST * mask.sum()), first + 2))
    columns = columns @ spectrum.basis(np.flatnonzero(spectrum.information > _RIDGE)[:count])
    held = Cholesky(own.T @ own, _RIDGE * (own**2).sum(axis=0)).half_solve(own.T @ columns)
    shares = (held**2).sum(axis=0) / (columns**2).sum(axis=0)
    columns = np.sqrt(context.weights[rows])[:, None] * np.delete(
        columns, np.argsort(-shares)[:first], axis=1
    )
    return Detail(first, columns, max(round(_FINEST * places) - first, 2))


def _ridges(
    context: ResidualContext, smooth: SmoothSpec, candidates: Sequence[Candidate], rows: Array
) -> list[Detail]:
    """A surface's detail along a time alone. Its own waves spread that too thinly to rival a series."""
    if len(context.rows.numeric(smooth.variables)) < 2 or smooth.by:
        return []
    times = _times(context, smooth, candidates).items()
    return [Detail(first, _cosines(context, name, rows, first // 2)) for name, first in times]


def _times(context: ResidualContext, smooth: SmoothSpec, candidates: Sequence[Candidate]) -> dict[str, int]:
    """A smooth's covariates that are candidates too, each with the columns that it has along them."""
    names = context.rows.numeric(smooth.variables)
    times = (name for name in names if any(each.along == (name,) for each in candidates))
    return {name: round(prod(smooth.k) ** (1 / len(names))) for name in times}


def _common_features(
    context: ResidualContext, suspects: list[int], candidates: Sequence[Candidate], rows: Array
) -> list[Array]:
    """A cycle, bump or step along a time, in all levels of a ``by`` factor or right across a surface."""
    times = dict[str, int]()
    for smooth in (context.spec.smooths[index] for index in suspects):
        if smooth.level is not None or len(context.rows.numeric(smooth.variables)) > 1:
            times |= _times(context, smooth, candidates)
    found = []
    for name, k in times.items():
        x = numeric(context.rows.frame, name)[rows]
        if len(np.unique(x)) > k:
            basis = np.cos(np.pi * np.outer((x - x.min()) / np.ptp(x), np.arange(1, k)))
            found.append(_residuals(context, name, rows, k).features(basis))
    return found


def _residuals(context: ResidualContext, name: str, rows: Array, k: int) -> Residuals:
    x, weights = numeric(context.rows.frame, name)[rows], context.weights[rows]
    return Residuals(x, weights, context.own_residuals[rows] / np.sqrt(weights), k)


def _cosines(context: ResidualContext, name: str, rows: Array, first: int) -> Array:
    x = numeric(context.rows.frame, name)[rows]
    last = min(max(6 * first, _LEAST_COSINES), round(_FINEST * len(np.unique(x))))
    angles = np.pi * np.outer((x - x.min()) / (np.ptp(x) or 1), np.arange(first, last))
    return np.sqrt(context.weights[rows])[:, None] * np.cos(angles)


def _level_trends(context: ResidualContext, candidate: Candidate, rows: Array) -> Array:
    """A quadratic for each of a few series. An effect that the model leaves out is not correlation."""
    levels, time = context.rows.groups(candidate.series), values(context.rows.frame[candidate.along[0]])[rows]
    if levels.count >= LEAST_VALUES:
        return np.empty((len(rows), 0))
    powers = np.vander((time - time.mean()) / np.ptp(time), 3)
    return np.hstack([powers * (levels.index[rows] == level)[:, None] for level in range(levels.count)])


def _shared_detail(
    context: ResidualContext, suspects: list[int], rows: Array, data: Array, fixed: Array
) -> tuple[list[Detail], Array | None]:
    """Detail that the levels' curves have in common, which is no sign of shared errors.

    First come cosines. Then the curve that they fit may have another height in each level. Apart from
    those is a cycle that has another phase in each.
    """
    smooths, index = (context.spec.smooths[i] for i in suspects), context.rows
    levelled = [s for s in smooths if s.level is not None or curve_count(s, index.frame) > 1]
    if not levelled or len(names := index.numeric(levelled[0].variables)) != 1:
        return [], None
    first = levelled[0].k[0] - 1
    waves = _cosines(context, names[0], rows, first)
    columns = np.hstack([fixed, waves])
    gram = columns.T @ columns
    curve = waves @ Cholesky(gram, 1e-6 * gram.diagonal() + 1e-100).solve(data @ columns)[fixed.shape[1] :]
    factors = tuple(name for name in (*levelled[0].variables, levelled[0].by) if name and name not in names)
    levels = index.groups(factors).index[rows]
    heights = Detail(_MOST_DETAIL, curve[:, None] * (levels[:, None] == np.unique(levels)))
    x, roots = numeric(index.frame, names[0])[rows], np.sqrt(context.weights[rows])
    return [Detail(first, waves), heights], waves_of_levels(x, roots, data, fixed, levels, first + 1)


def _featured(context: ResidualContext, index: int, rows: Array) -> list[Array]:
    """Masks of the rows in which to look: a curve's, and of many curves also those that miss the most."""
    smooth = context.spec.smooths[index]
    if len(names := context.rows.numeric(smooth.variables)) != 1:
        return []
    masks = [context.rows.of(smooth)[rows]]
    if curve_count(smooth, context.rows.frame) > 1:
        levels = context.rows.groups(tuple(name for name in smooth.variables if name not in names)).index[
            rows
        ]
        missed = np.bincount(levels, masks[0] * (context.own_residuals - context.residuals)[rows] ** 2)
        masks += [masks[0] & (levels == level) for level in np.argsort(-missed)[: _MOST_FEATURED - 1]]
    x = numeric(context.rows.frame, names[0])[rows]
    return [mask for mask in masks if len(np.unique(x[mask])) > 2]


def _features(context: ResidualContext, index: int, rows: Array, mask: Array, basis: Array) -> Array:
    smooth = context.spec.smooths[index]
    names, basis = context.rows.numeric(smooth.variables), basis[mask]
    found = _residuals(context, names[0], rows[mask], smooth.k[0]).features(
        basis[:, basis.any(axis=0)][:, : smooth.k[0] - 1]
    )
    columns = np.zeros((len(rows), found.shape[1]))
    columns[mask] = found
    return columns


def _present(block: Block, rows: Array) -> tuple[Array, Array]:
    """The columns that are not zero on these rows, and their indices. A wide block is not multiplied out."""
    block = block.take(rows)
    columns = np.flatnonzero(block.transposed_times(np.random.default_rng(0).normal(size=len(rows))))
    selection = np.zeros((block.columns, len(columns)))
    selection[columns, np.arange(len(columns))] = 1
    return block.times(selection), columns
