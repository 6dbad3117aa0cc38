"""What a kind of basis has to supply.

A ``Margin`` is one kind of basis bound to its covariates. For each k it builds a ``Basis``: columns and
penalties in the coefficients of the library that defines it. Tensor products, ``by`` variables, centring
and diagonalisation are applied afterwards, in the same way for all of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import ClassVar

import numpy as np

from edf_audit.bases.covariates import Covariates, Rows, transformed
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import Diagonal, diagonalise
from edf_audit.bases.registry import BASES, order_at
from edf_audit.engine.columns import Block
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame
from edf_audit.model.spec import MarginSpec


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns ``rows(frame) @ transform``, with one penalty ``root.T @ root`` for each of ``roots``.

    The rows of a root are linearly independent, so their number is the penalty's rank and no rank is ever
    guessed from a threshold. Bases that hold the same ``rows`` object share one evaluation of it.
    """

    rows: Rows
    transform: Array | None  # None is the identity
    roots: tuple[Array, ...]
    free_constant: bool = True  # the columns span the constant, and no penalty touches it
    centred: bool = False  # the columns already sum to zero over the data

    def block(self, frame: Frame) -> Block:
        return Block(self.rows(frame), self.transform)

    @cached_property
    def diagonal(self) -> Diagonal:
        return diagonalise(self.roots, (self.roots[0] if self.transform is None else self.transform).shape[1])

    @property
    def norms(self) -> list[float]:
        """The 1-norm of each penalty."""
        return [float(np.linalg.norm(root.T @ root, 1)) for root in self.roots]


class Margin(ABC):
    """One kind of basis, bound to the data that place its knots."""

    # Whether, as a margin of one of mgcv's tensor products, its coefficients become values on an even grid.
    regridded: ClassVar[bool] = True

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        self.spec = spec
        self.kind = BASES[spec.basis]
        self.data = data
        self.reserved: set[int] = set()
        takes = self.kind.covariates
        if takes and not self.kind.factors and len(spec.variables) not in takes:
            raise DataError(f"bs='{spec.basis}' cannot have the covariates {', '.join(spec.variables)}")

    @property
    def mgcv_conventions(self) -> bool:
        """mgcv rescales penalties, regrids tensor margins, centres smooths and constrains nested ones.

        Otherwise penalties and Kronecker products are used as they are, and a smooth is centred only if that
        leaves the fit unchanged: with an intercept, no ``by``, and ``free_constant`` throughout.
        """
        return self.kind.mgcv

    @property
    def covariates(self) -> tuple[str, ...]:
        """The variables that it is a smooth function of."""
        return tuple(name for name in self.spec.variables if not isinstance(self.data.frame[name], Factor))

    @property
    def smallest(self) -> int:
        """The least k that the basis can have."""
        return self.kind.least_k(len(self.covariates), self.spec.order)

    @property
    def largest(self) -> int | None:
        """The greatest k that the basis can have; None if the penalty makes any k usable."""
        return None

    def ceiling(self, own: Covariates) -> int:
        """The k beyond which a smooth on these rows gains nothing, or cannot be built."""
        count = own.resolved(self.covariates)
        return min(count, self.largest or count)

    def order(self, position: int, default: int) -> int:
        return int(order_at(self.spec.order, position, default))

    def reserve(self, sizes: Sequence[int]) -> None:
        """Note sizes that will probably be asked for, so that ``build`` can share work between them."""
        self.reserved.update(sizes)

    def on_data(self, basis: Basis) -> Block:
        return transformed(self.data.block(basis.rows, self.spec.variables), basis.transform)

    def means(self, basis: Basis) -> Array:
        """The mean of each column over the data."""
        means = self.data.means(basis.rows, self.spec.variables)
        return means if basis.transform is None else means @ basis.transform

    @abstractmethod
    def build(self, k: int) -> Basis:
        """The basis of dimension k, which lies between ``smallest`` and ``largest``."""

    def expansion(self, k: int) -> Expansion:
        """The basis as a smooth of its own, rather than as a margin of a tensor product."""
        basis, saved = self.build(k), self.spec.saved
        if not self.mgcv_conventions:
            return Expansion(basis.rows, basis.transform, basis.diagonal, basis.free_constant)
        if saved and saved.scale and saved.k == k:
            diagonal = basis.diagonal.scaled(1 / saved.scale)
        else:
            names = self.spec.variables
            diagonal = rescaled(basis.rows, basis.transform, basis.diagonal, basis.norms, names, self.data)
        return Expansion(basis.rows, basis.transform, diagonal, not basis.centred)


class BuiltOn(Margin):
    """A smooth that is made of another basis, which mgcv's xt$bs names. ``build`` gives that one."""

    inner: Margin

    @property
    def smallest(self) -> int:
        return self.inner.smallest

    @property
    def largest(self) -> int | None:
        return self.inner.largest

    def reserve(self, sizes: Sequence[int]) -> None:
        self.inner.reserve(sizes)

    def build(self, k: int) -> Basis:
        return self.inner.build(k)


def margin_for(spec: MarginSpec, data: Covariates) -> Margin:
    if spec.basis not in BASES:
        raise UnsupportedError(f"the basis '{spec.basis}' cannot be refitted")
    module, name = BASES[spec.basis].builder.split(".")
    return getattr(import_module(f"edf_audit.bases.{module}"), name)(spec, data)
