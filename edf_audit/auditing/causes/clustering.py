"""Rows that share a covariate value, or a group, and also share part of their error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from edf_audit.auditing.causes.roughness import Power, basis_components, explain
from edf_audit.auditing.causes.view import View
from edf_audit.engine.dependence import Clusters
from edf_audit.frame import Array, values
from edf_audit.results import Cause

_EVIDENCE = 6.0  # in -2 log likelihood, for one candidate
_INFLATIONS = np.append(1, 1.15 * 1.2 ** np.arange(45))  # the variance of a group's mean, over that expected
_LEAST_GROUPS = 8
_LEAST_CORRELATION = 0.01


@dataclass(frozen=True, eq=False)
class _Finding:
    names: tuple[str, ...]
    groups: Array
    inflation: float
    size: float  # the mean number of rows in a group
    evidence: float
    mimicked: frozenset[int]

    @property
    def correlation(self) -> float:
        return (self.inflation - 1) / (self.inflation - 1 + self.size)


def check_clustering(view: View) -> tuple[Cause, View]:
    """Lack of fit against pure error: do group means vary more than the rows within them imply?"""
    if view.correlated or view.spec.rho:
        return Cause("clustering", "not_checked", "It cannot be separated from the serial correlation."), view
    candidates = _candidates(view)
    if not candidates:
        evidence = "Rows do not share covariate values; if they come in groups, name those with --group."
        return Cause("clustering", "not_checked", evidence), view
    open_ = [names for names in candidates if not _has_random_effect(view, names)]
    if not open_:
        return Cause("clustering", "allowed_for", "The model has a term for the groups."), view
    findings = [finding for names in open_ if (finding := _examine(view, names))]
    best = max(findings, key=lambda finding: finding.evidence, default=None)
    if best is None or best.evidence < _EVIDENCE + 2 * np.log(len(open_)):
        listed = "; ".join(" and ".join(names) for names in open_)
        return Cause("clustering", "not_found", f"No sign of it among rows that share {listed}."), view
    evidence = (
        f"Rows that share {' and '.join(best.names)} have correlated errors ({best.correlation:.2f}): their "
        f"means vary {best.inflation:.3g} times as much as independent rows' would."
    )
    weights = view.bench.weights.values
    errors = Clusters(weights, best.groups, (best.inflation - 1) / (best.size * weights.mean()))
    cause = Cause("clustering", "found", evidence, best.names[0], (best.correlation,))
    return cause, replace(view.reweighted(errors), mimicked=best.mimicked)


def _candidates(view: View) -> list[tuple[str, ...]]:
    rows, options = view.rows, view.options
    shared = {tuple(sorted(rows.numeric(view.spec.smooths[index].variables))) for index in view.room.growable}
    shared |= {(name,) for name in (options.group, options.time) if name}
    return [
        names for names in sorted(shared) if names and _LEAST_GROUPS <= rows.count(names) <= 0.7 * rows.n - 10
    ]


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


def _examine(view: View, names: tuple[str, ...]) -> _Finding | None:
    groups, weights = view.rows.groups(names).index, view.bench.weights.values
    masses, n, edf = np.bincount(groups, weights), view.bench.n, view.trial.edf
    count = int(np.count_nonzero(masses))
    between = float(
        np.sum(np.bincount(groups, np.sqrt(weights) * view.residuals) ** 2 / np.maximum(masses, 1e-300))
    )
    within = float(view.residuals @ view.residuals) - between
    level_edf = 1 + sum(
        edf[index + 1]
        for index, smooth in enumerate(view.spec.smooths)
        if _constant_within(view, (*smooth.variables, *filter(None, [smooth.by])), names)
    )
    row_edf = max(sum(edf) - level_edf, 0)
    within_df = n - count - row_edf * (1 - count / n)
    between_df = count - level_edf - row_edf * count / n
    if within_df < 5 or not within > 0:
        return None
    error = within / within_df
    if view.bench.scale:  # sparse counts make pure error unreliable, and the family states it anyway
        error = max(error, view.bench.scale)
    if level_edf < 0.15 * count and between < error * (between_df + 2 * np.sqrt(2 * between_df)):
        return None

    index = view.smooth_of(names)
    power = Power(np.empty(0), np.empty(0), np.empty(0))
    if index is not None:  # the smooth's own components stand in for what it has absorbed
        profile = view.widest(index)
        order, squares = basis_components(profile)
        beyond = order >= prod(view.room.own[index]) - 1
        power = Power.of(order[beyond], squares[beyond]) if beyond.any() else power
        between = profile.deviance - squares.sum() - within - error * row_edf * (1 - count / n)
        between_df = count - 1 - len(order)
    signal = len(power.index) > 0
    if between_df >= (10 if signal else 1):
        power = power.plus((count + power.index.max(initial=0)) / 2, between, between_df)
    if not len(power.index):
        return None
    noises = np.ones((len(_INFLATIONS), len(power.index) + 1))
    noises[:, :-1] = _INFLATIONS[:, None]
    power = power.plus(1e9, error * within_df, within_df)
    found = explain(power, noises, np.zeros(len(noises)), 4 / len(names) if signal else None)
    mimicked = frozenset() if index is None or found.signal else frozenset({index})
    finding = _Finding(names, groups, float(_INFLATIONS[found.noise]), n / count, found.evidence, mimicked)
    return finding if finding.correlation >= _LEAST_CORRELATION or finding.inflation > 2 else None
