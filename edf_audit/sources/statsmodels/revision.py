"""A repaired model in statsmodels: its smoother and alpha, and any family, scale or weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edf_audit.bases.statsmodels import quantile_knots
from edf_audit.formula.columns import as_factor
from edf_audit.formula.derived import derive
from edf_audit.model import changes
from edf_audit.model.frame import Array, Column, Frame, numeric
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import FamilySpec, MarginSpec, ModelSpec, ParametricSpec
from edf_audit.sources.python_code import construct, numpy_code
from edf_audit.sources.statsmodels.code import StatsmodelsWriter
from edf_audit.sources.statsmodels.stored import SmootherSettings

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table

_FAMILIES = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "binomial": "Binomial",
    "Gamma": "Gamma",
    "inverse.gaussian": "InverseGaussian",
    "nb": "NegativeBinomial",
    "tw": "Tweedie",
}
_LINKS = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
    "inverse": "InversePower",
    "sqrt": "Sqrt",
    "1/mu^2": "InverseSquared",
}
_LEVEL = re.compile(r"(?:C\()?(\w+).*?\[(?:T\.)?(.*)\]")  # as patsy names the column of one level
_OWN = (changes.NewSize, changes.NewLambda, changes.HeldLambda, changes.FreeScale)


def reviser(loaded: LoadedModel) -> StatsmodelsReviser:
    assert isinstance(loaded.writer, StatsmodelsWriter) and loaded.spec is not None
    return StatsmodelsReviser(loaded, loaded.spec, loaded.writer)


@dataclass(frozen=True, eq=False)
class StatsmodelsReviser:
    for_prediction: ClassVar[bool] = False
    shares_knots: ClassVar[bool] = False
    loaded: LoadedModel
    own: ModelSpec
    writer: StatsmodelsWriter

    def expresses(self, change: changes.Change) -> bool:
        match change:
            case changes.NewFamily(family):
                return family.name.removeprefix("quasi") in _FAMILIES
            case changes.Transformation() | changes.CycleTerm() | changes.PrecisionWeights():
                return change.variable in self._smoothed
        return isinstance(change, _OWN)

    def moved(self, margin: MarginSpec, old: str, new: str, x: Array, k: int) -> MarginSpec:
        knots = quantile_knots(x, k, degree := int(margin.order[0]))
        if len(np.unique(knots)) <= k - degree:
            knots = quantile_knots(np.unique(x), k, degree)
        return replace(margin, variables=(new,), knots=(tuple(knots.tolist()),))

    def cycle(self, phase: str, period: float) -> MarginSpec:
        return MarginSpec(
            (phase,), "statsmodels_cc", options={"constraint": None if self.own.intercept else "center"}
        )

    def factor(self, name: str) -> ParametricSpec:
        return ParametricSpec((name,))

    def code(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        spec, lines = revision.spec, []
        columns = {name: f"x[:, {j}]" for j, name in enumerate(self._smoothed)}
        for column in revision.derived:
            columns[column.name] = numpy_code(column, [columns[name] for name in column.of])
        if revision.derived:
            lines += ["import numpy as np", "x = np.asarray(x, dtype=float)"]
        if spec.weights != self.own.weights:
            lines.append(f"weights = {columns[str(spec.weights)]}  # for fit(weights=weights)")
        if (names := [smooth.variables[0] for smooth in spec.smooths]) != self._smoothed:
            lines.append(f"x = np.column_stack([{', '.join(columns[name] for name in names)}])")
        lines.append(self._smoother_code(revision, sp))
        if (
            spec.family.name.removeprefix("quasi") != self.own.family.name
            or spec.family.theta != self.own.family.theta
        ):
            lines.append(f"family = {_family_code(spec.family)}")
        if _estimates_scale(spec) and not _estimates_scale(self.own):
            lines.append('scale = "X2"  # for fit(scale=scale)')
        return "\n".join(lines)

    def fitted(self, revision: Revision, frame: Frame, sp: Sequence[tuple[float, ...]]) -> Any | None:
        """A saved formula is code, so it is written anew, which needs every term to be a plain column."""
        import statsmodels.api as sm
        from pandas import DataFrame
        from statsmodels.gam import smooth_basis
        from statsmodels.gam.api import GLMGam

        spec, stored = revision.spec, self.writer.stored
        linear = [term.variables[0] for term in spec.parametric]
        plain = stored.table is None or all(name.isidentifier() for name in linear)
        if not plain or [smooth.variables[0] for smooth in spec.smooths] != self._smoothed:
            return None
        names = {
            **vars(smooth_basis),
            "x": np.column_stack([numeric(frame, name) for name in self._smoothed]),
        }
        names |= {f"sm.families.{name}": getattr(sm.families, name) for name in _FAMILIES.values()}
        names |= {f"sm.families.links.{name}": getattr(sm.families.links, name) for name in _LINKS.values()}
        smoother, alpha = (
            construct(line.partition(" = ")[2], names)
            for line in self._smoother_code(revision, sp).split("\n")
        )
        family = construct(_family_code(spec.family), names)
        keywords = {"smoother": smoother, "alpha": alpha, "family": family, "offset": stored.offset}
        if stored.table is None:
            exog = DataFrame(stored.linear, columns=stored.linear_names) if stored.linear.size else None
            model = GLMGam(stored.response, exog, **keywords)
        else:
            formula = " + ".join([f"_response ~ {int(spec.intercept)}", *linear])
            data = DataFrame({"_response": stored.response, **{name: frame[name] for name in linear}})
            model = GLMGam.from_formula(formula, data, **keywords)
        weights = numeric(frame, spec.weights) if spec.weights else None
        return model.fit(weights=weights, scale="X2" if _estimates_scale(spec) else spec.scale or None)

    def table(self, data: Any) -> Table:
        from edf_audit.sources.table.read import read_table

        return read_table(data)

    def column(self, name: str, table: Table) -> Column:
        """A column of the design is a product of the table's columns and of indicators of their levels."""
        if table.has(name):
            return table.column(name)
        product = np.ones(len(table))
        for part in name.split(":"):
            if level := _LEVEL.fullmatch(part):
                factor = as_factor(table.column(level[1]))
                product *= (np.char.lower(factor.levels) == level[2].lower().removesuffix(".0"))[factor.codes]
            else:
                product *= table.numbers(part)
        return product

    @property
    def _smoothed(self) -> list[str]:
        return [smooth.variables[0] for smooth in self.own.smooths]

    def _smoother_code(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        frame = dict(self.loaded.frame or {})
        for column in revision.derived:
            frame[column.name] = derive(column, frame)
        made = {column.name for column in revision.derived}
        smoothers = []
        for smooth in revision.spec.smooths:
            (name,) = smooth.variables
            if smooth.call >= len(self.own.smooths):
                smoothers.append(SmootherSettings(name, "cc", smooth.k[0], centred=True))
            else:
                settings = self.writer.smoothers[smooth.call]
                smoothers.append(replace(settings, name=name) if name in made else settings)
        writer = replace(self.writer, smoothers=tuple(smoothers))
        return writer.code(replace(self.loaded, frame=frame), revision.spec, sp)


def _estimates_scale(spec: ModelSpec) -> bool:
    return spec.family.name.startswith("quasi")


def _family_code(family: FamilySpec) -> str:
    arguments = [f"link=sm.families.links.{_LINKS[family.link]}()"]
    if isinstance(family.theta, float):
        arguments.append(
            f"alpha={1 / family.theta:.6g}" if family.name == "nb" else f"var_power={family.theta:.6g}"
        )
    return f"sm.families.{_FAMILIES[family.name.removeprefix('quasi')]}({', '.join(arguments)})"
