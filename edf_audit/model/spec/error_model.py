"""How a model's errors depend on each other, in the terms of nlme (Pinheiro and Bates 2000, chapter 5)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class CorrelationSpec:
    """``bam`` is that function's ``rho``: a fixed AR(1) in row order. The others are nlme's classes."""

    kind: Literal["bam", "AR1", "CAR1", "ARMA", "Exp"]
    values: tuple[float, ...] = ()  # as nlme prints them; where they are estimated, the start
    fixed: bool = False
    covariates: tuple[str, ...] = ()  # the time or the coordinates; empty for the order of the rows
    groups: tuple[str, ...] = ()  # rows are independent unless they agree on all of these
    start: str | None = None  # bam's AR.start: a column that is non-zero where a new series starts
    p: int = 0
    q: int = 0
    nugget: bool = False


@dataclass(frozen=True)
class ErrorSpec:
    correlation: CorrelationSpec | None = None

    @staticmethod
    def in_row_order(rho: float, start: str | None = None) -> ErrorSpec:
        return ErrorSpec(CorrelationSpec("bam", (rho,), fixed=True, start=start) if rho else None)

    @property
    def rho(self) -> float:
        """bam's, or zero."""
        return self.correlation.values[0] if self.correlation and self.correlation.kind == "bam" else 0.0

    @property
    def ar_start(self) -> str | None:
        return self.correlation.start if self.correlation else None
