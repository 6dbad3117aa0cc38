"""The penalties of a whole model, as a function of its free log smoothing parameters ρ."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.model.frame import Array

_REACH = 32.0  # in log λ, beyond where a penalty and the data weigh the same


@dataclass(frozen=True, eq=False)
class Penalties:
    """``S = diag(fixed + free @ exp(ρ))``."""

    free: Array  # coefficients x smoothing parameters
    fixed: Array

    @cached_property
    def penalised(self) -> Array:
        return self.free.any(axis=1) | (self.fixed > 0)

    @cached_property
    def null(self) -> Array:
        """Indices of the unpenalised coefficients."""
        return np.flatnonzero(~self.penalised)

    def parts(self, rho: Array) -> Array:
        """Column j is the diagonal of λ_j S_j, which is also the derivative of S in ρ_j."""
        return self.free * np.exp(rho)

    def total(self, rho: Array) -> Array:
        return self.fixed + self.free @ np.exp(rho)

    def limits(self, gram: Array) -> tuple[Array, Array]:
        """The ρ below which each penalty does nothing, and above which it leaves nothing."""
        information = gram.diagonal()[:, None]
        acts = (self.free > 0) & (information > 0)
        ratio = np.divide(information, self.free, out=np.ones_like(self.free), where=acts)
        acts[:, ~acts.any(axis=0)] = True
        least, most = ratio.min(axis=0, where=acts, initial=np.inf), ratio.max(axis=0, where=acts, initial=0)
        return np.log(least) - _REACH, np.log(most) + _REACH

    def log_determinant(self, parts: Array, total: Array) -> tuple[float, Array, Array]:
        """log |S|₊, with its gradient and Hessian in ρ."""
        total = total[self.penalised]
        share = parts[self.penalised] / total[:, None]
        slope = share.sum(axis=0)
        return float(np.log(total).sum()), slope, np.diag(slope) - share.T @ share
