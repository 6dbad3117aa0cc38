"""Checks the settings of a run, whether they came as keywords or as command options."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import AuditOptions, ReadOptions, Spelling

_Options = TypeVar("_Options", ReadOptions, AuditOptions)


@dataclass(frozen=True)
class Settings:
    reading: ReadOptions
    auditing: AuditOptions
    jobs: int = 1
    match_edf: float | None = None
    k: Mapping[str, Sequence[int]] | None = None  # by a reported smooth's label; "" is for all the others

    @property
    def spelling(self) -> Spelling:
        return self.auditing.spelling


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


def _are_coordinates(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and all(isinstance(name, str) for name in value)
        and len(set(value)) == len(value) == 2
    )


def _by_label(k: Any) -> dict[str, tuple[Any, ...]]:
    given = k if isinstance(k, Mapping) else {"": k}
    return {
        str(label): tuple(size) if isinstance(size, list | tuple) else (size,)
        for label, size in given.items()
    }


_POSITIVE = _number("a positive number", lambda value: value > 0)
_SWITCH = _Rule("True or False", lambda value: isinstance(value, bool | np.bool_), bool)
_NAME = _Rule("a name, given as text", lambda value: isinstance(value, str))
_NAMES = _Rule(
    "a list of column names",
    lambda value: isinstance(value, Iterable),
    lambda value: (value,) if isinstance(value, str) else tuple(map(str, value)),
)
_TEXT = _Rule("R code, given as text", lambda value: isinstance(value, str))

_RULES = {  # the data, the response and the weights are left to their readers
    **dict.fromkeys(("time", "group", "family", "link", "method", "ar_start"), _NAME),
    **dict.fromkeys(("columns", "factors"), _NAMES),
    **dict.fromkeys(("correlation", "random"), _TEXT),
    "space": _Rule("the names of two columns", _are_coordinates, tuple),
    "knots": _Rule(
        "a mapping from covariates to finite numbers",
        _are_knots,
        lambda value: {name: tuple(map(float, knots)) for name, knots in value.items()},
    ),
    "k": _Rule(
        "whole numbers of at least 2",
        lambda value: all(size and all(map(_count(2).accepts, size)) for size in _by_label(value).values()),
        _by_label,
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


def check_settings(keywords: Mapping[str, Any], spelling: Spelling = "keywords") -> Settings:
    """``None`` leaves a setting at its default."""
    checked = {name: value for name, value in keywords.items() if value is not None}
    checked["spelling"] = spelling

    def spell(name: str) -> str:
        return name if spelling == "keywords" else "--" + name.replace("_", "-")

    for name, value in checked.items():
        if rule := _RULES.get(name):
            if not rule.accepts(value):
                raise EdfAuditError(f"{spell(name)} must be {rule.wanted}, not {value!r:.60}")
            checked[name] = rule.convert(value)
    if "cv" in checked and not checked.get("refit", True):
        raise EdfAuditError(f"{spell('cv')} refits the model, so it cannot be used with refitting turned off")
    return Settings(
        _fill(ReadOptions, checked),
        _fill(AuditOptions, checked),
        checked.get("jobs", 1),
        checked.get("match_edf"),
        checked.get("k"),
    )


def _fill(kind: type[_Options], checked: Mapping[str, Any]) -> _Options:
    return kind(**{field.name: checked[field.name] for field in fields(kind) if field.name in checked})
