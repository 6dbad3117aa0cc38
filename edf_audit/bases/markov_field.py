"""Markov random fields over regions, of full or reduced rank (Wood 2017, sections 5.8.1 and 5.4.2)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import Covariates
from edf_audit.engine.columns import Band
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Factor, Frame
from edf_audit.model.spec import MarginSpec

_ROUNDING = 1e-12  # an eigenvalue of the penalty is zero below this share of its largest entry


@dataclass(frozen=True, eq=False)
class _RegionRows:
    variable: str
    names: tuple[str, ...]

    def __call__(self, frame: Frame) -> Band:
        column = frame[self.variable]
        if not isinstance(column, Factor):
            numbers, codes = np.unique(column, return_inverse=True)
            column = Factor(codes, tuple(f"{number:.15g}" for number in numbers))
        position = {name: j for j, name in enumerate(self.names)}
        start = np.array([position.get(level, -1) for level in column.levels])[column.codes]
        if (start < 0).any():
            stray = column.levels[column.codes[start.argmin()]]
            raise DataError(f"'{self.variable}' has the region '{stray}', which is not on its map")
        return Band(start, np.ones((len(start), 1)), len(self.names))


class MarkovField(Margin):
    """mgcv's "mrf". With k below the number of regions, it keeps the k smoothest patterns."""

    regridded = False

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        if spec.regions is None or len(spec.variables) != 1:
            raise DataError("bs='mrf' needs one factor, and the neighbours of its levels in xt")
        self._penalty = spec.regions.penalty
        self._rows = _RegionRows(spec.variables[0], spec.regions.names)
        self._smoothest = np.empty(0), np.empty((len(self._penalty), 0))

    @property
    def covariates(self) -> tuple[str, ...]:
        return ()

    @property
    def smallest(self) -> int:
        return 2

    @property
    def largest(self) -> int:
        return len(self._penalty)

    def ceiling(self, own: Covariates) -> int:
        return self.largest

    def build(self, k: int) -> Basis:
        if k == self.largest:
            values, vectors = eigh(self._penalty, driver="evd")
            return Basis(self._rows, None, (self._root(values, 1.0, vectors),))
        values, patterns = self._patterns(k)
        return Basis(self._rows, patterns, (self._root(values, 1 / self._shares.min(), np.eye(k)),))

    def _root(self, values: Array, stretch: float, vectors: Array) -> Array:
        zero = _ROUNDING * stretch * np.abs(self._penalty).max()
        if values.min() < -zero or values.max() <= zero:
            problem = "is not positive semi-definite" if values.min() < -zero else "is zero: raise k"
            raise DataError(f"the penalty on the regions of '{self._rows.variable}' {problem}")
        return (np.sqrt(values[values > zero]) * vectors[:, values > zero]).T

    def _patterns(self, k: int) -> tuple[Array, Array]:
        """Solutions of Sv = λ diag(shares) v, the roughest first.

        On a symmetric map eigenvalues repeat, and rounding decides which are kept. A saved smooth shows that.
        """
        saved = self.spec.saved
        if saved and saved.patterns and saved.k == k:
            patterns = np.array(saved.patterns)
            return ((self._penalty @ patterns) * patterns).sum(axis=0), patterns
        if len(self._smoothest[0]) < k:
            count, scale = (
                max([k, *(size for size in self.reserved if size < self.largest)]),
                self._shares**-0.5,
            )
            values, vectors = eigh(self._penalty * np.outer(scale, scale), subset_by_index=(0, count - 1))
            self._smoothest = values, scale[:, None] * vectors
        values, patterns = self._smoothest
        return values[k - 1 :: -1], patterns[:, k - 1 :: -1].copy()

    @cached_property
    def _shares(self) -> Array:
        """Each region's share of the rows, where one without any counts as having one."""
        counts = np.maximum(np.bincount(self._rows(self.data.frame).start, minlength=self.largest), 1)
        return counts / counts.sum()
