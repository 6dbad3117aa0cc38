"""The map of a Markov random field, from each region's neighbours (Wood 2017, section 5.8.1)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.spec.terms import Regions

MAX_REGIONS = 5_000  # the penalty is a dense matrix, of 200 MB at this order


def check_region_count(count: int) -> None:
    if count > MAX_REGIONS:
        raise UnsupportedError(f"The map has {count:,} regions; the limit is {MAX_REGIONS:,}.")


def from_neighbours(names: Sequence[str], neighbours: Sequence[Sequence[float | str]]) -> Regions:
    """Neighbours are names, or positions from 1. As in mgcv, spdep's 0 for an island gives it a ridge."""
    check_region_count(len(names))
    position: dict[float | str, int] = {key: j for j, name in enumerate(names) for key in (name, j + 1)}
    penalty = np.zeros((len(names), len(names)))
    for j, others in enumerate(neighbours):
        if strays := [other for other in others if other not in position and other != 0]:
            raise DataError(
                f"The region '{names[j]}' has the neighbour {strays[0]!r}, which is not on the map."
            )
        penalty[j, [position[other] for other in others if other != 0]] = -1.0
        penalty[j, j] = len(others)
    if len(one_way := np.argwhere(penalty < penalty.T)):
        first, second = (names[j] for j in one_way[0])
        raise DataError(f"The region '{first}' has the neighbour '{second}', but not the other way round.")
    return Regions(tuple(names), penalty)
