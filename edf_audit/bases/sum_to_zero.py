"""mgcv's "sz": a curve for each combination of levels, summing to zero over the levels of each factor."""

from __future__ import annotations

import numpy as np

from edf_audit.bases.expansion import Expansion
from edf_audit.bases.factor_smooth import CurvePerLevel
from edf_audit.bases.penalties import Diagonal
from edf_audit.engine.columns import Coupling
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array


class SumToZero(CurvePerLevel):
    """Each level's curve has a penalty of its own, unless ``options["shared"]``, which id= sets."""

    def expansion(self, k: int) -> Expansion:
        """With C the contrasts and S the curve's penalty, level l has the penalty (C_l' C_l) x S."""
        if min(self.factors.values(), default=0) < 2:
            raise DataError(
                f"bs='sz' needs a factor of two or more levels in {', '.join(self.spec.variables)}"
            )
        basis, curve = self.curve(k), self.inner.expansion(k).diagonal
        contrasts: Array = np.ones((1, 1))
        for count in self.factors.values():
            contrasts = np.kron(contrasts, np.vstack([np.eye(count - 1), -np.ones(count - 1)]))
        if self.spec.options.get("shared"):
            values, vectors = np.linalg.eigh(contrasts.T @ contrasts)
            diagonal = Diagonal(np.kron(vectors, curve.matrix), np.kron(values[:, None], curve.penalties))
        else:
            root = np.diag(np.sqrt(curve.penalties[:, 0]))[~curve.free]
            coupling = Coupling(
                np.kron(contrasts, root), np.repeat(np.eye(len(contrasts)), len(root), axis=0)
            )
            diagonal = Diagonal.coupled(np.kron(np.eye(contrasts.shape[1]), curve.matrix), coupling)
        return Expansion(self.rows(basis), np.kron(contrasts, np.eye(len(curve.free))), diagonal, False)
