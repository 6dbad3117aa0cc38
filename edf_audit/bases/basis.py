"""What a kind of basis has to supply, and where each kind lives.

A ``Margin`` is one kind of basis bound to its covariates. For each k it builds a ``Basis``: columns and
penalties in the coefficients of the library that defines it. Tensor products, ``by`` variables, centring
and diagonalisation are applied afterwards, in the same way for all of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar

import numpy as np

from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.bases.products import transformed
from edf_audit.engine.columns import Block
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Frame
from edf_audit.model.spec import MarginSpec

_MARGINS = {
    "tp": "thin_plate.ThinPlate",
    "ts": "thin_plate.ThinPlate",
    "cr": "cubic.NaturalCubic",
    "cs": "cubic.NaturalCubic",
    "cc": "cubic.CyclicCubic",
    "ps": "pspline.PSpline",
    "cp": "pspline.CyclicPSpline",
    "bs": "pspline.DerivativeSpline",
    "re": "random_effect.RandomEffect",
    "pygam_ps": "pygam.PygamSpline",
    "pygam_cp": "pygam.PygamSpline",
    "statsmodels_bs": "statsmodels.StatsmodelsBSpline",
    "statsmodels_cc": "statsmodels.StatsmodelsCyclic",
}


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


class Margin(ABC):
    """One kind of basis, bound to the data that place its knots."""

    # mgcv rescales penalties, reparameterises tensor margins, centres smooths and constrains nested ones.
    # Without its conventions, penalties and Kronecker products are used as they are, and a smooth is centred
    # only if that leaves the fit unchanged: with an intercept, no ``by``, and ``free_constant`` throughout.
    mgcv_conventions: ClassVar[bool] = True
    # Whether, as a margin of one of mgcv's tensor products, its coefficients become values on an even grid.
    regridded: ClassVar[bool] = True

    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        self.spec = spec
        self.data = data
        self.reserved: set[int] = set()

    @property
    @abstractmethod
    def smallest(self) -> int:
        """The least k that the basis can have."""

    @property
    def largest(self) -> int | None:
        """The greatest k that the basis can have; None if the penalty makes any k usable."""
        return None

    def order(self, position: int, default: int) -> int:
        """An entry of mgcv's m, which may be absent or NA."""
        given = self.spec.order[position : position + 1]
        return int(given[0]) if given and not np.isnan(given[0]) else default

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


def margin_for(spec: MarginSpec, data: Covariates) -> Margin:
    if spec.basis not in _MARGINS:
        raise UnsupportedError(f"the basis '{spec.basis}' cannot be refitted")
    module, name = _MARGINS[spec.basis].split(".")
    return getattr(import_module(f"edf_audit.bases.{module}"), name)(spec, data)
