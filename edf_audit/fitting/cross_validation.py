"""Cross-validation on shared folds. Bases, knots and λ are learned from the training rows alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edf_audit.bases.statsmodels import equal_knots, quantile_knots
from edf_audit.engine.error_models.correlation import positions
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.error_structure import correlation_groups
from edf_audit.fitting.fit import Lambdas
from edf_audit.fitting.folds import FoldStructure, assign_folds, fold_structure
from edf_audit.fitting.response import read_response
from edf_audit.model.errors import DataError, EdfAuditError
from edf_audit.model.frame import Array, Frame, numeric, take_rows
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import HeldOutScore
from edf_audit.model.spec import MarginSpec, ModelSpec, Size

_SERIES_START, _POSITION = "(series start)", "(position)"


@dataclass(frozen=True, eq=False)
class FoldTotals:
    """One model's held-out rows, log density and squared error, each summed within every fold."""

    rows: Array
    log_density: Array
    squared_error: Array

    @classmethod
    def of(cls, folds: Sequence[tuple[int, float, float]]) -> FoldTotals:
        return cls(*np.array(folds, dtype=float).T)


def cross_validate(
    candidates: Sequence[tuple[str, ModelSpec]],
    frame: Frame,
    options: AuditOptions,
    progress: Progress | None = None,
    *,
    structure: FoldStructure | None = None,
) -> tuple[HeldOutScore, ...]:
    """Score each labelled candidate, with paired differences from the first.

    ``structure`` is the dependence that was found between the rows, which the folds then respect.
    """
    specs = [spec for _, spec in candidates]
    folds = assign_folds(frame, options, fold_structure(specs, frame, options, structure))
    totals = fold_totals(specs, frame, folds, progress)
    return tuple(
        paired_score(label, own, totals[0]) for (label, _), own in zip(candidates, totals, strict=True)
    )


def holding(spec: ModelSpec, sp: Lambdas) -> ModelSpec:
    """With these λ in every fold. One that its author never tuned is part of the model as fitted."""
    smooths = tuple(replace(smooth, sp=tuple(own)) for smooth, own in zip(spec.smooths, sp, strict=True))
    return replace(spec, smooths=smooths)


def fold_totals(
    specs: Sequence[ModelSpec], frame: Frame, folds: Array, progress: Progress | None = None
) -> list[FoldTotals]:
    """Neighbours that differ only in k share each fold's bases."""
    ladders: list[list[ModelSpec]] = []
    for spec in specs:
        if not (ladders and _differ_only_in_k(ladders[-1][0], spec)):
            ladders.append([])
        ladders[-1].append(spec)
    scores = [
        [score for ladder in ladders for score in fold.scores(ladder)]
        for fold in each_fold(frame, folds, progress)
    ]
    return [FoldTotals.of(own) for own in zip(*scores, strict=True)]


def paired_score(label: str, own: FoldTotals, reference: FoldTotals) -> HeldOutScore:
    return HeldOutScore(
        label,
        float(own.log_density.sum() / own.rows.sum()),
        float(own.squared_error.sum() / own.rows.sum()),
        *_mean_and_error(own.log_density - reference.log_density, own.rows),
        *_mean_and_error(own.squared_error - reference.squared_error, own.rows),
    )


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    frame: Frame
    held: Array  # true for the rows that are held out

    def training_model(self, spec: ModelSpec) -> Model:
        rows = np.flatnonzero(~self.held)
        training = take_rows(self.frame, rows)
        smooths = tuple(
            replace(smooth, margins=tuple(_relearned(m, self.frame, training) for m in smooth.margins))
            for smooth in spec.smooths
        )
        correlation = spec.errors.correlation
        if correlation and not correlation.covariates:  # the row after a gap does not follow the one before
            series = correlation_groups(spec, self.frame)
            if spec.errors.rho:
                training[_SERIES_START] = 1.0 * (
                    np.diff((series + np.cumsum(self.held))[rows], prepend=-1) != 0
                )
                correlation = replace(correlation, start=_SERIES_START)
            else:
                training[_POSITION] = positions(series)[rows, 0]
                correlation = replace(correlation, covariates=(_POSITION,))
            spec = replace(spec, errors=replace(spec.errors, correlation=correlation))
        return Model(replace(spec, smooths=smooths), training)

    def scores(self, ladder: Sequence[ModelSpec]) -> list[tuple[int, float, float]]:
        """Of specifications that differ only in k."""
        with self.blamed():
            model = self.training_model(ladder[0])
            rungs = [tuple(capped(model, spec.sizes)) for spec in ladder]
            for index, sizes in enumerate(zip(*rungs, strict=True)):
                model.designer.reserve(index, sizes)
            scored = {sizes: self.score(model.fit(sizes)) for sizes in dict.fromkeys(rungs)}
        return [scored[sizes] for sizes in rungs]

    def score(self, fit: Fit) -> tuple[int, float, float]:
        """A row of weight zero is no observation."""
        held_out = take_rows(self.frame, self.held)
        counted = read_response(fit.spec, held_out).weights > 0
        with np.errstate(all="ignore"):  # an impossible prediction scores minus infinity
            log_density, squared_error = fit.held_out(held_out)
        return int(counted.sum()), float(log_density[counted].sum()), float(squared_error[counted].sum())

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Say that a fault is in a training set, since the whole table does not have it."""
        try:
            yield
        except EdfAuditError as error:
            raise type(error)(
                f"cross-validation could not fit the model without {self.name}: {error}"
            ) from error


def each_fold(frame: Frame, folds: Array, progress: Progress | None = None) -> Iterator[Fold]:
    count = int(folds.max()) + 1
    for index in range(count):
        fold = Fold(f"fold {index + 1} of {count}", frame, folds == index)
        if progress:
            progress(f"cross-validating, {fold.name}")
        yield fold


def capped(model: Model, sizes: Sequence[Size]) -> list[Size]:
    """The sizes, lowered to what the model's rows allow. Only mgcv's bases need k distinct values."""
    for index, smooth in enumerate(model.spec.smooths):
        if smooth.level is not None and not all(model.ceiling(index)):
            raise DataError(
                f"{smooth.label} has no rows left, and a curve of its own cannot be predicted for an unseen "
                f"level of '{smooth.by}'. Use folds that leave each level some rows."
            )
        if smooth.by is not None and not all(model.ceiling(index)):
            raise DataError(
                f"{smooth.label} has no rows left in which '{smooth.by}' is not zero. "
                "Use folds that leave it some."
            )
    return [
        size
        if smooth.random or smooth.margins[0].basis.startswith(("pygam_", "statsmodels_"))
        else tuple(map(min, size, model.designer.buildable(index)))
        for index, (smooth, size) in enumerate(zip(model.spec.smooths, sizes, strict=True))
    ]


def _mean_and_error(totals: Array, rows: Array) -> tuple[float, float]:
    """The mean over rows, with the standard error that treats folds as the units.

    With folds of equal size this is the standard deviation of the fold means over √folds.
    """
    with np.errstate(invalid="ignore"):
        mean = totals.sum() / rows.sum()
        spread = np.sum((totals - mean * rows) ** 2) * len(rows) / (len(rows) - 1)
    return float(mean), float(np.sqrt(spread) / rows.sum())


def _differ_only_in_k(one: ModelSpec, other: ModelSpec) -> bool:
    return len(one.smooths) == len(other.smooths) and one.with_sizes(other.sizes) == other


def _relearned(margin: MarginSpec, frame: Frame, training: Frame) -> MarginSpec:
    """pyGAM and statsmodels store the knots that they placed from all rows. The same rule places them again.

    Knots that follow no rule are the user's, and those of a cyclic basis set its period, so both are kept.
    """
    for rule in _knot_rules(margin):
        everywhere, seen = (numeric(rows, margin.variables[0]) for rows in (frame, training))
        if np.allclose(margin.knots[0], rule(everywhere), rtol=0, atol=1e-6 * np.ptp(everywhere)):
            return replace(margin, knots=(tuple(rule(seen).tolist()),))
    return margin


def _knot_rules(margin: MarginSpec) -> list[Callable[[Array], Array]]:
    if margin.basis == "pygam_ps":
        return [lambda x: np.array([x.min(), x.max()])]
    if margin.basis == "statsmodels_bs":
        degree = int(margin.order[0])
        df = len(margin.knots[0]) - degree - 1
        return [partial(rule, df=df, degree=degree) for rule in (quantile_knots, equal_knots)]
    return []
