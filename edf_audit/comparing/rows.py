"""Checks that models describe the same observations, and pairs their rows."""

from __future__ import annotations

import numpy as np

from edf_audit.fitting import Model
from edf_audit.fitting.folds import content_order
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array, Factor, values
from edf_audit.model.spec.family import CATEGORICAL

_DISCRETE = ("poisson", "binomial", "nb", "ziP", "ziplss", *CATEGORICAL)


def is_discrete(model: Model) -> bool:
    return model.spec.family.name in _DISCRETE


def pair_rows(first: Model, other: Model, names: tuple[str, str]) -> Array:
    """For each row of ``other``, the same row of ``first``. The rows may have come in another order."""
    both = f"{names[0]} and {names[1]}"
    if len(first.response) != len(other.response):
        raise DataError(
            f"{both} were fitted to different rows ({len(first.response):,} and {len(other.response):,}), so "
            "they cannot be compared. If missing values cost one of them rows, drop those rows for both."
        )
    if not _close(np.sort(first.response), np.sort(other.response)):
        raise DataError(
            f"{both} have different responses or different rows, so they cannot be compared. For a "
            "transformed response, use a link instead, such as Gamma with the log link for log(y)."
        )
    rows = np.arange(len(first.response))
    if not _close(first.response, other.response):
        rows = _by_content(first, other, both)
    weights, others = first.observed.weights[rows], other.observed.weights
    counts_differ = (is_discrete(first) or is_discrete(other)) and not _close(weights, others)
    if counts_differ or ((weights > 0) != (others > 0)).any():
        raise DataError(f"{both} give the rows different weights or trials, so they cannot be compared.")
    if not np.array_equal(first.observed.censoring[rows], other.observed.censoring):
        raise DataError(f"{both} differ in their censoring or their strata, so they cannot be compared.")
    return rows


def _by_content(first: Model, other: Model, both: str) -> Array:
    shared = [name for name in sorted(first.frame) if name in other.frame]
    columns = [[model.response, *(_comparable(model, name) for name in shared)] for model in (first, other)]
    own, theirs = map(content_order, columns)
    if not all(_close(a[own], b[theirs]) for a, b in zip(*columns, strict=True)):
        raise DataError(f"{both} were fitted to different rows, so they cannot be compared.")
    return own[np.argsort(theirs)]


def _comparable(model: Model, name: str) -> Array:
    """Levels are ranked by name, since two files may list them in different orders."""
    column = model.frame[name]
    return (
        np.argsort(np.argsort(column.levels))[column.codes] if isinstance(column, Factor) else values(column)
    )


def _close(one: Array, other: Array) -> bool:
    """To single precision, in which pyGAM keeps some of its inputs."""
    return one.shape == other.shape and bool(
        np.allclose(one, other, rtol=1e-6, atol=1e-9 * np.abs(one).max())
    )
