"""The repaired model as an object."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from edf_audit.fitting import Fit, Model
from edf_audit.formula.columns import as_factor, as_numbers, is_missing, relevelled
from edf_audit.formula.derived import derive
from edf_audit.model.errors import DataError, EdfAuditError
from edf_audit.model.frame import Array, Column, Factor, Frame, numeric, take_rows
from edf_audit.model.repair import Recipe
from edf_audit.model.revision import Revision
from edf_audit.repairing.new_groups import added_intercepts, covariate_means, mean_over_groups
from edf_audit.repairing.revised import revised_model
from edf_audit.sources.revising import Reviser, reviser_for
from edf_audit.sources.table.read import Table


def fitted_model(recipe: Recipe) -> Any:
    """The library's own object where that can predict from the user's columns; otherwise ours."""
    reviser, frame = reviser_for(recipe.original), revised_model(recipe.original, recipe.revision).frame or {}
    native = reviser.fitted(recipe.revision, frame, recipe.sp)
    if native is not None:
        return native
    own, smooths = recipe.original.spec, enumerate(recipe.revision.spec.smooths)
    assert own is not None
    added = ((i, s) for i, s in smooths if s.call not in {each.call for each in own.smooths})
    fields = tuple(
        i for i, s in added if s.margins[0].basis == "gp" and not {*s.variables} & {*own.covariates}
    )
    fit = Model(recipe.revision.spec, frame).fit(sp=recipe.sp)
    return RepairedModel(fit, recipe.revision, frame, reviser, fields)


@dataclass(frozen=True, eq=False, repr=False)
class RepairedModel:
    """A fitted GAM that predicts from the columns of the user's own table."""

    _fit: Fit
    _revision: Revision
    _frame: Frame
    _reviser: Reviser
    _fields: tuple[int, ...]  # the smooths that the repair added for errors in time or space

    @property
    def edf(self) -> dict[str, float]:
        """Of each smooth."""
        return {s.label: edf for s, edf in zip(self._fit.spec.smooths, self._fit.edf, strict=True)}

    @property
    def coefficients(self) -> dict[str, tuple[float, float]]:
        """The estimate and standard error of each parametric coefficient."""
        return {name: (estimate, se) for name, estimate, se in self._fit.parametric()}

    def predict(self, data: Any, scale: Literal["response", "link"] = "response") -> Array:
        """The mean for each row of a table, or its linear predictor; NaN for a row with a missing value.

        For a new group, or without its column, a random effect that the repair added is zero on the link
        scale, and the mean is the average over groups. So is a field, without its time or coordinates.
        """
        if scale not in ("response", "link"):
            raise EdfAuditError(f'scale must be "response" or "link", not {scale!r}')
        frame, unseen = self._columns(self._reviser.table(data))
        complete = ~np.logical_or.reduce([is_missing(column) for column in frame.values()])
        frame, predicted = take_rows(frame, np.flatnonzero(complete)), np.full(len(complete), np.nan)
        if not complete.any():
            return predicted
        fit = self._fit
        if scale == "response" and not unseen:
            predicted[complete] = fit.expected(frame)
            return predicted
        eta = fit.predict(frame)[0]
        unseen = {index: rows[complete] for index, rows in unseen.items()}
        for index, rows in unseen.items():
            eta = eta - fit.smooth_values(index, frame)[0] * rows
        predicted[complete] = eta if scale == "link" else mean_over_groups(fit, eta, unseen)
        return predicted

    def __repr__(self) -> str:
        return f"RepairedModel({self._fit.spec.family.name}, {' + '.join(self.edf)})"

    def _columns(self, table: Table) -> tuple[Frame, dict[int, Array]]:
        """The model frame, and for each added random effect or field the rows that it knows nothing of."""
        spec, made = self._fit.spec, {column.name: column for column in self._revision.derived}
        frame: dict[str, Column] = {}
        unseen: dict[int, Array] = {}

        def read(name: str) -> Column:
            if name in made and made[name].function == "mean":
                x, *groups = made[name].of
                given = {x: read(x)}
                with suppress(EdfAuditError):
                    given |= {each: read(each) for each in groups}
                return covariate_means(made[name], self._frame, given)
            if name in made:
                return derive(made[name], {each: read(each) for each in made[name].of})
            column = self._reviser.column(name, table)
            return column if isinstance(self._frame[name], Factor) else as_numbers(column, name)

        for index, name in added_intercepts(self._revision, self._fit).items():
            if isinstance(known := self._frame[name], Factor):
                try:
                    codes = relevelled(as_factor(read(name)), known.levels).codes
                except EdfAuditError:
                    codes = np.full(len(table), -1)
                frame[name] = replace(known, codes=np.maximum(codes, 0))
                unseen |= {index: codes < 0} if (codes < 0).any() else {}
        for index in self._fields:
            names = spec.smooths[index].variables
            try:
                frame |= {name: read(name) for name in names}
            except EdfAuditError:
                frame |= {name: np.full(len(table), numeric(self._frame, name)[0]) for name in names}
                unseen[index] = np.ones(len(table), dtype=bool)
        for name in (*spec.covariates, *spec.offsets):
            if name not in frame:
                frame[name] = _like(self._frame[name], read(name), name)
        return frame, unseen


def _like(known: Column, new: Column, name: str) -> Column:
    if not isinstance(known, Factor):
        return new
    given = as_factor(new)
    codes = relevelled(given, known.levels).codes
    if (strange := given.codes[(codes < 0) & (given.codes >= 0)]).size:
        raise DataError(
            f"'{name}' has the level {given.levels[strange[0]]!r}, which the model was not fitted to."
        )
    return replace(known, codes=codes)
