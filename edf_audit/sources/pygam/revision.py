"""A repaired model in pyGAM. A derived column is a further feature, after the user's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from edf_audit.formula.columns import as_factor
from edf_audit.model import changes
from edf_audit.model.frame import Array, Column, Frame, numeric
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import MarginSpec, ParametricSpec, SmoothSpec
from edf_audit.sources.pygam.code import PygamWriter
from edf_audit.sources.pygam.sample import Source
from edf_audit.sources.pygam.terms import DEFAULT_LAM, Marginal, PygamTerm
from edf_audit.sources.python_code import construct, numpy_code

if TYPE_CHECKING:
    from edf_audit.sources.table.read import Table

_DISTRIBUTIONS = {"Gamma": "gamma"}
_BEYOND = (
    changes.VarianceModel,
    changes.CorrelatedErrors,
    changes.RandomField,
    changes.InflatedScale,
    changes.GroupCurves,
)


def reviser(loaded: LoadedModel) -> PygamReviser:
    assert isinstance(loaded.writer, PygamWriter)
    return PygamReviser(loaded, loaded.writer)


@dataclass(frozen=True, eq=False)
class PygamReviser:
    for_prediction: ClassVar[bool] = True
    shares_knots: ClassVar[bool] = False
    loaded: LoadedModel
    writer: PygamWriter

    def expresses(self, change: changes.Change) -> bool:
        if isinstance(change, changes.NewFamily):  # its gamma fits stray below zero with another link
            return change.family.name in _DISTRIBUTIONS and change.family.link == "log"
        return not isinstance(change, _BEYOND)

    def moved(self, margin: MarginSpec, old: str, new: str, x: Array, k: int) -> MarginSpec:
        return replace(margin, variables=(new,), knots=((float(x.min()), float(x.max())),))

    def cycle(self, phase: str, period: float) -> MarginSpec:
        return MarginSpec((phase,), "pygam_cp", (3,), ((0.0, period),), {"penalties": ("periodic",)})

    def factor(self, name: str) -> ParametricSpec:
        return ParametricSpec((name,), DEFAULT_LAM, all_levels=True)

    def code(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        """An expression, as long as the user's own ``fit`` will do; otherwise code that ends in a fit."""
        model, further = self._model(revision, sp), self._further(revision)
        weights = next((column for column in revision.derived if column.name == revision.spec.weights), None)
        if not further and not weights:
            return model
        training, lines = (
            self.writer.training,
            ["import numpy as np", "features = np.asarray(X, dtype=float)"],
        )
        if any(name not in training.names for column in further for name in self._raw(column, revision)):
            lines.insert(0, "# data is the table that X came from, with the same rows.")
        if weights:
            lines.append(f"weights = {self._column_code(weights.name, revision)}")
        seen = "pipeline[:-1].transform(X)" if training.scaling.active else "features"
        if further:
            added = ", ".join(self._column_code(column.name, revision) for column in further)
            lines.append(f"features = np.column_stack([{seen}, {added}])")
        given = {
            "exposure": training.exposure is not None,
            "weights": weights or training.weights is not None,
        }
        arguments = [
            "features" if further else seen,
            "y",
            *(f"{name}={name}" for name in given if given[name]),
        ]
        return "\n".join([*lines, f"{model}.fit({', '.join(arguments)})"])

    def fitted(self, revision: Revision, frame: Frame, sp: Sequence[tuple[float, ...]]) -> Any | None:
        training = self.writer.training
        if self._further(revision) or training.scaling.active:
            return None
        try:
            import pygam
        except ImportError:
            return None
        names = {name: getattr(pygam, name) for name in pygam.__all__}
        names |= {f"pygam.distributions.{name}": value for name, value in vars(pygam.distributions).items()}
        derived = revision.spec.weights in {column.name for column in revision.derived}
        given = {
            "weights": numeric(frame, str(revision.spec.weights)) if derived else training.weights,
            "exposure": training.exposure,
        }
        model = construct(self._model(revision, sp), names)
        return model.fit(
            training.features, training.response, **{k: v for k, v in given.items() if v is not None}
        )

    def table(self, data: Any) -> Table:
        from edf_audit.sources.table.read import read_table

        source = Source(ReadOptions(data=data, columns=self.writer.training.names))
        return source.table or read_table(source.numeric_columns)

    def column(self, name: str, table: Table) -> Column:
        """The frame also holds features as factors, as a Pipeline scaled them, and as products."""
        training = self.writer.training
        for feature, own in enumerate(training.names):
            if name == f"f({own})":
                return as_factor(table.numbers(own))
            if name == f"scaled({own})":
                return training.scaling.apply(np.outer(table.numbers(own), np.ones(len(training.names))))[
                    :, feature
                ]
        if (
            self.loaded.spec and name in self.loaded.spec.offsets
        ):  # as in pyGAM, the exposure is 1 unless given
            exposure = name.removeprefix("log(").removesuffix(")")
            return np.log(table.numbers(exposure)) if table.has(exposure) else np.zeros(len(table))
        if "*" in name and not table.has(name):
            return np.prod([np.asarray(self.column(part, table)) for part in name.split("*")], axis=0)
        return table.column(name)

    def _further(self, revision: Revision) -> list[Derived]:
        return [
            column
            for column in revision.derived
            if column.name != revision.spec.weights and self._own_feature(column) is None
        ]

    def _own_feature(self, column: Derived) -> int | None:
        """One that serves as it is: a cyclic basis wraps round, and ``f`` takes consecutive numbers."""
        training = self.writer.training
        if len(column.of) > 1 or column.of[0] not in (self.loaded.frame or ()) or training.scaling.active:
            return None
        if column.of[0] not in training.names:
            return None
        feature = training.names.index(column.of[0])
        steps = np.diff(np.unique(training.features[:, feature]))
        consecutive = column.function == "factor" and len(steps) and (steps == 1).all()
        return feature if consecutive or column.function == "modulo" else None

    def _raw(self, column: Derived, revision: Revision) -> list[str]:
        made = {each.name for each in revision.derived}
        return [self._unwrapped(name) for name in column.of if name not in made]

    def _unwrapped(self, name: str) -> str:
        return next((own for own in self.writer.training.names if name == f"f({own})"), name)

    def _column_code(self, name: str, revision: Revision) -> str:
        for column in revision.derived:
            if column.name == name:
                return numpy_code(column, [self._column_code(each, revision) for each in column.of])
        name, names = self._unwrapped(name), self.writer.training.names
        for feature, own in enumerate(names):
            if name in (own, f"scaled({own})"):
                return f"{'features' if name == own else 'pipeline[:-1].transform(X)'}[:, {feature}]"
        return f"data[{name!r}]"

    def _model(self, revision: Revision, sp: Sequence[tuple[float, ...]]) -> str:
        """The user's terms in their order, less any that became a factor; then the new ones."""
        spec, own, writer = revision.spec, self.loaded.spec, self.writer
        assert own is not None
        start, further = len(writer.training.names), self._further(revision)
        features = {
            column.name: start + further.index(column) if column in further else self._own_feature(column)
            for column in revision.derived
        }
        lambdas = {smooth.call: value for smooth, value in zip(spec.smooths, sp, strict=True)}
        kept = {smooth.call: smooth for smooth in spec.smooths}
        calls = iter(range(len(own.smooths)))
        terms: list[tuple[PygamTerm, float]] = []
        for term, information in zip(writer.terms, writer.information, strict=True):
            if not term.smooth:
                terms.append((term, information))
            elif smooth := kept.get(call := next(calls)):
                terms.append((self._revised(term, own.smooths[call], smooth, features), information))
        total = max(writer.information)
        for smooth in spec.smooths:
            if smooth.call >= len(own.smooths):
                terms.append((_added(smooth, features, lambdas[smooth.call]), total))
        for added in spec.parametric[len(own.parametric) :]:
            kind = "f" if added.all_levels else "l"
            terms.append((_parametric(kind, features[added.variables[0]], added.ridge), total))
        splines = [smooth for smooth in spec.smooths if not smooth.random]
        ranges = {m.feature: m.data_range for term, _ in terms for m in term.margins} | dict(writer.ranges)
        settings = replace(writer.settings, scale=writer.settings.scale if spec.scale else None)
        if spec.family != own.family:
            settings = replace(settings, distribution=_DISTRIBUTIONS[spec.family.name])
        revised = replace(
            writer,
            settings=settings,
            terms=tuple(term for term, _ in terms),
            information=[information for _, information in terms],
            ranges=ranges,
        )
        spec = replace(spec, smooths=tuple(splines))
        return revised.code(
            replace(self.loaded, spec=spec), spec, [lambdas[smooth.call] for smooth in splines]
        )

    def _revised(
        self, term: PygamTerm, before: SmoothSpec, after: SmoothSpec, features: dict[str, int | None]
    ) -> PygamTerm:
        margins = []
        for margin, old, new in zip(term.margins, before.margins, after.margins, strict=True):
            low, high = new.knots[0]
            if new.variables != old.variables:
                margin = replace(
                    margin, feature=features[new.variables[0]] or 0, edges=(low, high), edges_given=False
                )
            elif new.knots != old.knots:
                ends = np.tile([[low], [high]], len(self.writer.training.names))
                low, high = self.writer.training.scaling.apply(ends)[:, margin.feature].tolist()
                margin = replace(margin, edges=(low, high), edges_given=True)
            margins.append(margin)
        return replace(term, margins=tuple(margins))


def _added(smooth: SmoothSpec, features: dict[str, int | None], sp: tuple[float, ...]) -> PygamTerm:
    feature = features[smooth.variables[0]]
    if smooth.random:  # f's ridge penalty makes it a random intercept
        return _parametric("f", feature, float(f"{sp[0]:.4g}"))
    low, high = smooth.margins[0].knots[0]
    cycle = Marginal(
        "s", feature or 0, sp, ("auto",), (low, high), smooth.k[0], 3, edges_given=True, cyclic=True
    )
    return PygamTerm("s", (cycle,))


def _parametric(kind: str, feature: int | None, lam: float) -> PygamTerm:
    margin = Marginal(kind, feature or 0, (lam,), ("auto",), (0.0, 1.0), categorical=kind == "f")
    return PygamTerm(kind, (margin,))
