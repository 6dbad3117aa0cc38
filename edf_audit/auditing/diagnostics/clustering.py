"""Rows that share a covariate value, or a group, and also share part of their error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from edf_audit.auditing.causes.roughness import PURE_ERROR, Power, basis_components, explain
from edf_audit.auditing.causes.view import View
from edf_audit.engine.error_models.dependence import Clusters
from edf_audit.model.frame import values
from edf_audit.model.results import Cause

_EVIDENCE = 7.0  # in -2 log likelihood, for one candidate
_DOUBT = 2.5  # enough to say that a rough curve may be group effects
_INFLATIONS = np.append(1, 1.15 * 1.2 ** np.arange(45))  # the variance of a group's mean, over that expected
_LEAST_GROUPS = 8
_LEAST_CORRELATION = 0.01


@dataclass(frozen=True)
class _Grouping:
    names: tuple[str, ...]  # the columns whose values the rows of a group share
    smooth: int | None  # one that could absorb the group effects; only its rows are examined


@dataclass(frozen=True, eq=False)
class _Finding:
    grouping: _Grouping
    inflation: float
    size: float  # the mean number of rows in a group
    evidence: float
    mimicked: frozenset[int]

    @property
    def correlation(self) -> float:
        return (self.inflation - 1) / (self.inflation - 1 + self.size)


def check_clustering(view: View) -> tuple[Cause, View]:
    """Lack of fit against pure error: do group means vary more than the rows within them imply?"""
    if view.correlated:
        return Cause("clustering", "not_checked", "It cannot be separated from the serial correlation."), view
    candidates = _groupings(view)
    if not candidates:
        evidence = "Rows do not share covariate values; if they come in groups, name those with --group."
        return Cause("clustering", "not_checked", evidence), view
    open_ = [grouping for grouping in candidates if not _has_random_effect(view, grouping.names)]
    if not open_:
        return Cause("clustering", "allowed_for", "The model has a term for the groups."), view
    findings = [
        finding
        for finding in filter(None, (_examine(view, grouping) for grouping in open_))
        if finding.evidence
        > (_DOUBT if finding.mimicked & view.short else _EVIDENCE + 2 * np.log(len(open_)))
    ]
    if not findings:
        listed = "; ".join(dict.fromkeys(" and ".join(grouping.names) for grouping in open_))
        return Cause("clustering", "not_found", f"No sign of it among rows that share {listed}."), view
    best = max(findings, key=lambda finding: finding.evidence)
    names = best.grouping.names
    evidence = (
        f"Rows that share {' and '.join(names)} have correlated errors ({best.correlation:.2f}): their "
        f"means vary {best.inflation:.3g} times as much as independent rows' would."
    )
    if best.evidence < _EVIDENCE:
        evidence += " These data cannot tell that from a rough curve."
    weights = view.bench.weights.values
    errors = Clusters(
        weights, view.rows.groups(names).index, (best.inflation - 1) / (best.size * weights.mean())
    )
    mimicked = frozenset().union(*(f.mimicked for f in findings if f.grouping.names == names))
    cause = Cause("clustering", "found", evidence, names[0], (best.correlation,))
    return cause, replace(view.reweighted(errors), mimicked=mimicked)


def _groupings(view: View) -> list[_Grouping]:
    rows, options = view.rows, view.options
    shared: set[tuple[str, ...]] = {(name,) for name in (options.group, options.time) if name}
    groupings = []
    for index in view.room.growable:
        smooth = view.spec.smooths[index]
        names = tuple(sorted(rows.numeric(smooth.variables)))
        if smooth.by and smooth.level is not None and view.room.horizons(index):
            groupings.append(_Grouping((*names, smooth.by), index))
        shared.add(names)
    groupings += [_Grouping(names, view.smooth_of(names)) for names in sorted(shared) if names]
    return [each for each in groupings if _LEAST_GROUPS <= rows.count(each.names) <= 0.7 * rows.n - 10]


def _constant_within(view: View, variables: tuple[str, ...], names: tuple[str, ...]) -> bool:
    groups = view.rows.groups(names)
    columns = (values(view.rows.frame[name]) for name in variables)
    return all((column == column[groups.examples][groups.index]).all() for column in columns)


def _has_random_effect(view: View, names: tuple[str, ...]) -> bool:
    return any(
        smooth.random
        and not view.rows.numeric(smooth.variables)
        and _constant_within(view, smooth.variables, names)
        and view.rows.count(smooth.variables) == view.rows.count(names)
        for smooth in view.spec.smooths
    )


@dataclass(frozen=True)
class _Analysis:
    """The residuals' sum of squares, split between groups and within them."""

    rows: int
    groups: int
    between: float
    between_df: float
    error: float  # the mean square within groups
    within_df: float


def _analyse(view: View, grouping: _Grouping) -> _Analysis:
    smooths, edf = view.spec.smooths, view.trial.edf
    mask = view.used if grouping.smooth is None else view.used & view.rows.of(smooths[grouping.smooth])
    groups = view.rows.groups(grouping.names).index[mask]
    weights, residuals = view.bench.weights.values[mask], view.residuals[mask]
    masses, n = np.bincount(groups, weights), len(groups)
    count = int(np.count_nonzero(masses))
    between = float(
        np.sum(np.bincount(groups, np.sqrt(weights) * residuals) ** 2 / np.maximum(masses, 1e-300))
    )
    # Terms that are constant within groups spend their edf between them, and the others evenly.
    spent = [
        edf[i + 1] * view.rows.of(s)[mask].sum() / max(view.rows.of(s).sum(), 1)
        for i, s in enumerate(smooths)
    ]
    level_edf = 1 + sum(
        share
        for share, smooth in zip(spent, smooths, strict=True)
        if _constant_within(view, (*smooth.variables, *filter(None, [smooth.by])), grouping.names)
    )
    row_share = max(edf[0] * n / view.bench.n + sum(spent) - level_edf, 0) / max(n, 1)
    within_df = (n - count) * (1 - row_share)
    # Sparse counts make pure error unreliable, and their family states it anyway.
    error = max((float(residuals @ residuals) - between) / max(within_df, 1), view.bench.scale or 0.0)
    return _Analysis(n, count, between, count * (1 - row_share) - level_edf, error, within_df)


def _examine(view: View, grouping: _Grouping) -> _Finding | None:
    anova, index = _analyse(view, grouping), grouping.smooth
    between, between_df = anova.between, anova.between_df
    if anova.within_df < 5 or not anova.error > 0:
        return None
    if between_df > 0.85 * anova.groups and between < anova.error * (between_df + np.sqrt(2 * between_df)):
        return None
    power = Power(np.empty(0), np.empty(0), np.empty(0))
    if index is not None:  # the smooth's own components stand in for what it has absorbed
        profile = view.widest(index)
        order, squares = basis_components(profile)
        beyond = order >= prod(view.room.own[index]) - 1
        power = Power.of(order[beyond], squares[beyond]) if beyond.any() else power
        left = 1 - profile.shares[order]
        between, between_df = between - float(squares @ left**2), between_df - float(left.sum())
    signal = len(power.index) > 0
    if between_df >= (10 if signal else 1):
        power = power.plus((anova.groups + power.index.max(initial=0)) / 2, between, between_df)
    if not len(power.index):
        return None
    noises = np.ones((len(_INFLATIONS), len(power.index) + 1))
    noises[:, :-1] = _INFLATIONS[:, None]
    power = power.plus(PURE_ERROR, anova.error * anova.within_df, anova.within_df)
    decay = 4 / max(len(view.rows.numeric(grouping.names)), 1)
    found = explain(power, noises, np.zeros(len(noises)), decay if signal else None)
    mimicked = frozenset() if index is None or found.signal else frozenset({index})
    size = anova.rows / anova.groups
    finding = _Finding(grouping, float(_INFLATIONS[found.noise]), size, found.evidence, mimicked)
    return finding if finding.correlation >= _LEAST_CORRELATION or finding.inflation > 2 else None
