"""Folds that keep dependent rows together (Roberts et al. 2017). Random ones reward fitting the errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from edf_audit.engine.error_models.correlation import positions
from edf_audit.engine.error_models.innovations import patches
from edf_audit.fitting.error_structure import correlation_groups, group_codes
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Frame, numeric, row_count, values
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import ModelSpec

DEFAULT_FOLDS = 5
_PATCHES_IN_A_FOLD = 3  # at least; with only one, every prediction would be an extrapolation


@dataclass(frozen=True, eq=False)
class FoldStructure:
    """How the rows depend on each other. Each array has an entry, or coordinates a row, for every row."""

    groups: Array | None = None
    time: Array | None = None
    coordinates: Array | None = None

    @property
    def kind(self) -> Literal["space", "groups", "time", "random"]:
        """What the folds are made of."""
        if self.coordinates is not None:
            return "space"
        if self.groups is not None:
            return "groups"
        return "random" if self.time is None else "time"


def fold_structure(
    specs: Sequence[ModelSpec], frame: Frame, options: AuditOptions, found: FoldStructure | None = None
) -> FoldStructure:
    """What the user named, then what was ``found`` in the residuals, then what the models' errors say.

    Series that were not named are cut in time if they are too few to hold out, or have curves of their own.
    """
    count, named = options.cv or DEFAULT_FOLDS, _named(frame, options)
    known = [named, found or FoldStructure(), *(_of_errors(spec, frame) for spec in specs)]
    structure = FoldStructure(
        *(
            next((given for each in known if (given := getattr(each, part)) is not None), None)
            for part in ("groups", "time", "coordinates")
        )
    )
    if named.kind != "random" and named.coordinates is None:
        structure = replace(structure, coordinates=None)
    if named.groups is None and structure.groups is not None:
        groups, alone = _ranks(structure.groups), replace(structure, groups=None)
        unfit = groups.max() + 1 < count or any(_has_own_curve(spec, frame, groups) for spec in specs)
        if (unfit and alone.kind != "random") or not groups.any():
            return alone
    return structure


def assign_folds(frame: Frame, options: AuditOptions, structure: FoldStructure | None = None) -> Array:
    """Each row's fold, from 0, whatever the order of the rows. Few groups give fewer folds."""
    count, generator = options.cv or DEFAULT_FOLDS, np.random.default_rng(options.seed)
    structure = structure or _named(frame, options)
    groups = None if structure.groups is None else _ranks(structure.groups)
    if structure.coordinates is not None:
        groups = _in_patches(structure.coordinates, groups, count * _PATCHES_IN_A_FOLD)
    elif groups is not None and (periods := _successive(groups, structure.time)) is not None:
        return _blocks(periods, count)
    if groups is not None:
        return _balanced(np.bincount(groups), count, generator)[groups]
    if structure.time is not None:
        return _blocks(_ranks(structure.time), count)
    rows = row_count(frame)
    if rows < count:
        raise DataError(f"{count} folds need at least {count} rows, but there are {rows}")
    order = content_order([values(frame[name]) for name in sorted(frame)])
    return generator.permutation(rows)[np.argsort(order)] % count


def content_order(columns: Sequence[Array]) -> Array:
    """The rows sorted by what they hold, first column first."""
    return np.lexsort(np.column_stack(columns).T[::-1])


def _named(frame: Frame, options: AuditOptions) -> FoldStructure:
    count, name = options.cv or DEFAULT_FOLDS, options.group or options.time
    if name and not options.space and (distinct := len(np.unique(values(frame[name])))) < count:
        raise DataError(f"{count} folds need {count} different values of '{name}', but it has {distinct}")
    return FoldStructure(
        values(frame[options.group]) if options.group else None,
        values(frame[options.time]) if options.time else None,
        np.column_stack([numeric(frame, name) for name in options.space]) if options.space else None,
    )


def _of_errors(spec: ModelSpec, frame: Frame) -> FoldStructure:
    errors, structure = spec.errors, FoldStructure()
    if errors.correlation:
        series = correlation_groups(spec, frame)
        places = [numeric(frame, name) for name in errors.correlation.covariates] or [positions(series)[:, 0]]
        structure = FoldStructure(series if series.any() else None, places[0] if len(places) == 1 else None)
        if len(places) > 1 and not series.any():
            structure = FoldStructure(coordinates=np.column_stack(places))
    if errors.random:
        structure = replace(structure, groups=group_codes(frame, errors.random[0].groups))
    return structure


def _has_own_curve(spec: ModelSpec, frame: Frame, groups: Array) -> bool:
    """Whether a smooth is for a level that lies within one group, and so could not be fitted without it."""
    for name in {smooth.by for smooth in spec.smooths if smooth.by and smooth.level is not None}:
        levels = np.unique(np.column_stack([values(frame[name]), groups]), axis=0)[:, 0]
        if (np.unique(levels, return_counts=True)[1] == 1).any():
            return True
    return False


def _in_patches(coordinates: Array, groups: Array | None, least: int) -> Array:
    """Each row's patch of space. A site stays whole, and so does a group, which is placed at its mean."""
    if groups is None:
        groups = np.unique(coordinates, axis=0, return_inverse=True)[1].ravel()
    sites = np.column_stack([np.bincount(groups, axis) / np.bincount(groups) for axis in coordinates.T])
    patch = np.empty(len(sites), dtype=int)
    for number, members in enumerate(patches(np.arange(len(sites)), sites, max(len(sites) // least, 1))):
        patch[members] = number
    return patch[groups]


def _ranks(column: Array) -> Array:
    return np.unique(column, return_inverse=True)[1]


def _blocks(ranks: Array, count: int) -> Array:
    """Consecutive ranks in ``count`` blocks. Tied rows stay together."""
    return np.asarray(ranks * min(count, ranks.max() + 1) // (ranks.max() + 1))


def _successive(group: Array, time: Array | None) -> Array | None:
    """Each row's group as a rank in time, if the groups follow one another as years do."""
    if time is None:
        return None
    first, last = np.full(group.max() + 1, np.inf), np.full(group.max() + 1, -np.inf)
    np.minimum.at(first, group, time)
    np.maximum.at(last, group, time)
    order = np.argsort(first)
    return np.argsort(order)[group] if (last[order][:-1] < first[order][1:]).all() else None


def _balanced(sizes: Array, count: int, generator: np.random.Generator) -> Array:
    """Each group's fold. In random order, groups join the fold that has fewest rows so far."""
    folds, rows = np.empty(len(sizes), dtype=int), [0] * count
    for group in generator.permutation(len(sizes)):
        folds[group] = emptiest = rows.index(min(rows))
        rows[emptiest] += sizes[group]
    return folds
