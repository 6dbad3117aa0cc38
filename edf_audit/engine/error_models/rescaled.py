"""Correlated errors with other variances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edf_audit.engine.columns import Block
from edf_audit.engine.error_models.dependence import Dependence
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Rescaled(Dependence):
    def __init__(self, inner: Dependence, values: Array) -> None:
        super().__init__(values)
        self._inner, self.growth = inner, inner.growth
        self._ratio = np.sqrt(np.divide(values, inner.values, out=np.zeros(len(values)), where=values > 0))

    def _precision(self, columns: Array) -> Array:
        return self._inner._precision(columns)

    @property
    def _root_rows(self) -> int:
        return self._inner._root_rows

    def _root_times(self, block: Block) -> Array:
        return self._inner._root_times(block)

    @property
    def narrow_root(self) -> csr_array | None:
        return self._inner.narrow_root

    def predicted(self, residuals: Array) -> Array:
        return self._inner.predicted(residuals * (self.values > 0))

    def normalised(self, residuals: Array) -> Array:
        return self._inner.normalised(residuals * self._ratio)
