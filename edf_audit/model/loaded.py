"""A model as its source describes it: what every reader returns and the audit starts from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from edf_audit.model.frame import Array, Frame
from edf_audit.model.library import LIBRARIES, Library
from edf_audit.model.library import Source as Source
from edf_audit.model.spec import ModelSpec, Size, SmoothSpec
from edf_audit.model.spec.family import Theta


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
    title: str = ""  # for people, where the label has numbers in place of the columns' names
    k_assumed: bool = False  # a manuscript gave no k, so this is mgcv's default

    @property
    def heuristic_k(self) -> int | None:
        """The smallest k that meets the published rule of thumb, k ≥ 2·edf + 5."""
        if self.edf is None or not self.resizable:
            return None
        levels = max(self.columns // self.k[0], 1) if self.basis in ("fs", "sz") else 1  # k is for one level
        return math.ceil(2 * self.edf / levels + 5)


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
    theta: Theta | None = None  # the family's estimated parameters, such as the size of nb
    approximate: bool = False  # the source used another algorithm (bam, gamm)
    rounded: bool = False  # each row's predictor is that of its rounded covariates
    smooths: tuple[SmoothSpec, ...] = ()  # on the source's own knots, where ours may lie elsewhere
    only_edf: float | None = None  # the total, where the source stops too early for more to be compared
    doubt: str = ""  # a reason to think that the source's own fit went wrong
    searched: bool = False  # λ is the optimum of the specification's criterion, rather than given


@dataclass(frozen=True, eq=False)
class StoredResiduals:
    """What k.check needs of a fit that is not reproduced."""

    values: Array
    frame: Frame
    smooths: tuple[SmoothSpec, ...]  # in the order of summary.terms, with only their columns and rows


class CodeWriter(Protocol):
    """What a source keeps of a model in order to write it out again, changed."""

    def code(self, model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None) -> str:
        """See ``edf_audit.sources.code.model_code``."""


@dataclass(frozen=True, eq=False)
class LoadedModel:
    name: str  # the file's name, then the path to the model inside it
    source: Source
    summary: ModelSummary | None = None  # None for a formula, which has yet to be fitted
    spec: ModelSpec | None = None  # its smooths are in the order of summary.terms
    frame: Frame | None = None  # also holds the --time, --group and --space columns, as spelt there
    other_columns: Frame = field(default_factory=dict)  # the rest of the table, on the same rows
    dates: frozenset[str] = frozenset()  # those of them that the table has as dates
    row_names: Array | None = None  # the table's own names or numbers; None counts from 1
    saved: SavedFit | None = None
    obstacle: str | None = None  # why there is no spec or no frame to refit with
    holds_data: bool = False  # its rows are at hand, even if an obstacle left it no frame
    residuals: StoredResiduals | None = None
    next_step: str | None = None  # the command or code that would settle what the ratio cannot
    rows_dropped: int = 0
    notes: tuple[str, ...] = ()  # whole sentences for the user
    writer: CodeWriter | None = None  # there is one wherever there is a spec

    @property
    def library(self) -> Library:
        return LIBRARIES[self.source]

    @property
    def selects_lambda(self) -> bool:
        return self.library.selects_lambda
