"""A smooth before its constraints and its ``by`` variable: columns, and penalties in its library's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.bases.penalties import Diagonal
from edf_audit.bases.products import largest_row_sum
from edf_audit.model.frame import Array


@dataclass(frozen=True, eq=False)
class Expansion:
    rows: Rows
    transform: Array | None
    diagonal: Diagonal
    centre: bool  # whether it is centred, in a model and with a ``by`` that call for it


def rescaled(
    rows: Rows,
    transform: Array | None,
    diagonal: Diagonal,
    norms: Sequence[float] | Array,
    names: tuple[str, ...],
    data: Covariates,
) -> Diagonal:
    """mgcv's units: each penalty, whose 1-norm is given, gets the squared infinity norm of the columns."""
    size = largest_row_sum(rows, transform, names, data) ** 2 or 1.0
    return diagonal.scaled(size / np.array(norms))
