"""A model as its source describes it: what every reader returns and the audit starts from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from edf_audit.model.frame import Array, Frame
from edf_audit.model.spec import ModelSpec, Size

Source: TypeAlias = Literal["pygam", "statsmodels", "mgcv", "formula", "reported"]
SELECT_LAMBDA: tuple[Source, ...] = ("mgcv", "formula")  # the Python libraries have to be given it


@dataclass(frozen=True)
class TermSummary:
    """One smooth as it was fitted."""

    label: str
    k: Size
    columns: int  # K: coefficients left after the identifiability constraint
    null_dim: int  # m: unpenalised dimensions among them
    edf: float | None  # None where the file does not determine it
    edf_exact: bool = True
    basis: str = ""  # such as "tp", or "cr x cc" for a tensor; empty if unknown
    resizable: bool = True  # False for a random effect, or any other term with no k to raise
    k_index: float | None = None  # only where a manuscript reports them
    k_check_p: float | None = None

    @property
    def heuristic_k(self) -> int | None:
        """The smallest k that meets the published rule of thumb, k ≥ 2·edf + 5."""
        return math.ceil(2 * self.edf + 5) if self.edf is not None and self.resizable else None


@dataclass(frozen=True)
class ModelSummary:
    terms: tuple[TermSummary, ...]
    n: int | None = None
    family: str | None = None  # mgcv's name where there is one
    link: str | None = None
    method: str | None = None  # how λ was chosen: "REML", "GCV", "fixed", ...
    edf_total: float | None = None
    aic: float | None = None  # only where the stored one is on mgcv's definition
    tuned: bool | None = None  # whether λ was estimated; None if the file cannot tell


@dataclass(frozen=True, eq=False)
class SavedFit:
    """What a refit has to reproduce."""

    sp: tuple[tuple[float, ...], ...]  # λ of each smooth's penalties, in the source's units
    linear_predictor: Array | None = None  # with offsets; None if the source's own fit is known to be wrong
    theta: float | None = None  # the estimated nb size, tw power or betar precision
    approximate: bool = False  # the source rounded its covariates or used another algorithm (bam, gamm)


@dataclass(frozen=True, eq=False)
class LoadedModel:
    name: str  # the file's name, then the path to the model inside it
    source: Source
    summary: ModelSummary | None = None  # None for a formula, which has yet to be fitted
    spec: ModelSpec | None = None  # its smooths are in the order of summary.terms
    frame: Frame | None = None  # also holds the --time and --group columns, under the user's spelling
    other_columns: Frame = field(default_factory=dict)  # the rest of the table, on the same rows
    row_names: Array | None = None  # the table's own names or numbers; None counts from 1
    saved: SavedFit | None = None
    obstacle: str | None = None  # why there is no spec or no frame to refit with
    next_step: str | None = None  # the command or code that would settle what the ratio cannot
    rows_dropped: int = 0
    notes: tuple[str, ...] = ()  # whole sentences for the user
    origin: Mapping[str, Any] = field(default_factory=dict)  # what edf_audit.sources.code needs to write code

    @property
    def selects_lambda(self) -> bool:
        return self.source in SELECT_LAMBDA
