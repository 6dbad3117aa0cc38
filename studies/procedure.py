"""The paper's procedure (section 3.2): double every k until no edf moves by 0.1.

The paper names no limits, so these are ours. A basis stops at 320 and at its distinct values, and a step is
shortened to keep the coefficients fewer than the rows. A tensor's margins share each doubling.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from edf_audit import EdfAuditError
from edf_audit.api.internals import Covariates, Factor, Fit, Model, Size, SmoothSpec, has_k

TOLERANCE = 0.1
MAX_K = 320
_FACTORS = (2, 1.75, 1.5, 1.25, 1.1)  # the first that the rows allow is used
_SHORTEN = 0.97


@dataclass(frozen=True, eq=False)
class Ladder:
    fits: tuple[Fit, ...]
    stop: str  # "stable", "distinct values", "k of 320", "too few rows" or "failed fit"

    @property
    def first(self) -> Fit:
        return self.fits[0]

    @property
    def limit(self) -> Fit:
        return self.fits[-1]

    @property
    def settled(self) -> bool:
        """Whether edf stopped moving, or had nowhere to go from the start."""
        return self.stop == "stable" or (self.stop == "distinct values" and len(self.fits) == 1)


def climb(model: Model) -> Ladder:
    """Raises an error if the model cannot be fitted at its own k. A later failure ends the ladder."""
    fits = [_converged(model.fit())]
    data = Covariates(model.frame)
    bases = [_Basis.of(smooth, data) for smooth in model.spec.smooths]
    while True:
        if _sizes([basis.grown(2) for basis in bases]) == _sizes(bases):
            full = all(not basis.open for basis in bases)
            return Ladder(tuple(fits), "distinct values" if full else f"k of {MAX_K}")
        try:
            larger = _largest_step(model, bases)
            if larger is None:
                return Ladder(tuple(fits), "too few rows")
            fits.append(_converged(model.fit(_sizes(larger), near=fits[-1])))
        except EdfAuditError:
            return Ladder(tuple(fits), "failed fit")
        bases, edfs = larger, zip(model.spec.smooths, fits[-2].edf, fits[-1].edf, strict=True)
        if all(abs(after - before) < TOLERANCE for smooth, before, after in edfs if not smooth.random):
            return Ladder(tuple(fits), "stable")


@dataclass(frozen=True)
class _Basis:
    k: tuple[float, ...]  # not rounded, so that two steps of √2 double a margin
    ceilings: tuple[int, ...]  # 0 for a random effect

    @staticmethod
    def of(smooth: SmoothSpec, data: Covariates) -> _Basis:
        ceilings = []
        for margin in smooth.margins:
            numbers = tuple(name for name in margin.variables if not isinstance(data.frame[name], Factor))
            ceilings.append(data.count(numbers) if has_k(margin) else 0)
        return _Basis(smooth.k, tuple(ceilings))

    @property
    def size(self) -> Size:
        return tuple(round(k) for k in self.k)

    @property
    def open(self) -> list[int]:
        """The margins that can grow."""
        return [j for j, most in enumerate(self.ceilings) if self.size[j] < most]

    def grown(self, factor: float) -> _Basis:
        if len(self.k) == 1:
            return replace(self, k=(max(self.k[0], min(self.k[0] * factor, self.ceilings[0], MAX_K)),))
        while self.open and factor > 1:
            k = list(self.k)
            for j in self.open:
                k[j] = min(k[j] * factor ** (1 / len(self.open)), self.ceilings[j])
            if prod(round(each) for each, most in zip(k, self.ceilings, strict=True) if most) <= MAX_K:
                return replace(self, k=tuple(k))
            factor *= _SHORTEN
        return self


def _largest_step(model: Model, bases: list[_Basis]) -> list[_Basis] | None:
    for factor in _FACTORS:
        larger = [basis.grown(factor) for basis in bases]
        design = model.designer.design(_sizes(larger))
        coefficients = sum(term.block.columns for term in (design.parametric, *design.smooths))
        if _sizes(larger) != _sizes(bases) and coefficients < len(model.observed.y):
            return larger
    return None


def _sizes(bases: Sequence[_Basis]) -> list[Size]:
    return [basis.size for basis in bases]


def _converged(fit: Fit) -> Fit:
    if not fit.converged:
        raise EdfAuditError("The fit at its own k did not converge.")
    return fit
