"""What a smooth's label says of it, and the call in a printed formula that it came from."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edf_audit.formula.literals import vector
from edf_audit.formula.parser import parse
from edf_audit.formula.terms import is_smooth
from edf_audit.formula.tree import Call, Mistake, column_name, walk
from edf_audit.model.errors import FormulaError
from edf_audit.model.spec import Size
from edf_audit.sources.reported.shape import Shape
from edf_audit.sources.reported.tables import SMOOTH

_MOST_COVARIATES = 10
_QUOTES = str.maketrans("“”‘’", "\"\"''")


@dataclass(frozen=True)
class Label:
    kind: str = "s"
    covariates: tuple[str, ...] = ("",)
    by: str = ""  # the variable, followed by the level if it is a factor
    predictor: int = 0


@dataclass(frozen=True)
class Written:
    """A smooth as a formula has it."""

    shape: Shape
    k: Size | None  # None where the formula gives it by a variable's name, or leaves it to the data
    default: bool  # the call does not set k


def read_label(text: str) -> Label:
    """The covariates are the arguments without a keyword, whatever is nested in them."""
    if not (start := SMOOTH.match(text)):
        return Label()
    depth, parts, rest = 0, [""], ""
    for place, char in enumerate(text[start.end() :], start.end()):
        depth += (char == "(") - (char == ")")
        if depth < 0:
            rest = text[place + 1 :].strip()
            break
        if depth == 0 and char == ",":
            parts.append("")
        else:
            parts[-1] += char
    names = [_squeezed(part) for part in parts if not re.match(r"\s*[\w.]+\s*=", part)] or [""]
    by = _squeezed(rest[1:]) if rest.startswith(":") else ""
    return Label(start[1], tuple(names[:_MOST_COVARIATES]), by, int((start[2] or "0")[:3]))


def as_written(labels: Sequence[str], formula: Sequence[str]) -> list[Written | None]:
    """For each label, its call in the formula's lines, or else the settings in the label itself."""
    calls: dict[tuple[int, frozenset[str]], list[Call]] = defaultdict(list)
    for predictor, text in enumerate(re.split(r"\n(?=[^\n]*~)", "\n".join(formula).strip())):
        for call in _smooths(text):
            calls[predictor, frozenset(_squeezed(column_name(node)) for node in call.arguments)].append(call)
    seen: Counter[str] = Counter()
    found = []
    for text in labels:
        label = read_label(text)
        own = _matching(label, calls[label.predictor, frozenset(label.covariates)])
        match = own[min(seen[text], len(own) - 1)] if own else None
        seen[text] += 1
        found.append(_written(match, label, True) if match else _in_label(text, label))
    return found


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _smooths(text: str) -> list[Call]:
    try:
        tree = parse(" ".join(text.translate(_QUOTES).split()))
    except FormulaError:
        return []
    return [node for node in walk(tree) if isinstance(node, Call) and is_smooth(node) and node.arguments]


def _by(call: Call) -> str:
    return next((_squeezed(column_name(node)) for key, node in call.keywords if key == "by"), "")


def _matching(label: Label, calls: Sequence[Call]) -> list[Call]:
    """Of by=g and by=g2, the level g2a belongs to the longer name."""
    calls = [call for call in calls if call.function == label.kind and label.by.startswith(_by(call))]
    calls = [call for call in calls if bool(_by(call)) == bool(label.by)]
    longest = max((len(_by(call)) for call in calls), default=0)
    return [call for call in calls if len(_by(call)) == longest]


def _in_label(text: str, label: Label) -> Written | None:
    calls = _smooths(text) if "=" in text else []
    return _written(calls[0], label, False) if calls else None


def _written(call: Call, label: Label, complete: bool) -> Written:
    """Only a formula is ``complete``: a label that leaves k out does not say that it was the default."""
    given = dict(call.keywords)

    def values(key: str, kind: type) -> tuple[Any, ...]:
        try:
            found = vector(given[key]) if key in given else ()
        except Mistake:
            return ()
        return found if all(isinstance(value, kind) for value in found) else ()

    def whole(key: str) -> tuple[int, ...]:
        found = values(key, float)
        return tuple(map(round, found)) if all(abs(value) < 1e6 for value in found) else ()

    count = len(label.covariates)
    dimensions = (count,) if call.function == "s" else whole("d")
    if sum(dimensions) != count or min(dimensions) < 1:
        dimensions = (1,) * count
    bases = values("bs", str) or ("tp" if call.function == "s" else "cr",)
    if len(bases) != len(dimensions):
        bases = bases[:1] * len(dimensions)
    if bases in (("fs",), ("sz",)):
        dimensions = (1,)
    elif call.function != "s":  # a cubic margin of several covariates becomes a thin plate
        bases = tuple(
            "tp" if d > 1 and basis == "cr" else basis for basis, d in zip(bases, dimensions, strict=True)
        )
    order = whole("m") if call.function == "s" else ()
    varying = bool(label.by) and label.by == _by(call)
    shape = Shape(call.function, bases, dimensions, order, varying, any(values("fx", bool)))
    k = whole("k")
    if "k" not in given or (k and min(k) < 0):
        return Written(shape, shape.default_k if complete else None, True)
    k = k * len(bases) if len(k) == 1 else k
    return Written(shape, k if len(k) == len(bases) and min(k) > 0 and "re" not in bases else None, False)
