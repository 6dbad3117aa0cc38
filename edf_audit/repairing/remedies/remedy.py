"""What a remedy is, and the edits to a specification that several kinds share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from edf_audit.fitting import Fit
from edf_audit.model.frame import Array, Frame
from edf_audit.model.repair import Step
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, MarginSpec, ModelSpec, SmoothSpec
from edf_audit.sources.revising import Reviser

Edit: TypeAlias = Callable[[Revision], Revision]

SLOW = 1e8  # the ``work`` from which gam takes half a minute or more
_RENAMING = ("same", "factor", "elapsed")
_PILED = 0.15  # of the rows


def work(fit: Fit) -> float:
    """The cost of one step of gam's search, which treats random effects as dense columns."""
    return float(fit.observed.n * len(fit.solution.coefficients) ** 2)


@dataclass(frozen=True, eq=False)
class Case:
    """The model as the remedies so far have left it."""

    revision: Revision
    fit: Fit
    columns: Frame  # all of the table's and the derived ones, in the order of the fit's rows
    reviser: Reviser
    first_free_call: int  # above that of any smooth that the model has or had

    @property
    def spec(self) -> ModelSpec:
        return self.revision.spec

    def derived(self, name: str, function: Any, of: Sequence[str], constant: float = 0.0) -> Derived:
        """A column under a name that is free, and that R and Python take without quotes."""
        for known in self.revision.derived:
            if (known.function, known.of, known.constant) == (function, tuple(of), constant):
                return known
        stem = re.sub(r"\W+_?", "_", name, flags=re.ASCII).strip("_")
        stem = stem if stem[:1].isalpha() else f"x_{stem}"
        names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        return Derived(next(n for n in names if n not in self.columns), function, tuple(of), constant)

    def widths(self, random: bool) -> list[int]:
        """The number of columns in each random effect, or else in each other smooth."""
        terms = zip(self.fit.spec.smooths, self.fit.spans, strict=True)
        return [span.stop - span.start for smooth, span in terms if smooth.random == random]

    def needed_for(self, names: Sequence[str]) -> list[Derived]:
        """The derived columns behind these. A remedy brings them, since their own may be left out."""
        made = (column for column in self.revision.derived if column.name in names)
        return [each for column in made for each in (*self.needed_for(column.of), column)]

    def as_typed(self, names: Sequence[str]) -> tuple[str, ...]:
        """With the user's own columns in place of those that only rename or combine them."""
        sources = {c.name: c.of for c in self.revision.derived if c.function in _RENAMING}
        return tuple(
            each for name in names for each in (self.as_typed(sources[name]) if name in sources else [name])
        )

    def made_by(self, name: str | None, *functions: str) -> bool:
        return any(column.name == name and column.function in functions for column in self.revision.derived)

    def knotted(self, name: str) -> tuple[MarginSpec, int] | None:
        """A basis with knots for this covariate, and its k. mgcv gives those knots to every smooth of it."""
        margins = (
            pair for smooth in self.spec.smooths for pair in zip(smooth.margins, smooth.k, strict=True)
        )
        if not self.reviser.shares_knots:
            return None
        return next(((m, k) for m, k in margins if name in m.variables and any(m.knots)), None)

    def smooth(self, margin: MarginSpec, k: int, predictor: int = 0, nth: int = 0) -> SmoothSpec:
        """The ``nth`` smooth that a remedy adds."""
        label = f"s{f'.{predictor}' if predictor else ''}({','.join(margin.variables)})"
        return SmoothSpec(label, (margin,), (k,), call=self.first_free_call + nth, predictor=predictor)


@dataclass(frozen=True, eq=False)
class Remedy:
    step: Step
    apply: Edit
    instead_of_k: bool = False  # it takes the place of a larger basis, so it need only fit as well
    or_predicts: bool = False  # or, with fewer columns, only predict as well
    needed: bool = False  # for the library to find the fit, or for honest intervals: it need not fit better
    keeps_mean: bool = False  # declined if the errors would take over much of the user's own curve
    last_resort: bool = False  # tried only if no earlier alternative was kept
    parameters: float = 0  # that it estimated itself, and that the fit's AIC does not count


def last_resorts(remedies: Iterable[Remedy]) -> list[Remedy]:
    return [replace(remedy, last_resort=True) for remedy in remedies]


def changed(revision: Revision, *columns: Derived, **fields: Any) -> Revision:
    """With further derived columns, and new values for some fields of its specification."""
    derived = tuple(dict.fromkeys((*revision.derived, *columns)))
    return replace(revision, spec=replace(revision.spec, **fields), derived=derived)


def sorted_by(revision: Revision, names: Sequence[str]) -> Revision:
    """Rows are sorted before columns are derived, so by the columns that those come from."""
    sources = {column.name: column.of for column in revision.derived}
    while any(name in sources for name in names):
        names = [raw for name in names for raw in sources.get(name, (name,))]
    return replace(revision, order=tuple(dict.fromkeys(names)))


def adding(smooth: SmoothSpec, *columns: Derived) -> Edit:
    def add(revision: Revision) -> Revision:
        smooths = sorted((*revision.spec.smooths, smooth), key=lambda each: each.predictor)
        # For a term that stands for errors, GCV often has several optima.
        by_reml = revision.spec.method == "GCV" and (smooth.random or smooth.margins[0].basis in ("gp", "fs"))
        return changed(
            revision, *columns, smooths=tuple(smooths), method="REML" if by_reml else revision.spec.method
        )

    return add


def plain_gaussian(spec: ModelSpec) -> bool:
    return (spec.family.name, spec.family.link) == ("gaussian", "identity")


def piled_at_a_bound(y: Array) -> bool:
    """As binary or censored values are. A density's spread could then shrink onto them."""
    return bool(np.mean((y == y.min()) | (y == y.max())) > _PILED + 2 / len(y))


def held(errors: ErrorSpec, estimated: CorrelationSpec | None) -> ErrorSpec:
    """With the correlation fixed at these estimates."""
    if estimated is None:
        return errors
    values = tuple(rounded(value, 7) for value in estimated.values)
    return replace(errors, correlation=replace(estimated, values=values, fixed=True))


def rounded(value: float, digits: int) -> float:
    """To so many significant digits, so that the printed code is the model that was fitted."""
    return float(f"{value:.{digits}g}")
