"""Checks the settings of a run, whether they came as keywords or as command options."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import AuditOptions, ReadOptions

_Options = TypeVar("_Options", ReadOptions, AuditOptions)


@dataclass(frozen=True)
class Settings:
    reading: ReadOptions
    auditing: AuditOptions
    jobs: int = 1
    match_edf: float | None = None


@dataclass(frozen=True)
class _Rule:
    wanted: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _number(wanted: str, allowed: Callable[[Any], bool]) -> _Rule:
    return _Rule(wanted, lambda value: _is_number(value) and allowed(value), float)


def _count(least: int) -> _Rule:
    return _Rule(
        f"a whole number of at least {least}",
        lambda value: isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least,
        int,
    )


def _are_knots(value: Any) -> bool:
    return isinstance(value, Mapping) and all(
        isinstance(knots, Iterable) and all(map(_is_number, knots)) for knots in value.values()
    )


_POSITIVE = _number("a positive number", lambda value: value > 0)
_SWITCH = _Rule("True or False", lambda value: isinstance(value, bool | np.bool_), bool)
_NAME = _Rule("a name, given as text", lambda value: isinstance(value, str))
_NAMES = _Rule(
    "a list of column names",
    lambda value: isinstance(value, Iterable),
    lambda value: (value,) if isinstance(value, str) else tuple(map(str, value)),
)
_LEFT_TO_THE_READER = _Rule("", lambda value: True)

_RULES = {
    "data": _LEFT_TO_THE_READER,
    "response": _LEFT_TO_THE_READER,
    "weights": _LEFT_TO_THE_READER,
    "exposure": _LEFT_TO_THE_READER,
    "columns": _NAMES,
    "factors": _NAMES,
    "time": _NAME,
    "group": _NAME,
    "family": _NAME,
    "link": _NAME,
    "method": _NAME,
    "ar_start": _NAME,
    "knots": _Rule(
        "a mapping from covariates to finite numbers",
        _are_knots,
        lambda value: {name: tuple(map(float, knots)) for name, knots in value.items()},
    ),
    "select": _SWITCH,
    "refit": _SWITCH,
    "gamma": _POSITIVE,
    "tolerance": _POSITIVE,
    "match_edf": _POSITIVE,
    "scale": _number("a finite number", lambda value: True),
    "rho": _number("above -1 and below 1", lambda value: -1 < value < 1),
    "threshold": _number("between 0 and 1", lambda value: 0 <= value <= 1),
    "max_k": _count(3),
    "cv": _count(2),
    "jobs": _count(1),
    "seed": _count(0),
}
_SYNONYMS = {"factor": "factors"}

AUDIT_KEYWORDS = frozenset(_RULES) - {"match_edf"}
COMPARE_KEYWORDS = frozenset(_RULES) - {"jobs", "refit"}


def check_settings(
    keywords: Mapping[str, Any], allowed: frozenset[str], spell: Callable[[str], str] = str
) -> Settings:
    """``None`` leaves a setting at its default. ``spell`` names a keyword as the user typed it."""
    checked = {}
    for typed, value in keywords.items():
        name = _SYNONYMS.get(typed, typed)
        if name not in allowed:
            raise EdfAuditError(_unknown(typed, allowed))
        if value is None:
            continue
        rule = _RULES[name]
        if not rule.accepts(value):
            raise EdfAuditError(f"{spell(typed)} must be {rule.wanted}, not {value!r:.60}")
        checked[name] = rule.convert(value)
    if "cv" in checked and not checked.get("refit", True):
        raise EdfAuditError(f"{spell('cv')} refits the model, so it cannot be used with refitting turned off")
    return Settings(
        _fill(ReadOptions, checked),
        _fill(AuditOptions, checked),
        checked.get("jobs", 1),
        checked.get("match_edf"),
    )


def _fill(kind: type[_Options], checked: Mapping[str, Any]) -> _Options:
    return kind(**{field.name: checked[field.name] for field in fields(kind) if field.name in checked})


def _unknown(name: str, allowed: frozenset[str]) -> str:
    close = get_close_matches(name, allowed, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"the keywords are {', '.join(sorted(allowed))}"
    return f"unknown keyword '{name}'; {hint}"
