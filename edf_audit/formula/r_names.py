"""mgcv cannot use a name that needs backticks, so code for it uses the names that R's make.names() gives."""

from __future__ import annotations

import re
from dataclasses import replace

from edf_audit.formula.code import FitCall
from edf_audit.formula.tree import Call, Name, Node, column_name, quote_name, rewrite, walk


def _syntactic(name: str) -> str:
    plain = re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name)
    return plain if quote_name(plain) == plain else plain + "."


def for_mgcv(call: FitCall) -> FitCall:
    """data.frame() renames a table's columns in the same way, unless read.csv() already has."""

    def renamed(node: Node) -> Node | None:
        if isinstance(node, Name):
            return Name(_syntactic(node.name))
        if isinstance(node, Call) and node.function in ("list", "transform"):  # their keywords are columns
            keywords = tuple(
                (keys.get(key, _syntactic(key)), rewrite(value, renamed)) for key, value in node.keywords
            )
            return replace(node, keywords=keywords)
        return None

    keys = {column_name(node): column_name(rewrite(node, _renamed_name)) for node in walk(call.formula)}
    formula = rewrite(call.formula, _renamed_name)
    arguments = {key: rewrite(node, renamed) for key, node in call.arguments.items()}
    if (formula, arguments) != (call.formula, call.arguments):
        arguments["data"] = rewrite(
            arguments["data"], lambda node: Call("data.frame", (node,)) if node == Name("data") else None
        )
    return FitCall(call.function, formula, arguments)


def _renamed_name(node: Node) -> Node | None:
    return Name(_syntactic(node.name)) if isinstance(node, Name) else None
