"""A repaired model in mgcv, which can express every remedy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edf_audit.formula.evaluate import evaluate
from edf_audit.formula.parser import pointing_at
from edf_audit.formula.tree import Call, Name, Node, walk
from edf_audit.model.changes import Change
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Column, Frame, numeric
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import MarginSpec, ParametricSpec
from edf_audit.sources.mgcv.code import RWriter

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table

# Their value in one row depends on the other rows.
_OF_ALL_ROWS = frozenset({"scale", "poly", "ns", "bs", "mean", "median", "min", "max", "sum", "sd", "rank"})


def reviser(loaded: LoadedModel) -> RReviser:
    assert isinstance(loaded.writer, RWriter)
    return RReviser(loaded, loaded.writer)


@dataclass(frozen=True, eq=False)
class RReviser:
    for_prediction: ClassVar[bool] = False
    shares_knots: ClassVar[bool] = True
    loaded: LoadedModel
    writer: RWriter

    def expresses(self, change: Change) -> bool:
        return True

    def moved(self, margin: MarginSpec, old: str, new: str, x: Array, k: int) -> MarginSpec:
        variables = tuple(new if name == old else name for name in margin.variables)
        return replace(margin, variables=variables, knots=(), saved=None)

    def cycle(self, phase: str, period: float) -> MarginSpec:
        return MarginSpec((phase,), "cc", knots=((0.0, period),))

    def factor(self, name: str) -> ParametricSpec:
        return ParametricSpec((name,))

    def code(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        return self.writer.revised(self.loaded, revision, None)

    def fitted(self, revision: Revision, frame: Frame, sp: Sequence[tuple[float, ...]]) -> None:
        return None

    def table(self, data: Any) -> Table:
        from edf_audit.sources.table.read import read_table

        return read_table(data)

    def column(self, name: str, table: Table) -> Column:
        node = self.writer.variables.get(name)
        if node is None or name in table.names:
            return table.column(name)
        if any(
            isinstance(part, Call) and part.function.rpartition(":")[2] in _OF_ALL_ROWS for part in walk(node)
        ):
            return self._as_trained(name, node, table)
        with pointing_at(name):
            return evaluate(node, table)

    def _as_trained(self, name: str, node: Node, table: Table) -> Array:
        """Centred, scaled and polynomial columns are polynomials in their covariate, which the rows give."""
        columns = {**self.writer.inputs, **self.loaded.other_columns, **(self.loaded.frame or {})}
        raw = {part.name for part in walk(node) if isinstance(part, Name) and part.name in columns}
        if len(raw) == 1:
            x, trained = numeric(columns, *raw), numeric(columns, name)
            degree = 1 if trained.ndim == 1 else trained.shape[1]
            powers, new = (np.vander((v - x.mean()) / x.std(), degree + 1) for v in (x, table.numbers(*raw)))
            coefficients = np.linalg.lstsq(powers, trained)[0]
            if np.allclose(powers @ coefficients, trained):
                return np.asarray(new @ coefficients)
        raise UnsupportedError(
            f"{name} depends on the rows that the model was fitted to, and cannot be computed for others. "
            "Run the recommended code in R, and predict there."
        )
