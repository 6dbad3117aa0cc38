"""The algebra of a formula's right side: ``a*b`` is ``a + b + a:b``, and so on, as in R's ?formula."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, Sum, deparse, rewrite
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import FamilySpec

SMOOTHS = ("s", "te", "ti", "t2")
MAX_TERMS = 5_000

_Term: TypeAlias = frozenset[Node]


@dataclass(frozen=True)
class Terms:
    response: Node
    smooths: tuple[Call, ...]
    parametric: tuple[tuple[Node, ...], ...]  # main effects first, then interactions by their order
    offsets: tuple[Call, ...]
    intercept: bool


def is_smooth(node: Node) -> bool:
    return isinstance(node, Call) and node.function in SMOOTHS


def expand(formula: Node) -> Terms:
    match formula:
        case Call("~", (response, right)):
            return _Expansion().terms(response, right)
    raise Mistake("A formula needs a response, '~' and terms, as in y ~ s(x)", formula.span)


def expand_each(tree: Node, family: FamilySpec) -> list[Terms]:
    """One formula for each of the family's linear predictors. Only the first names the response."""
    formulas = tree.arguments if isinstance(tree, Call) and tree.function == "list" else (tree,)
    if not formulas:
        raise Mistake("The list has no formulas", tree.span)
    expanded = [expand(formulas[0])]
    for formula in formulas[1:]:
        match formula:
            case Call("~", (right,)):
                expanded.append(_Expansion().terms(expanded[0].response, right))
            case Call("~", (Sum() | Constant(), _)):
                raise UnsupportedError("Terms that several linear predictors share cannot be fitted.")
            case _:
                raise Mistake("A formula after the first has no response, as in ~ s(x)", formula.span)
    if len(formulas) != (count := family.predictors):
        wanted = (
            f"{count} formulas, as in list(y ~ s(x){', ~ 1' * (count - 1)})" if count > 1 else "one formula"
        )
        hint = ". A list is for a family such as gaulss" if count == 1 else ""
        hint = ". Its K is one less than the number of categories" if family.name == "multinom" else hint
        raise Mistake(f"The {family.name} family takes {wanted}, not {len(formulas)}{hint}", tree.span)
    if family.name == "shash" and any(terms.offsets for terms in expanded):
        raise UnsupportedError("mgcv cannot fit the shash family with an offset.")
    return expanded


def with_dot_as(formula: Node, names: Sequence[str]) -> Node:
    """The formula with ``.`` written out, as mgcv needs it."""
    if not names:
        return formula
    columns = Call("(", (Sum(Name(names[0]), tuple(("+", Name(name)) for name in names[1:])),))
    return rewrite(formula, lambda node: columns if node == Name(".") else None)


class _Expansion:
    def __init__(self) -> None:
        self.intercept = True
        self.seen: dict[Node, int] = {}  # R writes an interaction's variables in order of first appearance

    def terms(self, response: Node, right: Node) -> Terms:
        expanded = [tuple(sorted(term, key=self.seen.__getitem__)) for term in self._of(right, True)]
        smooths: list[Call] = []
        offsets: list[Call] = []
        parametric = []
        for term in sorted(expanded, key=len):
            special = [v for v in term if isinstance(v, Call) and v.function in (*SMOOTHS, "offset")]
            if special and len(term) > 1:
                raise Mistake(
                    f"{deparse(special[0])} cannot be part of an interaction. For one smooth a group write "
                    "s(x, by=group); for a smooth of two variables, te(x, z)",
                    special[0].span,
                )
            if special:
                (smooths if is_smooth(special[0]) else offsets).append(special[0])
            elif term != (response,):
                parametric.append(term)
        return Terms(response, tuple(smooths), _reordered(parametric), tuple(offsets), self.intercept)

    def _of(self, node: Node, added: bool) -> list[_Term]:
        match node:
            case Sum(first, rest):
                return self._sum([("+", first), *rest], added)
            case Call("(" | "+", (inner,)):
                return self._of(inner, added)
            case Call("-", (inner,)):
                return self._sum([("-", inner)], added)
            case Constant(0 | 1 as value):
                self.intercept = bool(value) == added
                return []
            case Constant():
                raise Mistake("A term must be a column's name, without quotes, or 0 or 1", node.span)
            case Call("^", (base, power)):
                return _power(self._of(base, added), power)
            case Call(":" | "*" | "/" | "%in%" as operator, (left, right)):
                return _combine(operator, self._of(left, added), self._of(right, added), node)
            case Call("|" | "||"):
                raise Mistake('A random intercept is written s(group, bs="re")', node.span)
            case Call("~"):
                raise Mistake("A formula has only one '~'", node.span)
        self.seen.setdefault(node, len(self.seen))
        return [frozenset({node})]

    def _sum(self, parts: Sequence[tuple[str, Node]], added: bool) -> list[_Term]:
        terms: dict[_Term, None] = {}
        for sign, part in parts:
            for term in self._of(part, added == (sign == "+")):
                if sign == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            _check_count(len(terms), part)
        return list(terms)


def _combine(operator: str, left: list[_Term], right: list[_Term], node: Node) -> list[_Term]:
    if operator == "/":
        return _unique([*left, *_combine("%in%", right, left, node)])
    if operator == "%in%":
        right = [frozenset().union(*right)]
    _check_count(len(left) * len(right), node)
    products = [a | b for a in left for b in right]
    return _unique([*left, *right, *products] if operator == "*" else products)


def _power(base: list[_Term], power: Node) -> list[_Term]:
    match power:
        case Constant(float(order)) if order.is_integer() and order >= 1:
            terms = base
            for _ in range(min(int(order), len(base)) - 1):
                terms = _combine(":", base, terms, power)
            return terms
    raise Mistake("In a formula '^' crosses terms and needs a whole number. A power is I(x^0.5)", power.span)


def _unique(terms: Iterable[_Term]) -> list[_Term]:
    return list(dict.fromkeys(terms))


def _check_count(count: int, node: Node) -> None:
    if count > MAX_TERMS:
        raise Mistake(f"The formula expands to more than {MAX_TERMS:,} terms", node.span)


def _reordered(terms: Sequence[tuple[Node, ...]]) -> tuple[tuple[Node, ...], ...]:
    """mgcv makes a new formula of the sorted parametric terms, so first appearance is counted afresh."""
    position = {node: i for i, node in enumerate(dict.fromkeys(node for term in terms for node in term))}
    return tuple(tuple(sorted(term, key=position.__getitem__)) for term in terms)
