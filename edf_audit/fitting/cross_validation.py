"""Cross-validation on shared folds. Bases, knots and λ are learned from the training rows alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edf_audit.bases.statsmodels import equal_knots, quantile_knots
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.response import read_response
from edf_audit.model.errors import DataError, EdfAuditError
from edf_audit.model.frame import Array, Frame, numeric, row_count, take_rows, values
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import HeldOutScore
from edf_audit.model.spec import ErrorSpec, MarginSpec, ModelSpec, Size

DEFAULT_FOLDS = 5
_SERIES_START = "(series start)"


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
) -> tuple[HeldOutScore, ...]:
    """Score each labelled candidate, with paired differences from the first."""
    specs = [spec for _, spec in candidates]
    folds = assign_folds(frame, options, serial=any(spec.errors.rho for spec in specs))
    totals = fold_totals(specs, frame, folds, progress)
    return tuple(
        paired_score(label, own, totals[0]) for (label, _), own in zip(candidates, totals, strict=True)
    )


def assign_folds(frame: Frame, options: AuditOptions, serial: bool = False) -> Array:
    """Each row's fold, from 0.

    Groups stay whole. Otherwise folds are blocks of time, or of rows if the model's errors are ``serial``,
    and failing that they are random. Only ``serial`` folds depend on the order of the rows.
    """
    count = options.cv or DEFAULT_FOLDS
    generator = np.random.default_rng(options.seed)
    if options.group:
        group = _ranks(frame, options.group, count)
        if options.time and (periods := _successive(group, values(frame[options.time]))) is not None:
            return _blocks(periods, count)
        return _balanced(np.bincount(group), count, generator)[group]
    if options.time:
        return _blocks(_ranks(frame, options.time, count), count)
    rows = row_count(frame)
    if rows < count:
        raise DataError(f"{count} folds need at least {count} rows, but there are {rows}")
    if serial:
        return np.arange(rows) * count // rows
    folds = np.empty(rows, dtype=int)
    folds[content_order([values(frame[name]) for name in sorted(frame)])] = (
        generator.permutation(rows) % count
    )
    return folds


def content_order(columns: Sequence[Array]) -> Array:
    """The rows sorted by what they hold, first column first."""
    return np.lexsort(np.column_stack(columns).T[::-1])


def fold_totals(
    specs: Sequence[ModelSpec], frame: Frame, folds: Array, progress: Progress | None = None
) -> list[FoldTotals]:
    """Specifications that differ only in k share each fold's bases."""
    sums: list[list[tuple[int, float, float]]] = [[] for _ in specs]
    for fold in each_fold(frame, folds, progress):
        trained: tuple[ModelSpec, Model] | None = None
        for spec, own in zip(specs, sums, strict=True):
            with fold.blamed():
                if trained is None or not _differ_only_in_k(trained[0], spec):
                    trained = spec, fold.training_model(spec)
                model = trained[1]
                own.append(fold.score(model.fit(capped(model, spec.sizes))))
    return [FoldTotals.of(own) for own in sums]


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
        if spec.errors.rho:  # the row after a gap does not follow the row before it
            series = np.cumsum(values(self.frame[spec.errors.ar_start]) != 0) if spec.errors.ar_start else 0
            runs = (series + np.cumsum(self.held))[rows]
            training[_SERIES_START] = (np.diff(runs, prepend=-1) != 0).astype(float)
            spec = replace(spec, errors=ErrorSpec.in_row_order(spec.errors.rho, _SERIES_START))
        return Model(replace(spec, smooths=smooths), training)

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
    return [
        size
        if smooth.random or smooth.margins[0].basis.startswith(("pygam_", "statsmodels_"))
        else tuple(map(min, size, model.ceiling(index)))
        for index, (smooth, size) in enumerate(zip(model.spec.smooths, sizes, strict=True))
    ]


def _ranks(frame: Frame, name: str, folds: int) -> Array:
    distinct, ranks = np.unique(values(frame[name]), return_inverse=True)
    if len(distinct) < folds:
        raise DataError(
            f"{folds} folds need {folds} different values of '{name}', but it has {len(distinct)}"
        )
    return ranks


def _blocks(ranks: Array, count: int) -> Array:
    """Consecutive ranks in ``count`` blocks. Tied rows stay together."""
    return np.asarray(ranks * count // (ranks.max() + 1))


def _successive(group: Array, time: Array) -> Array | None:
    """Each row's group as a rank in time, if the groups follow one another as years do."""
    first, last = np.full(group.max() + 1, np.inf), np.full(group.max() + 1, -np.inf)
    np.minimum.at(first, group, time)
    np.maximum.at(last, group, time)
    order = np.argsort(first)
    return np.argsort(order)[group] if (last[order][:-1] < first[order][1:]).all() else None


def _balanced(sizes: Array, count: int, generator: np.random.Generator) -> Array:
    """Each group's fold. In random order, groups join the fold that has fewest rows so far."""
    folds, rows = np.empty(len(sizes), dtype=int), [0] * count
    for group in generator.permutation(len(sizes)):
        folds[group] = emptiest = rows.index(min(rows))
        rows[emptiest] += sizes[group]
    return folds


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
