"""The ``data`` of a printed call: the user's own table, or else the rows that the fit holds."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from edf_audit.formula.code import FitCall
from edf_audit.formula.tree import EMPTY, Call, Constant, Name, Node, deparse, quote_name, rewrite, walk

STAND_IN = Name("data")  # for a table whose name is not known
_COPY = Name("fit_data")


@dataclass(frozen=True)
class DataChanges:
    added: Mapping[str, Node] = field(default_factory=dict)  # new columns, each from the table's own
    order: Sequence[Node] = ()  # what to sort the rows by
    after: Mapping[str, Node] = field(default_factory=dict)  # columns that hang on the rows and their order

    @property
    def moves_rows(self) -> bool:
        return bool(self.order or self.after)

    @property
    def names(self) -> set[str]:
        parts = (*self.added.values(), *self.order, *self.after.values())
        return {node.name for part in parts for node in walk(part) if isinstance(node, Name)}

    def with_variables(self, changes: Mapping[Node, Node]) -> DataChanges:
        added, after = (
            {name: rewrite(node, changes.get) for name, node in columns.items()}
            for columns in (self.added, self.after)
        )
        return DataChanges(added, [rewrite(node, changes.get) for node in self.order], after)


def from_table(call: FitCall, changes: DataChanges) -> list[Node]:
    """Statements that evaluate the call's own ``data`` again."""
    table = call.arguments["data"]
    if changes.added:  # transform() evaluates each in the table as it was
        columns: dict[Node, Node] = {}
        for name, node in changes.added.items():
            columns[Name(name)] = rewrite(node, columns.get)
        table = Call("transform", (table,), tuple(zip(changes.added, columns.values(), strict=True)))
    if not changes.moves_rows:
        return [call.with_arguments({"data": table}).tree()]
    if "subset" in call.arguments:
        table = Call("subset", (table, call.arguments["subset"]))
    call = call.with_arguments({"data": _COPY, "subset": None})
    used = tuple(map(Constant, sorted((call.names | changes.names) - changes.after.keys())))
    complete = Call("complete.cases", (_column(Call("%in%", (Call("names", (_COPY,)), Call("c", used)))),))
    return [_assign(_COPY, table), _assign(_COPY, _rows(complete)), *_sorted(changes), call.tree()]


def from_fit(
    call: FitCall, changes: DataChanges, frame: Node, held: Mapping[str, Node], others: Container[str]
) -> list[Node]:
    """Statements that take the rows from the model ``frame``, and any ``others`` from the call's data.

    ``held`` has the expression that made each of the frame's columns. mgcv would evaluate it again, so
    such a column gets a plain name.
    """
    table = Call("as.data.frame", (call.arguments["data"],))
    call = call.with_arguments({"subset": None, "na.action": None})
    statements, renamed, taken = [], {}, {*held, *changes.added, *changes.after, *call.names}
    for name, node in held.items():
        if node == Name(name) and not name.startswith("("):
            continue
        offset = node.arguments[0] if isinstance(node, Call) and node.function == "offset" else None
        plain = Name(unused_name(name if name.startswith("(") else deparse(offset or node), taken))
        taken.add(plain.name)
        statements.append(_assign(_member(plain.name), Call("[[", (_COPY, Constant(name)))))
        if call.arguments.get(name.strip("()")) == node:
            call = call.with_arguments({name.strip("()"): plain})
        else:
            renamed[node] = Call("offset", (plain,)) if offset else plain
    call, changes = call.with_variables(renamed), changes.with_variables(renamed)
    for name in sorted(name for name in call.names | changes.names if name in others):
        fetched = Call("[", (table, Call("rownames", (_COPY,)), Constant(name)))
        statements.append(_assign(_member(name), fetched))
    statements += [*_computed(changes.added), *_sorted(changes)]
    if not statements:
        return [call.with_arguments({"data": frame}).tree()]
    return [_assign(_COPY, frame), *statements, call.with_arguments({"data": _COPY}).tree()]


def syntactic(name: str) -> str:
    """R's make.names(). mgcv cannot use a name that needs backticks."""
    plain = re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name)
    return plain if quote_name(plain) == plain else plain + "."


def unused_name(text: str, taken: Container[str]) -> str:
    """log_x for log(x)."""
    name = syntactic(re.sub(r"[^\w.]+", "_", text).strip("_")[:40])
    while name in taken:
        name += "_"
    return name


def _sorted(changes: DataChanges) -> list[Node]:
    order = _rows(Call("with", (_COPY, Call("order", tuple(changes.order)))))
    return [*([_assign(_COPY, order)] if changes.order else []), *_computed(changes.after)]


def _computed(columns: Mapping[str, Node]) -> list[Node]:
    return [_assign(_member(name), Call("with", (_COPY, node))) for name, node in columns.items()]


def _member(name: str) -> Node:
    return Call("$", (_COPY, Name(name)))


def _column(index: Node) -> Node:
    return Call("[", (Call("as.data.frame", (_COPY,)), index))


def _rows(index: Node) -> Node:
    return Call("[", (_COPY, index, EMPTY))


def _assign(target: Node, value: Node) -> Node:
    return Call("<-", (target, value))
