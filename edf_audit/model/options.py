"""The settings of a run. Library keywords and command options have these names."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Progress: TypeAlias = Callable[[str], None]  # told what is being worked on
Spelling: TypeAlias = Literal["keywords", "options"]  # how text names a setting: max_k= or --max-k


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """The data, and the parts of a model that its file or formula does not hold."""

    data: Any = None  # a path, a DataFrame, a mapping of columns, or an array X
    response: Any = None  # a column's name, or an array y
    columns: Sequence[str] | None = None
    weights: Any = None  # a column's name, or an array
    exposure: Any = None
    time: str | None = None
    group: str | None = None
    space: Sequence[str] = ()
    family: str | None = None
    link: str | None = None
    method: str | None = None
    factors: Sequence[str] = ()
    knots: Mapping[str, Sequence[float]] = field(default_factory=dict)
    select: bool = False
    gamma: float = 1.0
    scale: float = 0.0
    rho: float = 0.0
    ar_start: str | None = None
    correlation: str | None = None  # nlme's code, as in "corAR1(form = ~ day | site)"
    random: str | None = None  # nlme's code, as in "list(site = ~ 1)"
    shared: bool = False  # by several sources, so that an option need not apply to each of them


@dataclass(frozen=True)
class AuditOptions:
    refit: bool = True
    threshold: float = 0.8
    tolerance: float = 0.1
    max_k: int | None = None
    cv: int | None = None
    time: str | None = None
    group: str | None = None
    space: Sequence[str] = ()
    seed: int = 0
    spelling: Spelling = "keywords"
