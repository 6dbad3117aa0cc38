"""The terms of a pyGAM model, as plain checked values. The same fields serve pyGAM 0.8 to 0.12."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edf_audit.bases.pygam import leaves_constant_free
from edf_audit.model.errors import FileError
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS, check_limit
from edf_audit.sources.containers.pickle.objects import (
    attributes,
    floats,
    number,
    sequence,
    text,
    whole_number,
)

DEFAULT_LAM = 0.6

_KINDS = {"spline_term": "s", "linear_term": "l", "factor_term": "f", "tensor_term": "te"}
_PENALTIES = ("auto", "derivative", "periodic", "l2", "none")
_CONSTRAINTS = ("monotonic_inc", "monotonic_dec", "convex", "concave")
_LONGEST_LIST = 16  # of margins, penalties or constraints
_HIGHEST_ORDER = 50


@dataclass(frozen=True)
class Marginal:
    """An ``s``, ``l`` or ``f`` term, alone or as one margin of a tensor product."""

    kind: str
    feature: int
    lam: tuple[float, ...]
    stated_penalties: tuple[str, ...]  # one for each lam; "auto" is not yet resolved
    edges: tuple[float, float]
    n_splines: int = 1
    order: int = 0
    edges_given: bool = False  # the user typed them; pyGAM's own are the range of the data
    cyclic: bool = False
    categorical: bool = False
    dummy: bool = False  # the first level has no column
    constraints: tuple[str, ...] = ()
    by: int | None = None

    @property
    def size(self) -> int:
        return self.n_splines - self.dummy

    @property
    def data_range(self) -> tuple[float, float]:
        """The least and greatest values of the feature, if the edge knots are pyGAM's own."""
        inset = 0.5 * self.categorical
        return self.edges[0] + inset, self.edges[1] - inset

    @property
    def penalties(self) -> tuple[str, ...]:
        usual = "l2" if self.kind == "l" or self.categorical else "periodic" if self.cyclic else "derivative"
        return tuple(usual if name == "auto" else name for name in self.stated_penalties)

    @property
    def active_penalties(self) -> tuple[tuple[str, float], ...]:
        """Each penalty that a λ can be chosen for, with its ``lam``."""
        least = {"none": math.inf, "l2": 1, "derivative": 3, "periodic": 3}  # coefficients to act on
        pairs = zip(self.penalties, self.lam, strict=True)
        return tuple((name, lam) for name, lam in pairs if self.size >= least[name])

    @property
    def sums_to_one(self) -> bool:
        return self.kind != "l" and not self.dummy and self.by is None

    @property
    def holds_constant(self) -> bool:
        """Whether its columns sum to one, and no penalty touches that sum."""
        acting = tuple(name for name, lam in self.active_penalties if lam or self.kind == "s")
        return self.sums_to_one and leaves_constant_free(acting)


@dataclass(frozen=True)
class PygamTerm:
    kind: str  # s, te, l, f or intercept
    margins: tuple[Marginal, ...] = ()
    tensor_by: int | None = None

    @property
    def label(self) -> str:
        return f"{self.kind}({', '.join(str(margin.feature) for margin in self.margins)})"

    @property
    def smooth(self) -> bool:
        return self.kind in ("s", "te")

    @property
    def size(self) -> int:
        return math.prod(margin.size for margin in self.margins)

    @property
    def by(self) -> tuple[int, ...]:
        """The features that multiply the term's columns."""
        features = (self.tensor_by, *(margin.by for margin in self.margins))
        return tuple(feature for feature in features if feature is not None)

    @property
    def sums_to_one(self) -> bool:
        return self.tensor_by is None and all(margin.sums_to_one for margin in self.margins)

    @property
    def holds_constant(self) -> bool:
        return self.sums_to_one and all(margin.holds_constant for margin in self.margins)

    @property
    def unsupported(self) -> str | None:
        """What the term has that the engine's terms cannot have."""
        for margin in self.margins:
            penalties = [name for name, _ in margin.active_penalties]
            if self.kind == "te" and (margin.kind == "l" or margin.dummy):
                return "a linear or dummy-coded margin"
            if self.kind == "f" and set(penalties) - {"l2"}:
                return "a difference penalty on its levels"
            with_ridge = self.kind == "s" and len(penalties) == 2 and "l2" in penalties
            if self.smooth and len(penalties) > 1 and not with_ridge:
                return "several penalties on one basis"
        return None


def read_term(value: Any) -> PygamTerm:
    fields = attributes(value)
    name = text(fields["_name"])
    if name == "intercept_term":
        return PygamTerm("intercept")
    if name != "tensor_term":
        margin = _marginal(fields)
        return PygamTerm(margin.kind, (margin,))
    margins = tuple(_marginal(attributes(margin)) for margin in sequence(fields["_terms"], _LONGEST_LIST))
    if len(margins) < 2:
        raise ValueError("a tensor term has fewer than two margins")
    return PygamTerm("te", margins, _feature(fields["by"]))


def _marginal(fields: Mapping[str, Any]) -> Marginal:
    name = text(fields["_name"])
    if _KINDS.get(name, "te") == "te":
        raise FileError(f"the model has a term of its author's own kind, {name!r}, whose columns are code")
    kind, feature = _KINDS[name], whole_number(fields["feature"])
    label = f"{kind}({feature})"
    penalties = _names(fields["penalties"], _PENALTIES, f"the penalty of {label}")
    lam = tuple(number(value) for value in _listed(fields["lam"]))
    if len(lam) != len(penalties) or min(lam) < 0:
        raise ValueError(f"the lam of {label} does not go with its penalties")
    knots = floats(fields["edge_knots_"])
    edges = (float(knots.min()), float(knots.max()))
    if kind == "l":
        return Marginal(kind, feature, lam, penalties, edges)
    constraints = _names(fields["constraints"], (*_CONSTRAINTS, "none"), f"the constraint of {label}")
    margin = Marginal(
        kind,
        feature,
        lam,
        penalties,
        edges,
        n_splines=whole_number(fields["n_splines"]),
        order=whole_number(fields["spline_order"]),
        edges_given=isinstance(fields["edge_knots_"], list | tuple),
        cyclic=text(fields["basis"]) == "cp",
        categorical=text(fields["dtype"]) == "categorical",
        dummy=kind == "f" and text(fields["coding"]) == "dummy",
        constraints=tuple(name for name in constraints if name != "none"),
        by=_feature(fields["by"]),
    )
    check_limit(margin.n_splines, MAX_COEFFICIENTS, "coefficients")
    if not 0 <= margin.order < min(margin.n_splines, _HIGHEST_ORDER) or not margin.size:
        raise ValueError(f"{label} has an impossible n_splines or spline_order")
    return margin


def _feature(value: Any) -> int | None:
    return None if value is None else whole_number(value)


def _listed(value: Any) -> list[Any]:
    """pyGAM takes a list, an array or a lone value."""
    try:
        return sequence(value, _LONGEST_LIST)
    except TypeError:
        return [value]


def _names(value: Any, known: tuple[str, ...], what: str) -> tuple[str, ...]:
    names = []
    for item in _listed(value):
        try:
            names.append("none" if item is None else text(item))
        except TypeError:
            raise FileError(
                f"{what} is a Python function. Its edf depends on that code, which is never run. "
                f"Fit the model with one of pyGAM's own: {', '.join(known)}"
            ) from None
    if not set(names) <= set(known):
        raise ValueError(f"{what} is not one of pyGAM's")
    return tuple(names)
