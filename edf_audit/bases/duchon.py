"""Duchon (1977) splines: thin plates whose penalty weights each frequency by its length to the power 2s."""

from __future__ import annotations

from edf_audit.bases.kernel_basis import KernelMargin
from edf_audit.bases.radial import PowerKernel
from edf_audit.bases.registry import duchon_order, order_at
from edf_audit.model.frame import Array


class Duchon(KernelMargin):
    """mgcv's "ds": m = (order of the derivatives, s)."""

    def kernel(self, knots: Array) -> PowerKernel:
        """±r^(2m + 2s - d), times log r if the power is even.

        As in mgcv, s is moved to the nearest half with |s| < d/2, and then up until m + s > d/2.
        """
        d, m = knots.shape[1], duchon_order(self.spec.order)
        twice_s = min(max(round(2 * order_at(self.spec.order, 1, 0)), 1 - d), d - 1)
        power = max(2 * m + twice_s - d, 1)
        return PowerKernel(self.centre, m, power, (-1.0) ** (power // 2 + 1))
