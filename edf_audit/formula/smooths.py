"""A call of s(), te(), ti() or t2() as smooth specifications, with the defaults that mgcv documents."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

from edf_audit.bases.regions import from_neighbours
from edf_audit.bases.registry import BASES, MGCV_BASES, inner_bases, spline_basis
from edf_audit.formula.columns import level_text
from edf_audit.formula.literals import bind, flags, literal, numbers, vector
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, column_name, deparse, rewrite, walk
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Factor, Frame
from edf_audit.model.spec import MarginSpec, Size, SmoothSpec
from edf_audit.model.spec.terms import LinkSpec, Regions, SmoothKind, TensorSpec

XT_NUMBERS = ("max.knots", "seed")
MAX_K = 10_000
MAX_ORDER = 20

Knots: TypeAlias = Mapping[str, Sequence[float]]

_SHARED = ("k", "bs", "m", "by", "xt", "id", "sp", "pc")
_ARGUMENTS = {
    "s": (*_SHARED, "fx"),
    "te": (*_SHARED, "fx", "d", "np"),
    "ti": (*_SHARED, "fx", "d", "np", "mc"),
    "t2": (*_SHARED, "d", "full", "ord"),
}
_BECOME_THIN_PLATES = ("cr", "cs", "ps", "cp")  # in a margin of several covariates


def smooth_specs(calls: Sequence[SmoothCall], frame: Frame, knots: Knots) -> tuple[SmoothSpec, ...]:
    """The smooths of all the calls. Of those with one id, the first sets the basis and any fixed λ."""
    first: dict[LinkSpec, SmoothCall] = {}
    smooths = []
    for position, call in enumerate(calls):
        leader = first.setdefault(call.link, call) if call.link else call
        smooths += (call if leader is call else call.following(leader)).specs(position, frame, knots)
    return tuple(smooths)


class SmoothCall:
    """The arguments of one call, checked as far as they can be without the data."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.tensor = call.function != "s"
        given = bind(replace(call, arguments=()), _ARGUMENTS[call.function])
        self.given = {key: node for key, node in given.items() if not _is_unset(node)}
        self.by = self.given.get("by")
        self.names = tuple(map(column_name, call.arguments))
        self._check_arguments()
        self.link = self._link()
        self.margins = self._margins()

    def following(self, leader: SmoothCall) -> SmoothCall:
        """This call with the leader's settings, but its own covariates and ``by``."""
        if (self.tensor, len(self.names)) != (leader.tensor, len(leader.names)):
            raise Mistake(
                "Smooths with one id must be of one kind, with equally many covariates", self.call.span
            )
        if "pc" in leader.given and self.names != leader.names:
            raise Mistake(
                "Smooths with one id share the first one's pc, so need its covariates", self.call.span
            )
        keywords = {key: node for key, node in leader.given.items() if key != "by"} | (
            {"by": self.by} if self.by else {}
        )
        return SmoothCall(replace(self.call, function=leader.call.function, keywords=tuple(keywords.items())))

    def specs(self, position: int, frame: Frame, knots: Knots) -> list[SmoothSpec]:
        """One smooth, or one for each level of a factor ``by`` but an ordered factor's first."""
        for margin in self.margins:
            _check_factors(margin, frame, self.call)
        margins = tuple(_with_knots(margin, frame, knots) for margin in self.margins)
        surface = margins[0].basis == "ad" and len(self.names) == 2  # which mgcv labels as a tensor
        smooth = SmoothSpec(
            label=f"{'te' if surface else self.call.function}({','.join(self.names)})",
            margins=margins,
            k=self._sizes(frame),
            kind=cast(SmoothKind, self.call.function),
            call=position,
            unpenalised=self._unpenalised(),
            sp=numbers(self.given["sp"]) if "sp" in self.given else (),
            tensor=self._tensor(),
            link=self.link,
            point=self._point(frame),
        )
        if not all(map(math.isfinite, smooth.sp)):
            raise Mistake("sp must be numbers; a negative one is estimated", self.given["sp"].span)
        if self.by is None:
            return [smooth]
        by = column_name(self.by)
        column = frame[by]
        if not isinstance(column, Factor):
            return [replace(smooth, label=f"{smooth.label}:{by}", by=by)]
        levels = column.levels[column.ordered :]
        return [replace(smooth, label=f"{smooth.label}:{by}{level}", by=by, level=level) for level in levels]

    def _check_arguments(self) -> None:
        if not self.names:
            raise Mistake("A smooth needs a covariate", self.call.span)
        for index, node in enumerate(self.call.arguments):
            if isinstance(node, Constant):
                raise Mistake(
                    "A covariate is a column's name, without quotes; a setting needs its name, as in k=20",
                    node.span,
                )
            if self.names[index] in self.names[:index]:
                raise Mistake("A smooth cannot have the same covariate twice", node.span)

    def _link(self) -> LinkSpec | None:
        if "id" not in self.given:
            return None
        name = literal(self.given["id"])
        if not isinstance(name, float | str):
            raise Mistake("id is one number or one quoted label", self.given["id"].span)
        return LinkSpec(level_text(name))

    def _margins(self) -> tuple[MarginSpec, ...]:
        groups = self._groups()
        default = Constant("cr" if self.tensor else "tp")
        bases = self._each("bs", vector(self.given.get("bs", default)), len(groups))
        for basis in bases:
            if basis not in MGCV_BASES:
                raise self._unsupported(f"a basis other than {', '.join(MGCV_BASES)}")
            if self.tensor and not BASES[basis].marginal:
                raise self._unsupported(f'bs="{basis}" as a margin')
        orders, extras = self._orders(len(groups)), self._extras(len(groups))
        return tuple(map(self._margin, groups, bases, orders, extras))

    def _margin(
        self, names: tuple[str, ...], basis: str, order: tuple[float, ...], extra: Mapping[str, Any]
    ) -> MarginSpec:
        if self.tensor and len(names) > 1 and basis in _BECOME_THIN_PLATES:
            basis = "tp"
        kind = BASES[basis]
        if kind.covariates and not kind.factors and len(names) not in kind.covariates:
            takes = "one covariate. For several, use te()" if kind.covariates == (1,) else "two covariates"
            raise Mistake(
                f'bs="{basis}" takes {"one or " * (len(kind.covariates) > 1)}{takes}', self.call.span
            )
        options = {key: value for key, value in extra.items() if key != "nb"}
        if basis == "sz" and self.link:
            options["shared"] = True
        margin = MarginSpec(names, basis, order, options=options)
        if kind.inner and spline_basis(margin) not in inner_bases(basis):
            raise self._unsupported(f"an xt$bs other than {', '.join(inner_bases(basis))}")
        if any(map(math.isinf, order)) or not is_usable_order(margin):
            raise Mistake(f"m must be whole numbers up to {MAX_ORDER}", self.given["m"].span)
        return replace(margin, regions=self._regions(extra)) if kind.factors == "regions" else margin

    def _regions(self, extra: Mapping[str, Any]) -> Regions:
        if not isinstance(neighbours := extra.get("nb"), dict):
            example = 'xt=list(nb=list(a=c("b", "c"), b="a", c="a"))'
            raise Mistake(f'bs="mrf" needs each region\'s neighbours, as in {example}', self.call.span)
        lists = [
            each if isinstance(each, tuple) else () if each is None else (each,)
            for each in neighbours.values()
        ]
        if not all(isinstance(other, float | str) for each in lists for other in each):
            raise Mistake(
                "Neighbours are the names of regions, or their positions in nb", self.given["xt"].span
            )
        return from_neighbours(list(neighbours), lists)

    def _groups(self) -> list[tuple[str, ...]]:
        if not self.tensor:
            return [self.names]
        counts = numbers(self.given["d"]) if "d" in self.given else (1.0,) * len(self.names)
        if sum(counts) != len(self.names) or not all(count >= 1 and count.is_integer() for count in counts):
            raise Mistake(f"d must be whole numbers that add up to {len(self.names)}", self.given["d"].span)
        names = iter(self.names)
        return [tuple(next(names) for _ in range(int(count))) for count in counts]

    def _each(self, key: str, values: Sequence[Any], count: int) -> Sequence[Any]:
        """One value for each margin; a single one serves them all."""
        if len(values) not in (1, count):
            wanted = f"one value, or one for each of the {count} margins" if count > 1 else "one value"
            raise Mistake(f"{key} needs {wanted}", self.given[key].span)
        return values if len(values) == count else [values[0]] * count

    def _orders(self, count: int) -> list[tuple[float, ...]]:
        match self.given.get("m"):
            case None:
                return [()] * count
            case Call("list", parts):
                orders = [numbers(part) for part in parts]
            case node:
                orders = [(order,) for order in numbers(node)] if self.tensor else [numbers(node)]
        return [() if all(map(math.isnan, order)) else order for order in self._each("m", orders, count)]

    def _extras(self, count: int) -> list[dict[str, Any]]:
        node = rewrite(self.given.get("xt", Constant(None)), _without_attributes)
        for part in walk(node):
            if isinstance(part, Call) and isinstance(name := dict(part.keywords).get("nb"), Name):
                raise Mistake(f"Write the list itself here, as R's dput({name.name}) prints it", name.span)
        value = literal(node)
        extras = []
        for extra in self._each("xt", value if isinstance(value, list) and value else [value], count):
            options = {"bs": extra} if isinstance(extra, str) else extra or {}
            if not isinstance(options, dict) or not set(options) <= {"bs", "nb", *XT_NUMBERS}:
                raise self._unsupported("an xt other than bs, nb, max.knots and seed")
            given = [options[key] for key in XT_NUMBERS if key in options]
            if not all(isinstance(number, float) and 0 <= number < 2**31 for number in given):
                raise Mistake("max.knots and seed are positive numbers", self.given["xt"].span)
            if not isinstance(options.get("bs", ""), str):
                raise Mistake("The bs in xt is one quoted name", self.given["xt"].span)
            extras.append(options)
        return extras

    def _sizes(self, frame: Frame) -> Size:
        """mgcv gives every margin of a tensor its default if any k is below 3."""
        sizes = numbers(self.given["k"]) if "k" in self.given else (-1.0,)
        if self.margins[0].basis == "ad" and len(sizes) == len(self.names) == 2:
            if sizes[0] != sizes[1]:
                raise self._unsupported("another k along each covariate")
            sizes = sizes[:1]
        if any(abs(k) > MAX_K for k in sizes):
            raise Mistake(f"k can be at most {MAX_K:,}", self.given["k"].span)
        default = not all(k >= (3 if self.tensor else 0) for k in sizes)
        pairs = zip(self.margins, self._each("k", sizes, len(self.margins)), strict=True)
        return tuple(self._size(margin, None if default else round(k), frame) for margin, k in pairs)

    def _size(self, margin: MarginSpec, k: int | None, frame: Frame) -> int:
        columns = [frame[name] for name in margin.variables]
        kind = BASES[margin.basis]
        if kind.factors == "levels":
            return math.prod(len(column.levels) for column in columns if isinstance(column, Factor))
        if k is None and self.tensor:
            k = 5 ** len(columns)
        if margin.regions:
            return len(margin.regions.names) if k is None else k
        kind = BASES[spline_basis(margin)] if kind.factors == "curves" else kind
        dimension = sum(not isinstance(column, Factor) for column in columns)
        if k is None:
            return kind.default_k(dimension, margin.order)
        return max(k, kind.least_k(dimension, margin.order))

    def _unpenalised(self) -> bool:
        fixed = set(self._flags("fx", False))
        if len(fixed) > 1:
            raise self._unsupported("fx=TRUE for only some margins")
        return fixed.pop()

    def _tensor(self) -> TensorSpec:
        centred = self._each("mc", self._flags("mc", True), len(self.margins))
        orders = numbers(self.given["ord"]) if "ord" in self.given else ()
        if not all(order in range(len(self.margins) + 1) for order in orders):
            raise Mistake(f"ord must be whole numbers from 0 to {len(self.margins)}", self.given["ord"].span)
        return TensorSpec(
            regridded=self._flags("np", True)[0],
            uncentred=tuple(j for j, flag in enumerate(centred) if not flag),
            full=self._flags("full", False)[0],
            orders=tuple(map(int, orders)),
        )

    def _point(self, frame: Frame) -> tuple[float, ...]:
        """pc gives the covariates' values in order, or by name."""
        match node := self.given.get("pc"):
            case None:
                return ()
            case Call("c" | "list", (), keywords) if set(dict(keywords)) == set(self.names):
                parts = tuple(dict(keywords)[name] for name in self.names)
            case Call("list", parts, ()):
                pass
            case _:
                parts = (node,)
        point = tuple(value for part in parts for value in numbers(part))
        if len(point) != len(self.names) or not all(map(math.isfinite, point)):
            raise Mistake(f"pc needs one number for each of {', '.join(self.names)}", node.span)
        if any(isinstance(frame[name], Factor) for name in self.names):
            raise self._unsupported("a point constraint on a factor")
        return point

    def _flags(self, key: str, default: bool) -> tuple[bool, ...]:
        return flags(self.given.get(key, Constant(default)))

    def _unsupported(self, what: str) -> UnsupportedError:
        shown = deparse(replace(self.call, keywords=tuple(k for k in self.call.keywords if k[0] != "xt")))
        return UnsupportedError(f"{shown} cannot be fitted, because it has {what}.")


def is_usable_order(margin: MarginSpec) -> bool:
    """Whether m is within the limit, and whole where it is an order: the rest may be a range or a power."""
    kind = BASES[spline_basis(margin)]
    orders = [m for m in margin.order[: None if kind.whole_order else 1] if not math.isnan(m)]
    return all(float(m).is_integer() and kind.least_order <= m <= MAX_ORDER for m in orders)


def _is_unset(node: Node) -> bool:
    return isinstance(node, Constant) and (node.value is None or node.value != node.value)


def _without_attributes(node: Node) -> Node | None:
    """dput() writes a list's class with structure(), and no neighbours as integer(0)."""
    match node:
        case Call("structure", (inner,)):
            return rewrite(inner, _without_attributes)
        case Call("integer" | "numeric" | "character", (Constant(0),)):
            return Constant(None)
    return None


def _check_factors(margin: MarginSpec, frame: Frame, call: Call) -> None:
    columns = [frame[name] for name in margin.variables]
    factors = [column for column in columns if isinstance(column, Factor)]
    several = margin.basis == "sz"
    usable = 0 < len(factors) < len(columns) and (several or len(factors) == 1)
    if BASES[margin.basis].factors == "curves" and not usable:
        raise Mistake(
            f'bs="{margin.basis}" needs a numeric covariate and {"a" if several else "one"} factor, but of '
            f"{', '.join(margin.variables)} {len(factors)} are factors. Declare a numbered group with "
            "factor() or --factor",
            call.span,
        )
    if margin.regions:
        if len(columns) > 1:
            raise Mistake('bs="mrf" takes one factor. To add a covariate, use te()', call.span)
        if strays := set(margin.regions.names) ^ set(factors[0].levels):
            where = "has no complete row" if min(strays) in margin.regions.names else "is not named in nb"
            raise Mistake(f"The region '{min(strays)}' {where}", call.span)


def _with_knots(margin: MarginSpec, frame: Frame, knots: Knots) -> MarginSpec:
    covariates = [name for name in margin.variables if not isinstance(frame[name], Factor)]
    if BASES[spline_basis(margin)].knots is None or not all(name in knots for name in covariates):
        return margin
    return replace(margin, knots=tuple(tuple(map(float, knots.get(name, ()))) for name in margin.variables))
