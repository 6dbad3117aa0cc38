"""nlme's variance functions (Pinheiro and Bates 2000, section 5.2), on unbounded parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array
from edf_audit.model.spec import VarianceSpec
from edf_audit.model.spec.error_model import VARIANCE_PARAMETERS, VarianceParameter

_POSITIVE = ("ratio", "const")  # these are estimated as logs


class VarianceFunction:
    """``typical`` is the covariate, or the response where the variance follows the fitted values.

    Parameters are kept in a table with a row for each name and a column for each stratum.
    """

    def __init__(self, spec: VarianceSpec, strata: Array, names: Sequence[str], typical: Array) -> None:
        self.spec, self._strata, self.names, self._typical = spec, strata, list(names), typical
        self._kinds = VARIANCE_PARAMETERS[spec.kind]
        if spec.covariate and spec.kind in ("Fixed", "Power") and not typical.all():
            raise DataError(f"var{spec.kind} needs '{spec.covariate}' to be other than zero in every row")
        self._unit = 1 / (float(typical.std()) or 1.0) if spec.kind == "Exp" else 1.0
        self._logged = np.isin(self._kinds, _POSITIVE)[:, None]
        self._fixed = ~np.isnan(self._table([each for each in spec.values if each.fixed]))
        self._held = np.nan_to_num(self._table(spec.values))
        self._free = ~self._fixed
        if spec.kind == "Ident" and self._free.any():  # one stratum is the reference, and keeps its ratio
            self._free.flat[np.where(self._free, np.abs(self._held), np.inf).argmin()] = False
        self.neutral = np.zeros(self._free.sum())

    @property
    def follows_fit(self) -> bool:
        return self.spec.covariate is None and self.spec.kind != "Ident"

    def parameters(self, spec: VarianceSpec) -> Array:
        return np.nan_to_num(self._table(spec.values))[self._free]

    def described(self, parameters: Array) -> VarianceSpec:
        table, given = self._values(parameters), [each for each in self.spec.values if each.fixed]
        estimated = [
            VarianceParameter(self._kinds[row], self.names[column], float(table[row, column]))
            for row, column in np.argwhere(~self._fixed)
        ]
        return replace(self.spec, values=(*estimated, *given))

    def __call__(self, parameters: Array, fitted: Array | None) -> Array:
        """Each row's variance over the scale. Before there are fitted values, those that need them are 1."""
        v = fitted if self.follows_fit else self._typical
        if v is None:
            return np.ones(len(self._strata))
        own = self._values(parameters)[:, self._strata]
        match self.spec.kind:
            case "Fixed":
                return np.abs(v)
            case "Ident":
                return own[0] ** 2
            case "Exp":
                return np.exp(2 * own[0] * v)
        return (own[:-1].sum(axis=0) + np.abs(v) ** own[-1]) ** 2

    def _values(self, parameters: Array) -> Array:
        table = self._held.copy()
        table[self._free] = parameters
        return np.where(self._logged, np.exp(table), table * self._unit)

    def _table(self, values: Sequence[VarianceParameter]) -> Array:
        """Not a number where no value is given. A stratum may have lost its rows, as in a fold."""
        table = np.full((len(self._kinds), len(self.names)), np.nan)
        for each in values:
            columns = [at for at, name in enumerate(self.names) if each.stratum in ("", name)]
            value = np.log(each.value) if each.name in _POSITIVE else each.value / self._unit
            table[self._kinds.index(each.name), columns] = value
        return table
