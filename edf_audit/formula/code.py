"""A call of gam() or one of its relatives, as a tree that can be changed and printed for R."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from edf_audit.formula.family import DEFAULT_LINKS
from edf_audit.formula.terms import is_smooth
from edf_audit.formula.tree import Call, Constant, Name, Node, column_name, combined, deparse, rewrite, walk
from edf_audit.model.spec import FamilySpec

_Edit = TypeVar("_Edit")


@dataclass(frozen=True)
class FitCall:
    function: str
    formula: Node  # or list() of several
    arguments: Mapping[str, Node]

    def code(self) -> str:
        return deparse(Call(self.function, (self.formula,), tuple(self.arguments.items())))

    def resized(self, sizes: Mapping[int, Mapping[str, int]]) -> FitCall:
        """With k set in the smooths at these positions.

        Each margin's k is under its first variable, because bam(discrete=TRUE) reorders margins.
        """
        return self._edited(sizes, _with_k)

    def holding(self, lambdas: Mapping[int, Sequence[float]]) -> FitCall:
        """With these smooths penalised, and their λ estimated unless some are given."""
        arguments = {key: node for key, node in self.arguments.items() if key != "sp"}
        return replace(self, arguments=arguments)._edited(lambdas, _with_sp)

    def _edited(self, edits: Mapping[int, _Edit], edit: Callable[[Call, _Edit], Call]) -> FitCall:
        several = isinstance(self.formula, Call) and self.formula.function == "list"
        formulas, position = [], 0
        for formula in (
            self.formula.arguments if isinstance(self.formula, Call) and several else [self.formula]
        ):
            calls = smooth_calls(formula)
            changes: dict[Node, Node] = {
                call: edit(call, edits[i]) for i, call in enumerate(calls, position) if i in edits
            }
            formulas.append(rewrite(formula, changes.get))
            position += len(calls)
        return replace(self, formula=Call("list", tuple(formulas)) if several else formulas[0])


def smooth_calls(formula: Node) -> list[Call]:
    return list(dict.fromkeys(node for node in walk(formula) if isinstance(node, Call) and is_smooth(node)))


def family_code(family: FamilySpec, extended: bool = True) -> Node:
    """With a fixed θ there are also ordinary families, which allow GCV: negbin() and Tweedie()."""
    name, keywords = family.name, {}
    if family.theta is not None:
        name = name if extended else {"nb": "negbin", "tw": "Tweedie"}.get(name, name)
        keywords["p" if name == "Tweedie" else "theta"] = Constant(family.theta)
    if family.link != DEFAULT_LINKS[family.name]:
        keywords["link"] = Constant(family.link)
    if family.variance is not None:
        keywords["variance"] = Constant(family.variance)
    return Call(name, (), tuple(keywords.items())) if keywords else Name(name)


def _with_k(call: Call, sizes: Mapping[str, int]) -> Call:
    names = [column_name(argument) for argument in call.arguments]
    ordered = sorted(sizes, key=lambda name: names.index(name) if name in names else 0)
    keywords = dict(call.keywords) | {"k": combined([float(sizes[name]) for name in ordered])}
    return replace(call, keywords=tuple(keywords.items()))


def _with_sp(call: Call, lambdas: Sequence[float]) -> Call:
    keywords = [(key, node) for key, node in call.keywords if key not in ("fx", "sp")]
    return replace(call, keywords=(*keywords, *([("sp", combined(lambdas))] if lambdas else [])))
