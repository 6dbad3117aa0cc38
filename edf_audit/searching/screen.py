"""Whether the residuals hold anything along a covariate that a much larger basis could follow.

To follow m more components, REML must be paid well over m in their sum of squares beyond what noise gives.
Sums of the residuals in m cells show an excess of 3√(2m), which is far less, and they need no basis.
"""

from __future__ import annotations

import numpy as np

from edf_audit.engine.columns import Subset
from edf_audit.fitting.working_model import WorkingFit, WorkingModel
from edf_audit.model.frame import Array, Factor, numeric

_FEWEST_CELLS = 16
_STANDARD_ERRORS = 3.0


def is_quiet(working: WorkingModel, fit: WorkingFit, index: int, k: int, robust: bool) -> bool:
    """As far as a basis of ``k`` resolves. False unless it is one curve, with independent errors.

    ``robust`` takes each cell's variance from its own residuals, and not from the model.
    """
    smooth, frame = working.model.spec.smooths[index], working.model.frame
    x, *others = (frame[name] for name in smooth.variables)
    if others or isinstance(x, Factor) or x.shape != working.data.shape or not working.weights.diagonal:
        return False
    if (index, k, robust) not in fit.screened:
        rows = fit.terms[index].block.rows
        at = rows.at if isinstance(rows, Subset) else slice(None)
        by = numeric(frame, smooth.by) if smooth.by is not None and smooth.level is None else 1.0
        weights = working.weights.values[at]
        scores = weights * (working.data[at] - fit.values[at]) * by
        noise = fit.scale * working.model.spec.gamma * max(1 - fit.edf_total / working.n, 1e-9)
        variances = scores**2 if robust else noise * weights * by**2
        fit.screened[index, k, robust] = largest_excess(x[at], scores, variances, 2 * k) < _STANDARD_ERRORS
    return fit.screened[index, k, robust]


def largest_excess(x: Array, scores: Array, variances: Array, cells: int) -> float:
    """Of χ² over its degrees of freedom, in standard errors, for up to at least so many cells.

    The cells are of equal width, and then of equal count, as a basis may place its knots either way.
    """
    order = np.argsort(x)
    x = x[order]
    totals = np.zeros((2, len(x) + 1))
    np.cumsum([scores[order], variances[order]], axis=1, out=totals[:, 1:])
    halvings = max(int(np.ceil(np.log2(cells / _FEWEST_CELLS))), 0)
    shares = np.linspace(0, 1, _FEWEST_CELLS * 2**halvings + 1)[:-1]
    largest = -np.inf
    for edges in (x[0] + shares * (x[-1] - x[0]), x[(shares * len(x)).astype(int)]):
        below = totals[:, np.append(np.searchsorted(x, edges), len(x))]
        for stride in 2 ** np.arange(halvings + 1):
            sums, spreads = below[:, stride::stride] - below[:, :-stride:stride]
            filled = spreads > 1e-12 * totals[1, -1]
            count = max(int(filled.sum()), 1)
            largest = max(largest, ((sums[filled] ** 2 / spreads[filled]).sum() - count) / np.sqrt(2 * count))
    return float(largest)
