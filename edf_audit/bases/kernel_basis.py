"""What bases of a radial kernel share: knots, and truncation to the leading eigenfunctions (Wood 2003).

The kernel matrix E on the knots is truncated to its eigenpairs UD of largest magnitude. With T the free
functions and Z a basis of the null space of T'U, the columns are [EUZ, T] and the penalty is Z'DZ. The
eigenpairs for the largest k serve every smaller one.
"""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import Covariates, transformed
from edf_audit.bases.penalties import complement
from edf_audit.bases.products import gram
from edf_audit.bases.r_random import sample, text_order
from edf_audit.bases.radial import Eigenfunctions, Kernel, eigenfunctions
from edf_audit.bases.registry import MAX_KNOTS
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, numeric, row_count
from edf_audit.model.spec import MarginSpec


class KernelMargin(Margin):
    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        self._decomposed: dict[bool, Eigenfunctions] = {}
        self._products: dict[Eigenfunctions, Array] = {}

    @abstractmethod
    def kernel(self, knots: Array) -> Kernel: ...

    @property
    def largest(self) -> int:
        return max(len(self._given_knots), len(self._data_knots))

    @cached_property
    def centre(self) -> Array:
        return np.array([numeric(self.data.frame, name).mean() for name in self.spec.variables])

    def build(self, k: int) -> Basis:
        functions = self.functions(k)
        allowed = self.allowed(functions, k)
        return functions_as_basis(functions, allowed, self.root(functions, allowed))

    def allowed(self, functions: Eigenfunctions, k: int) -> Array:
        """Z, by reflections that pivot on the eigenvectors from the most positive eigenvalue down."""
        falling = np.argsort(-functions.values[:k])
        moments = functions.polynomials.T @ functions.vectors[:, falling]
        return complement(moments)[np.argsort(falling)]

    def root(self, functions: Eigenfunctions, allowed: Array) -> Array:
        """The Cholesky factor of Z'DZ."""
        try:
            return np.linalg.cholesky((allowed.T * functions.values[: len(allowed)]) @ allowed).T
        except np.linalg.LinAlgError:
            raise DataError(
                f"the values of {', '.join(self.spec.variables)} are too unevenly spread for "
                f"bs='{self.spec.basis}' with k = {len(allowed)}; transform or rescale them"
            ) from None

    def functions(self, k: int) -> Eigenfunctions:
        """At least k eigenfunctions."""
        given = k <= len(self._given_knots)
        if given not in self._decomposed or len(self._decomposed[given].values) < k:
            knots = self._given_knots if given else self._data_knots
            count = max([k, *(size for size in self.reserved if size <= len(knots))])
            names, rows = self.spec.variables, row_count(self.data.frame)
            key = (
                type(self),
                names,
                repr(self.spec.order),
                knots.tobytes(),
                self.centre.tobytes(),
                count,
                rows,
            )
            known = self.data.decompositions
            functions = known.get(key) or eigenfunctions(names, knots, self.kernel(knots), count, rows)
            self._decomposed[given] = known[key] = functions
        return self._decomposed[given]

    def mean_squares(self, functions: Eigenfunctions, allowed: Array) -> Array:
        """Of each column of [EUZ, T], over the data."""
        if functions not in self._products:
            block = transformed(self.data.block(functions.rows, self.spec.variables), functions.transform)
            self._products[functions] = gram(block) / len(block)
        mixing = _mixing(functions, allowed)
        return ((self._products[functions][: len(mixing), : len(mixing)] @ mixing) * mixing).sum(axis=0)

    def sampled_from(self, points: Array) -> Array:
        """The points as mgcv has them when it lists them, in the order of their text, to take a sample."""
        return points

    @cached_property
    def _given_knots(self) -> Array:
        """The user's knots, which serve for as long as there are k of them."""
        knots = self.spec.knots
        if len(knots) != len(self.spec.variables) or not all(knots):
            return np.empty((0, len(self.spec.variables)))
        if len({len(each) for each in knots}) > 1:
            raise DataError(f"{', '.join(self.spec.variables)} need the same number of knots each")
        return np.unique(np.array(knots, dtype=float).T, axis=0)

    @cached_property
    def _data_knots(self) -> Array:
        names, saved = self.spec.variables, self.spec.saved
        if saved and tuple(saved.points) == names:
            return np.unique(np.column_stack(list(saved.points.values())), axis=0)
        points = self.data.points(names)
        limit = int(self.spec.options.get("max.knots", MAX_KNOTS))
        if len(points) <= limit:
            return points
        drawn = sample(len(points), limit, int(self.spec.options.get("seed", 1)))
        if len(names) > 1:
            drawn = text_order(self.sampled_from(points))[drawn]
        return points[np.sort(drawn)]


def functions_as_basis(
    functions: Eigenfunctions, allowed: Array, root: Array, scale: Array | float = 1.0
) -> Basis:
    """[EUZ, T] with each column divided by its ``scale``, and the penalty ``root`` on EUZ."""
    mixing = _mixing(functions, allowed) / scale
    if functions.transform is None:
        transform = np.pad(mixing, ((0, len(functions.values) - len(allowed)), (0, 0)))
    else:
        transform = functions.transform[:, : len(mixing)] @ mixing
    return Basis(functions.rows, transform, (np.pad(root, ((0, 0), (0, functions.free))) / scale,))


def _mixing(functions: Eigenfunctions, allowed: Array) -> Array:
    """From the coefficients of [EUZ, T] to those of [T, EU]."""
    free, (count, rank) = functions.free, allowed.shape
    mixing = np.zeros((free + count, rank + free))
    mixing[free:, :rank] = allowed
    mixing[:free, rank:] = np.eye(free)
    return mixing
