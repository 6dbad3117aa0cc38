"""What repairing a model asks of the library that it came from."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from edf_audit.model.changes import Change
from edf_audit.model.frame import Array, Column, Frame
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import MarginSpec, ParametricSpec

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table


class Reviser(Protocol):
    for_prediction: ClassVar[bool]  # whether its users tune a model to predict, rather than to test effects
    shares_knots: ClassVar[bool]  # whether knots belong to a covariate, rather than to one smooth of it

    def expresses(self, change: Change) -> bool:
        """Whether the library can fit a model with this change."""

    def moved(self, margin: MarginSpec, old: str, new: str, x: Array, k: int) -> MarginSpec:
        """The same kind of basis for another covariate, whose values are ``x``."""

    def cycle(self, phase: str, period: float) -> MarginSpec:
        """A cyclic basis for a covariate that runs from zero to the period."""

    def factor(self, name: str) -> ParametricSpec:
        """A term with a coefficient for each level."""

    def code(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        """``sp`` is every λ, for a library that cannot select them. Raises UnsupportedError."""

    def fitted(self, revision: Revision, frame: Frame, sp: Sequence[tuple[float, ...]]) -> Any | None:
        """The library's own fitted object, if it can predict from the user's columns as they are."""

    def table(self, data: Any) -> Table:
        """New rows, in any form that the library's users would give them."""

    def column(self, name: str, table: Table) -> Column:
        """One column of the user's model frame, for new rows."""


def reviser_for(loaded: LoadedModel) -> Reviser:
    package = "mgcv" if loaded.source == "formula" else loaded.source
    reviser: Reviser = import_module(f"edf_audit.sources.{package}.revision").reviser(loaded)
    return reviser
