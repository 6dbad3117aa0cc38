"""Find the GAMs inside an object. They are known by their fields, so users' subclasses are found too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from edf_audit.sources.containers.limits import MAX_DEPTH, MAX_MODELS, check_limit
from edf_audit.sources.containers.pickle.objects import Node, attributes

Kind: TypeAlias = Literal["pygam", "statsmodels", "unfitted"]

_PYGAM_FIELDS = ("terms", "distribution", "link", "max_iter")
_CONTAINERS = (Node, dict, list, tuple)
_MOST_STEPS = 100
_STATE = ".__dict__"


@dataclass(frozen=True, eq=False)
class Found:
    path: str  # as Python would index it; empty for the object itself
    kind: Kind
    model: Any
    steps: tuple[Any, ...] = ()  # what a Pipeline does to the data first


def find_models(root: object) -> list[Found]:
    """The models in the order of the file. A model that is held twice is found once."""
    found: list[Found] = []
    seen = set()
    trail: list[str] = []
    pending: list[Iterator[tuple[str, Any]]] = [iter([("", root)])]
    while pending:
        child = next(pending[-1], None)
        del trail[len(pending) - 1 :]
        if child is None:
            pending.pop()
            continue
        step, value = child
        if id(value) in seen:
            continue
        seen.add(id(value))
        trail.append("" if step == _STATE else step)
        if (model := _recognise(value, trail)) is None:
            pending.append(_children(value, step))
            check_limit(len(pending) - 1, MAX_DEPTH, "levels of nesting")
        elif not any(model.model is other.model for other in found):
            found.append(model)
            check_limit(len(found), MAX_MODELS, "models in a file")
    return found


def _kind(value: object) -> Kind | None:
    fields = attributes(value)
    if all(name in fields for name in _PYGAM_FIELDS):
        return "pygam" if "coef_" in fields else "unfitted"
    if "params" in fields and "smoother" in attributes(fields.get("model")):
        return "statsmodels"
    return "unfitted" if "smoother" in fields and "k_exog_linear" in fields else None


def _recognise(value: object, trail: list[str]) -> Found | None:
    fields = attributes(value)
    model = fields.get("_results", value)  # statsmodels wraps its results
    if kind := _kind(model):
        return Found("".join(trail), kind, model)
    pairs = fields.get("steps")
    if not (isinstance(pairs, list) and 0 < len(pairs) <= _MOST_STEPS):
        return None
    steps = [pair[1] for pair in pairs if isinstance(pair, tuple | list) and len(pair) == 2]
    if len(steps) == len(pairs) and (kind := _kind(steps[-1])):
        return Found("".join(trail) + f".steps[{len(steps) - 1}][1]", kind, steps[-1], tuple(steps[:-1]))
    return None


def _children(value: object, reached_by: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Node):
        parts = ((_STATE, value.state), ("", value.args), ("", value.items), ("", value.entries))
        yield from ((step, part) for step, part in parts if isinstance(part, _CONTAINERS) and part)
    elif isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            if _may_hold_model(key):
                yield f".keys()[{position}]", key
            if _may_hold_model(item):
                yield _step_to(key, position, reached_by == _STATE), item
    elif isinstance(value, list | tuple):
        yield from ((f"[{position}]", item) for position, item in enumerate(value) if _may_hold_model(item))


def _step_to(key: object, position: int, is_attribute: bool) -> str:
    if is_attribute and isinstance(key, str) and key.isidentifier():
        return f".{key}"
    return f"[{key!r}]" if isinstance(key, str | int) else f".values()[{position}]"


def _may_hold_model(value: object) -> bool:
    return isinstance(value, _CONTAINERS) or hasattr(value, "__dict__")
