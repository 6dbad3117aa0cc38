"""Whether a revised model predicts held-out groups, spans or patches worse than the user's own.

A likelihood can rise while the mean gets worse. Weights and correlations move a coefficient towards the rows
that they trust, which is harmless only if the mean is right for all rows.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from edf_audit.auditing.refit import Audited
from edf_audit.fitting import Fit
from edf_audit.fitting.folds import DEFAULT_FOLDS, assign_folds, fold_structure
from edf_audit.fitting.left_out import left_out
from edf_audit.model.checks import Outliers
from edf_audit.model.frame import Array, values
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.repairing.new_groups import added_intercepts, mean_over_groups
from edf_audit.repairing.revised import revised_model, row_order

_UNITS = 50  # groups of rows, which are dealt to the folds and give the standard error
_NOTICEABLE = 0.02
_ADRIFT = 2.0
_IMPOSSIBLE = 1e100


@dataclass(frozen=True, eq=False)
class Validation:
    loaded: LoadedModel
    first: Audited
    _known: WeakKeyDictionary[Fit, Array] = field(default_factory=WeakKeyDictionary)

    def loss(self, revision: Revision, fit: Fit) -> Array:
        """Each unit's held-out deviance, in the user's family and with the user's weights."""
        if fit not in self._known:
            self._known[fit] = self._held_out(revision, fit)
        return self._known[fit]

    def _held_out(self, revision: Revision, fit: Fit) -> Array:
        own, order = self.first.fitted, row_order(self.loaded, revision)
        units, added = self._units[order], added_intercepts(revision, fit).items()
        folds = units % DEFAULT_FOLDS
        frame = (revised_model(self.loaded, revision).frame or {}) if added else {}
        unseen = {index: _in_one_fold(values(frame[name]), folds) for index, name in added}
        with np.errstate(all="ignore"):
            mean = mean_over_groups(fit, left_out(fit, folds)[: len(order)], unseen)
            deviance = self._weights[order] * own.family.deviance(own.observed.y[order], mean)
        return np.bincount(units, np.nan_to_num(deviance, nan=_IMPOSSIBLE, posinf=_IMPOSSIBLE))

    def harm(self, revision: Revision, fit: Fit, before: tuple[Revision, Fit], clear: bool = True) -> float:
        """The share by which held-out deviance is above the user's; zero unless it is above ``before``'s too.

        If ``clear``, both rises must also exceed their standard errors.
        """
        if not self._possible:
            return 0.0
        loss = self.loss(revision, fit)
        if _worse(loss, self._own, clear) and _worse(loss, self.loss(*before), clear):
            return float(loss.sum() / self._own.sum() - 1)
        return 0.0

    def no_worse(self, revision: Revision, fit: Fit, before: tuple[Revision, Fit]) -> bool:
        return self._possible and self.loss(revision, fit).sum() <= self.loss(*before).sum()

    @property
    def _possible(self) -> bool:
        return not self.first.fitted.spec.family.general and self._units.max() >= DEFAULT_FOLDS - 1

    def adrift(self, revision: Revision, fit: Fit, strict: bool = False) -> float:
        """The rise in deviance of the mean alone, if it is far worse than a constant.

        Near a unit root the errors can carry the whole level, and then predict well beside any mean.
        If ``strict``, it is held to the user's mean instead. So it is outside the linear model, where no
        likelihood vouches for the fit, and for series whose errors the user's curves cannot have followed.
        """
        if not (self._possible and fit.spec.errors.correlated):
            return 0.0
        own, order = self.first.fitted, row_order(self.loaded, revision)
        y, weights, link = own.observed.y, own.observed.weights, own.family.link
        with np.errstate(all="ignore"):
            new, old, constant = (
                float(weights[rows] @ own.family.deviance(y[rows], mean))
                for rows, mean in (
                    (order, link.mean(fit.linear_predictor)),
                    (slice(None), link.mean(own.linear_predictor)),
                    (slice(None), np.full(len(y), np.average(y, weights=weights))),
                )
            )
        strict = strict or self._series_share_curves(revision)
        allowed = _ADRIFT * (max(constant, old) if fit.family.linear and not strict else old)
        return new / old - 1 if new > allowed and old else 0.0

    def carried_off(self, revision: Revision, fit: Fit, before: tuple[Revision, Fit]) -> float:
        """The rise in deviance of the mean alone, if it is far above both the user's and ``before``'s.

        A remedy that is not about the correlation can still tip it towards a unit root.
        """
        new, old = (self.adrift(*each, strict=True) for each in ((revision, fit), before))
        return new if 1 + new > _ADRIFT * (1 + old) else 0.0

    def _series_share_curves(self, revision: Revision) -> bool:
        own, errors = self.first.fitted.spec, revision.spec.errors
        series = {*(errors.correlation.groups if errors.correlation else ())}
        series |= {name for column in revision.derived if column.function == "first" for name in column.of}
        theirs = any(series & {*smooth.variables, smooth.by} for smooth in own.smooths)
        return bool(series) and not (theirs or own.errors.correlated or own.errors.random)

    @cached_property
    def _weights(self) -> Array:
        """Zero for outliers that have most of the deviance, as the loss would then be about them alone."""
        own, checks = self.first.fitted, self.first.audit.checks
        count = sum(len(c.measured.rows) for c in checks if isinstance(c.measured, Outliers))
        squares, weights = own.deviance_residuals**2, own.observed.weights.copy()
        worst = np.argsort(-squares)[:count]
        weights[worst] *= squares[worst].sum() < squares.sum() / 2
        return weights

    @cached_property
    def _own(self) -> Array:
        return self.loss(Revision(self.first.fitted.spec), self.first.fitted)

    @cached_property
    def _units(self) -> Array:
        first = self.first
        options = replace(first.audit.options, cv=None, time=None, group=None, space=())
        structure = fold_structure([first.fitted.spec], first.model.frame, options, first.folds)
        count = min(_UNITS, len(first.fitted.observed.y))
        return assign_folds(first.model.frame, replace(options, cv=count), structure)


def _worse(loss: Array, reference: Array, clear: bool) -> bool:
    rise = loss - reference
    error = rise.std(ddof=1) * len(rise) ** 0.5
    return bool(rise.sum() > max(_NOTICEABLE * reference.sum(), clear * error))


def _in_one_fold(groups: Array, folds: Array) -> Array:
    """Whether all of each row's group is held out with it."""
    groups = groups.astype(int)
    return np.asarray(
        np.bincount(groups * DEFAULT_FOLDS + folds)[groups * DEFAULT_FOLDS + folds]
        == np.bincount(groups)[groups]
    )
