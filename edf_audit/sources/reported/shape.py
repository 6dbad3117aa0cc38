"""The ceiling K and the null space m of a smooth, from its k by mgcv's conventions."""

from __future__ import annotations

import math
from dataclasses import dataclass

from edf_audit.model.spec import Size

_NULL_SPACES = {"cc": 1, "cp": 1, "sos": 1, "mrf": 1, "cs": 0, "ts": 0, "re": 0, "fs": 0}  # before centring
_DEFAULT_K = {"ad": 40, "sos": 50}
# The default k beyond the null space, in one, two and more dimensions.
_PENALISED = {
    **dict.fromkeys(("tp", "ts", "fs", "sz"), (8, 27, 100)),
    **dict.fromkeys(("ds", "gp"), (10, 30, 100)),
}


@dataclass(frozen=True)
class Shape:
    kind: str  # s, te, ti or t2
    bases: tuple[str, ...]  # one a margin
    dimensions: tuple[int, ...]  # the numeric covariates of each margin
    order: int = 0  # of the penalty, where a formula sets it
    varying: bool = False  # it has a numeric by, and so is not centred
    unpenalised: bool = False

    @property
    def random(self) -> bool:
        return set(self.bases) == {"re"}

    @property
    def per_level(self) -> bool:
        """Whether k counts the columns of one level of a factor."""
        return self.bases in (("fs",), ("sz",))

    @property
    def centred(self) -> bool:
        return not (self.random or self.per_level or self.varying)

    def columns(self, k: Size) -> int:
        """A cyclic cubic spline loses a column to its joined ends, and centring takes another."""
        margins = [size - (basis == "cc") for size, basis in zip(k, self.bases, strict=False)]
        if self.kind == "ti":
            return math.prod(size - (basis != "re") for size, basis in zip(margins, self.bases, strict=False))
        return math.prod(margins) - self.centred

    def null_dim(self, k: Size, columns: int) -> int:
        if self.unpenalised:
            return columns
        margins = [_NULL_SPACES.get(basis, self._polynomials(d)) for basis, d in zip(self.bases, self.dimensions, strict=True)]
        if self.kind == "ti":
            return min(math.prod(max(size - 1, 0) for size in margins), columns)
        levels = max(columns // k[0], 1) if self.per_level else 1
        return min(max(levels * math.prod(margins) - self.centred, 0), columns)

    @property
    def default_k(self) -> Size | None:
        """None where it depends on the data."""
        if {"re", "mrf", "so"} & set(self.bases):
            return None
        if self.kind != "s":
            return tuple(5**d for d in self.dimensions)
        (basis,), (d,) = self.bases, self.dimensions
        if basis in _PENALISED:
            return (self._polynomials(d) + _PENALISED[basis][min(d, 3) - 1],)
        return (_DEFAULT_K.get(basis, 10),)

    def size_for(self, columns: int) -> Size:
        """Equal margins where they give these columns; otherwise only the total is known."""
        if len(self.bases) == 1:
            return (2 * columns - self.columns((columns,)),)
        equal = ((k,) * len(self.bases) for k in range(2, round(columns ** (1 / len(self.bases))) + 4))
        return next((k for k in equal if self.columns(k) == columns), (columns + self.centred,))

    def _polynomials(self, d: int) -> int:
        """A thin plate in d dimensions leaves free those of degree below m. By default 2m > d + 1."""
        m = self.order if 2 * self.order > d else (d + 1) // 2 + 1
        return math.comb(m + d - 1, d)
