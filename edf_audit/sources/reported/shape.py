"""The ceiling K and the null space m of a smooth, from its k by mgcv's conventions."""

from __future__ import annotations

import math
from dataclasses import dataclass

from edf_audit.bases.registry import BASES, BasisKind, Order
from edf_audit.model.spec import Size


@dataclass(frozen=True)
class Shape:
    kind: str  # s, te, ti or t2
    bases: tuple[str, ...]  # one a margin
    dimensions: tuple[int, ...]  # the numeric covariates of each margin
    order: Order = ()  # m, where a formula sets it
    varying: bool = False  # it has a numeric by, and so is not centred
    unpenalised: bool = False

    @property
    def _kinds(self) -> list[BasisKind]:
        """A basis that is not known, such as a soap film, counts as a cubic spline."""
        return [BASES.get(basis, BASES["cr"]) for basis in self.bases]

    @property
    def random(self) -> bool:
        return all(kind.factors == "levels" for kind in self._kinds)

    @property
    def per_level(self) -> bool:
        """Whether k counts the columns of one level of a factor."""
        return self._kinds[0].factors == "curves"

    @property
    def centred(self) -> bool:
        return not (self.random or self.per_level or self.varying)

    def columns(self, k: Size) -> int:
        """A cyclic cubic spline loses a column to its joined ends, and centring takes another."""
        margins = [size - kind.joined for size, kind in zip(k, self._kinds, strict=False)]
        if self.kind == "ti":
            return math.prod(size - kind.centred for size, kind in zip(margins, self._kinds, strict=False))
        return math.prod(margins) - self.centred

    def null_dim(self, k: Size, columns: int) -> int:
        if self.unpenalised:
            return columns
        margins = [kind.null_dim(d, self.order) for kind, d in zip(self._kinds, self.dimensions, strict=True)]
        if self.kind == "ti":
            return min(math.prod(max(size - 1, 0) for size in margins), columns)
        levels = max(columns // k[0], 1) if self.per_level else 1
        return min(max(levels * math.prod(margins) - self.centred, 0), columns)

    @property
    def default_k(self) -> Size | None:
        """None where it depends on the data."""
        if any(basis not in BASES or BASES[basis].factors in ("levels", "regions") for basis in self.bases):
            return None
        if self.kind != "s":
            return tuple(5**d for d in self.dimensions)
        return (self._kinds[0].default_k(self.dimensions[0], self.order),)

    def size_for(self, columns: int) -> Size:
        """Equal margins where they give these columns; otherwise only the total is known."""
        if len(self.bases) == 1:
            return (2 * columns - self.columns((columns,)),)
        equal = ((k,) * len(self.bases) for k in range(2, round(columns ** (1 / len(self.bases))) + 4))
        return next((k for k in equal if self.columns(k) == columns), (columns + self.centred,))
