"""Compare models as fitted and at the limit of a large k."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np

from edf_audit.auditing.refit import audit_with_data
from edf_audit.comparing.matching import NEARBY, match_edf
from edf_audit.comparing.ranking import best_first, rank_by_criterion, rank_by_squared_error, validate
from edf_audit.comparing.results import Comparison, Criteria, Entry, Match, Ranking
from edf_audit.comparing.rows import is_discrete, pair_rows
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.cross_validation import FoldTotals, fold_totals, holding
from edf_audit.fitting.folds import FoldStructure, assign_folds, fold_structure
from edf_audit.model.errors import EdfAuditError, UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.spec import ModelSpec
from edf_audit.searching.baseline import as_fitted

_QUASI = (
    "A quasi family has no likelihood, nor has a fit by PQL, and so no AIC. The models are ranked by "
    "held-out squared error."
)
_MIXED = (
    "Some likelihoods are probabilities of counts and others are densities. They can be compared only if the "
    "counts are large; the held-out squared error always can."
)
_MATCHED = "A matched edf is the model's total, intercept included, at its own k, on each training set."


@dataclass(frozen=True, eq=False)
class _Contender:
    entry: Entry
    model: Model
    rows: Array  # the first model's row for each of its own
    specs: tuple[ModelSpec, ModelSpec]  # to cross-validate: as fitted, and at the limit
    found: FoldStructure | None  # the dependence that its audit found


def compare_models(
    models: Sequence[LoadedModel],
    options: AuditOptions,
    target_edf: float | None = None,
    progress: Progress | None = None,
) -> Comparison:
    contenders = _contenders(models, options, progress)
    entries = tuple(contender.entry for contender in contenders)
    quasi = any(entry.criteria is None for entry in entries)
    mixed = not quasi and len({is_discrete(contender.model) for contender in contenders}) > 1
    notes = tuple(
        note for note, applies in ((_QUASI, quasi), (_MIXED, mixed), (_MATCHED, target_edf)) if applies
    )
    if not (options.cv or target_edf or quasi):
        return Comparison(entries, _ranking(entries, "aic"), _ranking(entries, "bic"), notes=notes)

    folds = _shared_folds(contenders, options)
    fitted, limit = _held_out(contenders, folds, progress)
    return Comparison(
        entries,
        rank_by_squared_error(fitted, limit) if quasi else _ranking(entries, "aic"),
        None if quasi else _ranking(entries, "bic"),
        folds=int(folds.max()) + 1,
        by_squared_error=quasi,
        validation=validate(fitted, {entry.label: entry.edf for entry in entries}, quasi),
        validation_limit=validate(limit, {entry.label: entry.edf_limit for entry in entries}, quasi),
        matches=_matches(contenders, target_edf, folds, quasi, progress) if target_edf else (),
        notes=notes,
    )


def _contenders(
    models: Sequence[LoadedModel], options: AuditOptions, progress: Progress | None
) -> list[_Contender]:
    """Every refusal comes before the first ladder."""
    if len(models) < 2:
        raise EdfAuditError("a comparison needs at least two models: give several files, or --formula twice")
    baselines = [_baseline(loaded) for loaded in models]
    rows = [
        pair_rows(baselines[0][0], model, (models[0].name, loaded.name))
        for loaded, (model, _) in zip(models, baselines, strict=True)
    ]
    contenders = []
    for index, (loaded, (model, fitted)) in enumerate(zip(models, baselines, strict=True)):
        audited = audit_with_data(loaded, replace(options, cv=None), progress, (model, fitted))
        audit, limit = audited.audit, audited.last
        entry = Entry(
            _label(index), audit, fitted.edf_total, limit.edf_total, _criteria(fitted), _criteria(limit)
        )
        own = (
            holding(fitted.spec, fitted.sp) if audit.summary.tuned is False and loaded.saved else fitted.spec
        )
        contenders.append(_Contender(entry, model, rows[index], (own, limit.spec), audited.folds))
    return contenders


def _baseline(loaded: LoadedModel) -> tuple[Model, Fit]:
    try:
        return as_fitted(loaded)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"{loaded.name} cannot be compared, as it cannot be refitted: {error}"
        ) from error


def _label(index: int) -> str:
    """A to Z, then AA, as a spreadsheet names its columns."""
    higher, letter = divmod(index, len(ascii_uppercase))
    return (_label(higher - 1) if higher else "") + ascii_uppercase[letter]


def _criteria(fit: Fit) -> Criteria | None:
    return None if fit.log_likelihood is None else Criteria(fit.log_likelihood, fit.aic_df, fit.observed.n)


def _shared_folds(contenders: Sequence[_Contender], options: AuditOptions) -> Array:
    """On the first model's rows. They follow the first model that has dependent rows."""
    for one in contenders:
        structure = fold_structure(one.specs, one.model.frame, options, one.found)
        if structure.kind != "random":
            return assign_folds(one.model.frame, options, structure)[np.argsort(one.rows)]
    return assign_folds(contenders[0].model.frame, options)


def _ranking(entries: Sequence[Entry], criterion: str) -> Ranking:
    fitted = {entry.label: getattr(entry.criteria, criterion) for entry in entries}
    limit = {entry.label: getattr(entry.criteria_limit, criterion) for entry in entries}
    return rank_by_criterion(criterion.upper(), fitted, limit)


def _held_out(
    contenders: Sequence[_Contender], folds: Array, progress: Progress | None
) -> tuple[dict[str, FoldTotals], dict[str, FoldTotals]]:
    fitted, limit = {}, {}
    for one in contenders:
        label = one.entry.label
        fitted[label], limit[label] = fold_totals(one.specs, one.model.frame, folds[one.rows], progress)
    return fitted, limit


def _matches(
    contenders: Sequence[_Contender], target: float, folds: Array, quasi: bool, progress: Progress | None
) -> tuple[Match, ...]:
    targets = [multiple * target for multiple in NEARBY]
    each = {one.entry.label: match_edf(one.model, targets, folds[one.rows], progress) for one in contenders}
    matches = []
    for index, edf in enumerate(targets):
        totals = {label: reached for label, own in each.items() if (reached := own[index].totals)}
        matches.append(Match(edf, tuple(own[index].edf for own in each.values()), best_first(totals, quasi)))
    return tuple(matches)
