"""A call of s(), te() or ti() as smooth specifications, with the defaults that mgcv documents."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from edf_audit.formula.literals import bind, flags, literal, numbers, vector
from edf_audit.formula.tree import Call, Constant, Mistake, Node, column_name, deparse
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Factor, Frame
from edf_audit.model.spec import MarginSpec, SmoothSpec

BASES = ("tp", "ts", "cr", "cs", "cc", "ps", "cp", "bs", "re", "fs")
THIN_PLATE = ("tp", "ts")
XT_NUMBERS = ("max.knots", "seed")
MAX_K = 10_000
MAX_ORDER = 20

_S_ARGUMENTS = ("k", "fx", "bs", "m", "by", "xt", "id", "sp", "pc")
_TENSOR_ARGUMENTS = (*_S_ARGUMENTS, "d", "np", "mc")
_REFUSED = {"id": "smoothing parameters linked by id=", "pc": "a point constraint"}
_THIN_PLATE_PENALISED = (8, 27, 100)  # default k beyond the null space, in one, two and more dimensions
_LEAST_K = {"cr": 3, "cs": 3, "cc": 4}


class SmoothCall:
    """The arguments of one call, checked as far as they can be without the data."""

    def __init__(self, call: Call) -> None:
        if call.function == "t2":
            raise UnsupportedError(
                f"{deparse(call)} cannot be fitted: the tensor products are te() and ti()."
            )
        self.call = call
        self.tensor = call.function != "s"
        given = bind(replace(call, arguments=()), _TENSOR_ARGUMENTS if self.tensor else _S_ARGUMENTS)
        self.given = {key: node for key, node in given.items() if not _is_unset(node)}
        self.by = self.given.get("by")
        self.names = tuple(map(column_name, call.arguments))
        self._check_arguments()
        self.margins = self._margins()

    def specs(self, position: int, frame: Frame, knots: Mapping[str, Sequence[float]]) -> list[SmoothSpec]:
        """One smooth, or one for each level of a factor ``by`` but an ordered factor's first."""
        _check_factors(self.margins[0], frame, self.call)
        margins = tuple(_with_knots(margin, frame, knots) for margin in self.margins)
        kind: Literal["s", "te", "ti"] = "ti" if self.call.function == "ti" else "te" if self.tensor else "s"
        smooth = SmoothSpec(
            label=f"{kind}({','.join(self.names)})",
            margins=margins,
            k=tuple(self._size(m, k, frame) for m, k in zip(margins, self._requested_sizes(), strict=True)),
            kind=kind,
            call=position,
            unpenalised=self._unpenalised(),
            sp=numbers(self.given["sp"]) if "sp" in self.given else (),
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
        for key, what in _REFUSED.items():
            if key in self.given:
                raise self._unsupported(what)
        if "np" in self.given and not all(flags(self.given["np"])):
            raise self._unsupported("np=FALSE")
        if "mc" in self.given and (self.call.function != "ti" or not all(flags(self.given["mc"]))):
            raise self._unsupported("margins without constraints")

    def _margins(self) -> tuple[MarginSpec, ...]:
        groups = self._groups()
        bases = self._each(
            "bs", vector(self.given.get("bs", Constant("cr" if self.tensor else "tp"))), len(groups)
        )
        for basis in bases:
            self._check_basis(basis)
        margins = []
        for names, basis, order, extra in zip(
            groups, bases, self._orders(len(groups)), self._extras(len(groups)), strict=True
        ):
            if self.tensor and len(names) > 1 and basis in ("cr", "cs", "ps", "cp"):
                basis = "tp"
            margin = MarginSpec(names, basis, order, options=extra)
            self._check_basis(spline_basis(margin))
            if len(names) > 1 and basis not in (*THIN_PLATE, "re", "fs"):
                raise Mistake(f'bs="{basis}" takes one covariate. For several, use te()', self.call.span)
            margins.append(margin)
        return tuple(margins)

    def _check_basis(self, basis: object) -> None:
        if basis not in BASES or (basis == "fs" and self.tensor):
            raise UnsupportedError(
                f"{deparse(self.call)} has a basis that cannot be fitted. The bases are {', '.join(BASES)}."
            )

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
        if any(
            not (math.isnan(m) or (m.is_integer() and -1 <= m <= MAX_ORDER))
            for order in orders
            for m in order
        ):
            raise Mistake(f"m must be whole numbers up to {MAX_ORDER}", self.given["m"].span)
        return [() if all(map(math.isnan, order)) else order for order in self._each("m", orders, count)]

    def _extras(self, count: int) -> list[dict[str, Any]]:
        value = literal(self.given["xt"]) if "xt" in self.given else None
        extras = []
        for extra in self._each("xt", value if isinstance(value, list) and value else [value], count):
            options = {"bs": extra} if isinstance(extra, str) else extra or {}
            if not isinstance(options, dict) or not set(options) <= {"bs", *XT_NUMBERS}:
                raise self._unsupported("an xt other than bs, max.knots and seed")
            if not all(isinstance(v, float) and 0 <= v < 2**31 for key, v in options.items() if key != "bs"):
                raise Mistake("max.knots and seed are positive numbers", self.given["xt"].span)
            extras.append(options)
        return extras

    def _requested_sizes(self) -> Sequence[int | None]:
        """None stands for the default, which mgcv gives to every margin of a tensor if any k is below 3."""
        count = len(self.margins)
        sizes = self._each("k", numbers(self.given["k"]), count) if "k" in self.given else [-1] * count
        if any(abs(k) > MAX_K for k in sizes):
            raise Mistake(f"k can be at most {MAX_K:,}", self.given["k"].span)
        if not all(k >= (3 if self.tensor else 0) for k in sizes):
            return [None] * count
        return [round(k) for k in sizes]

    def _size(self, margin: MarginSpec, k: int | None, frame: Frame) -> int:
        columns = [frame[name] for name in margin.variables]
        if margin.basis == "re":
            return math.prod(len(column.levels) for column in columns if isinstance(column, Factor))
        dimension = sum(not isinstance(column, Factor) for column in columns)
        if k is None and self.tensor:
            k = 5**dimension
        basis = spline_basis(margin)
        if basis not in THIN_PLATE:
            return 10 if k is None else max(k, _LEAST_K.get(basis, 0))
        null = _thin_plate_null_dim(dimension, margin.order)
        return null + _THIN_PLATE_PENALISED[min(dimension, 3) - 1] if k is None else max(k, null + 1)

    def _unpenalised(self) -> bool:
        fixed = set(flags(self.given.get("fx", Constant(False))))
        if len(fixed) > 1:
            raise self._unsupported("fx=TRUE for only some margins")
        return fixed.pop()

    def _unsupported(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{deparse(self.call)} cannot be fitted, because it has {what}.")


def spline_basis(margin: MarginSpec) -> str:
    """The basis of each curve: for "fs", the one that xt names."""
    return margin.options.get("bs", "tp") if margin.basis == "fs" else margin.basis


def _is_unset(node: Node) -> bool:
    return isinstance(node, Constant) and (node.value is None or node.value != node.value)


def _thin_plate_null_dim(dimension: int, order: tuple[float, ...]) -> int:
    """The number of polynomials of degree below m. Unless 2m > d, m is the least with 2m > d + 1."""
    m = int(order[0]) if order and 2 * order[0] > dimension else (dimension + 1) // 2 + 1
    return math.comb(m + dimension - 1, dimension)


def _check_factors(margin: MarginSpec, frame: Frame, call: Call) -> None:
    factors = sum(isinstance(frame[name], Factor) for name in margin.variables)
    if margin.basis == "fs" and (factors != 1 or len(margin.variables) < 2):
        raise Mistake(
            f'bs="fs" needs a numeric covariate and one factor, but of {", ".join(margin.variables)} '
            f"{factors} are factors. Declare a numbered group with factor() or --factor",
            call.span,
        )


def _with_knots(margin: MarginSpec, frame: Frame, knots: Mapping[str, Sequence[float]]) -> MarginSpec:
    covariates = [name for name in margin.variables if not isinstance(frame[name], Factor)]
    if margin.basis == "re" or not all(name in knots for name in covariates):
        return margin
    return replace(margin, knots=tuple(tuple(map(float, knots.get(name, ()))) for name in margin.variables))
