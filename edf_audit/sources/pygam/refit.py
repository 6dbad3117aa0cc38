"""A pyGAM model and its data, as a specification and a frame for the engine."""

from __future__ import annotations

import numpy as np

from edf_audit.formula.columns import level_text
from edf_audit.model.frame import Column, Factor
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import MarginSpec, ModelSpec, ParametricSpec, SmoothSpec
from edf_audit.sources.naming import add_column
from edf_audit.sources.pygam.matrices import spline_rows
from edf_audit.sources.pygam.reproduction import Reproduction
from edf_audit.sources.pygam.summary import smooth_labels
from edf_audit.sources.pygam.terms import Marginal, PygamTerm


class Translation:
    """Builds the specification, and gathers the columns that it names in ``frame``."""

    def __init__(self, fit: Reproduction, options: ReadOptions) -> None:
        self._fit, self._gam, self._sample = fit, fit.gam, fit.sample
        self._seen = fit.scaling.apply(fit.sample.features)
        self._intercept = self._gam.has_intercept or self._gam.implied_intercept
        self.frame: dict[str, Column] = self._sample.source.design_columns(options, self._sample.rows)
        self.spec = self._specification(options)

    def _specification(self, options: ReadOptions) -> ModelSpec:
        gam, sample = self._gam, self._sample
        labels = smooth_labels(gam).items()
        smooths = tuple(
            self._smooth(gam.terms[index], label, call) for call, (index, label) in enumerate(labels)
        )
        parametric = tuple(self._parametric(term) for term in gam.terms if term.kind in ("l", "f"))
        trials = gam.settings.levels
        weights = None
        if sample.weights is not None or trials > 1:
            prior = np.ones(gam.rows) if sample.weights is None else sample.weights
            weights = self._add("(weights)", trials * prior)
        assert gam.family is not None
        return ModelSpec(
            response=self._add(_name(options.response, "y"), sample.response / trials),
            smooths=smooths,
            parametric=parametric,
            intercept=self._intercept,
            family=gam.family,
            weights=weights,
            offsets=()
            if sample.exposure is None
            else (self._add(f"log({_name(options.exposure, 'exposure')})", np.log(sample.exposure)),),
            scale=0.0 if gam.settings.scale is None else gam.dispersions[0],
        )

    def _add(self, name: str, column: Column) -> str:
        return add_column(self.frame, name, column)

    def _as_seen(self, feature: int) -> str:
        name = self._sample.names[feature]
        return self._add(
            f"scaled({name})" if self._fit.scaling.active else name, self._seen[:, feature].copy()
        )

    def _smooth(self, term: PygamTerm, label: str, call: int) -> SmoothSpec:
        by = [self._as_seen(feature) for feature in term.by]
        if len(by) > 1:
            by = [self._add("*".join(by), self._seen[:, list(term.by)].prod(axis=1))]
        return SmoothSpec(
            label,
            tuple(map(self._margin, term.margins)),
            tuple(margin.size for margin in term.margins),
            kind="te" if term.kind == "te" else "s",
            call=call,
            by=by[0] if by else None,
            unpenalised=not any(margin.active_penalties for margin in term.margins),
        )

    def _margin(self, margin: Marginal) -> MarginSpec:
        """Splines do not depend on their covariate's units, so they keep the table's."""
        name = self._add(self._sample.names[margin.feature], self._sample.features[:, margin.feature].copy())
        return MarginSpec(
            (name,),
            basis="pygam_cp" if margin.cyclic else "pygam_ps",
            order=(margin.order,),
            knots=(self._fit.scaling.undo(margin.edges, margin.feature),),
            options={"penalties": tuple(penalty for penalty, _ in margin.active_penalties)},
        )

    def _parametric(self, term: PygamTerm) -> ParametricSpec:
        (margin,) = term.margins
        ridge = sum(lam for _, lam in margin.active_penalties)
        if term.kind == "l":
            return ParametricSpec((self._as_seen(margin.feature),), ridge)
        factor = self._factor(margin)
        column: Column = factor
        if margin.dummy and not self._intercept:  # contrasts need an intercept
            column = (factor.codes[:, None] == np.arange(1, margin.n_splines)).astype(float)
        name = self._add(f"f({self._sample.names[margin.feature]})", column)
        return ParametricSpec((name,), ridge, all_levels=not (margin.dummy or self._gam.centred(term)))

    def _factor(self, margin: Marginal) -> Factor:
        """pyGAM cuts the range into as many equal bins as there are values, so uneven codes share bins."""
        bins = spline_rows(margin).at(self._seen[:, margin.feature]).start
        _, examples, codes = np.unique(bins, return_index=True, return_inverse=True)
        return Factor(codes, tuple(map(level_text, self._sample.features[examples, margin.feature].tolist())))


def _name(given: object, otherwise: str) -> str:
    return given if isinstance(given, str) else otherwise
