"""A statsmodels GLMGam result as a ``LoadedModel``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.loaded import LoadedModel, ModelSummary, SavedFit, TermSummary
from edf_audit.model.options import ReadOptions
from edf_audit.sources.containers.pickle.objects import number
from edf_audit.sources.naming import numbered
from edf_audit.sources.statsmodels.code import StatsmodelsWriter
from edf_audit.sources.statsmodels.refit import translate, with_table
from edf_audit.sources.statsmodels.reproduction import Reproduction, independent_root, penalty_root, reproduce
from edf_audit.sources.statsmodels.stored import StoredResults, read_results

_ROWS_SAMPLED = 20_000


def load_statsmodels(stored: object, name: str, options: ReadOptions) -> LoadedModel:
    results = read_results(stored)
    labels = numbered(smoother.settings.name for smoother in results.smoothers)
    repeated = _repeats_constant(results)
    model, fit, exact = LoadedModel(name, "statsmodels"), None, True
    try:
        fit = reproduce(results, family_for(results.family))
        if fit is None:
            exact = results.data_removed  # otherwise the stored covariance may not be that of this alpha
            raise UnsupportedError(_why_not_reproduced(results))
        spec, frame = translate(results, fit.weights, labels, repeated)
        saved = SavedFit(tuple((float(a),) for a in fit.alpha), fit.predictor, approximate=not fit.exact)
        model = with_table(replace(model, spec=spec, frame=frame, saved=saved), results, options)
    except UnsupportedError as error:
        model = replace(model, obstacle=str(error))
    summary = _summarise(results, fit, labels, repeated, exact)
    writer = StatsmodelsWriter(
        tuple(smoother.settings for smoother in results.smoothers),
        tuple((fit or results).alpha.tolist()),
        results,
    )
    return replace(model, summary=summary, notes=_notes(results, fit, labels), writer=writer)


def _why_not_reproduced(results: StoredResults) -> str:
    if results.data_removed:
        return "remove_data dropped an offset, an exposure or weights that the fit used"
    return "its coefficients are not the penalised fit to its data, so statsmodels probably did not converge"


def _repeats_constant(results: StoredResults) -> list[bool]:
    """Which smoothers hold a constant that earlier columns hold too. statsmodels splits it between them."""
    rows = slice(None, None, len(results.response) // _ROWS_SAMPLED + 1)
    held, repeats = _spans_constant(results.linear[rows]), []
    for smoother in results.smoothers:
        holds = bool(np.allclose(smoother.basis[rows].sum(axis=1), 1))
        repeats.append(holds and held)
        held = held or holds
    return repeats


def _spans_constant(columns: Array) -> bool:
    return bool(np.allclose(columns @ np.linalg.lstsq(columns, np.ones(len(columns)))[0], 1))


def _summarise(
    results: StoredResults,
    fit: Reproduction | None,
    labels: Sequence[str],
    repeated: Sequence[bool],
    exact: bool,
) -> ModelSummary:
    alpha = (fit or results).alpha
    shrinkage = _shrinkage(results) if fit is None else fit.shrinkage
    terms = []
    for j, (smoother, span) in enumerate(zip(results.smoothers, results.spans, strict=True)):
        settings = smoother.settings
        empty = int((~smoother.basis.any(axis=0) & ~smoother.penalty.any(axis=0)).sum())
        columns = smoother.basis.shape[1] - empty - repeated[j]
        rank = len(independent_root(smoother.penalty)) if alpha[j] else 0
        terms.append(
            TermSummary(
                labels[j],
                (settings.df,),
                columns,
                null_dim=max(columns - rank, 0),
                edf=None
                if shrinkage is None
                else number(np.clip(columns - shrinkage[span].sum(), 0, columns)),
                edf_exact=exact,
                basis=settings.kind,
            )
        )
    total = None
    if fit is not None:
        total = fit.total_edf
    elif shrinkage is not None:
        total = results.linear.shape[1] + sum(term.edf or 0.0 for term in terms)
    return ModelSummary(
        tuple(terms),
        n=len(results.response),
        family=results.family.name,
        link=results.family.link,
        method="fixed",
        edf_total=total,
        tuned=None if alpha.all() else False,
    )


def _shrinkage(results: StoredResults) -> Array | None:
    """The diagonal of (XᵀWX + S)⁻¹S. PIRLS stores that inverse; the other optimisers do not."""
    if results.unscaled_covariance is None or not results.by_pirls:
        return None
    root = penalty_root(results, results.alpha)
    return np.einsum("ij,ij->j", root @ results.unscaled_covariance, root)


def _notes(results: StoredResults, fit: Reproduction | None, labels: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if unpenalised := [label for label, a in zip(labels, (fit or results).alpha, strict=True) if not a]:
        notes.append(
            f"alpha is 0, statsmodels' default, for {', '.join(unpenalised)}. With no penalty the edf is the "
            "number of columns, so the ratio is 1 whatever the data."
        )
    stated = results.model_weights
    if (
        fit is not None
        and stated is not None
        and np.any(stated != 1)
        and not np.allclose(stated, fit.weights)
    ):
        notes.append(
            "statsmodels ignored the model's var_weights, freq_weights or binomial trials in the fit, "
            "though its .edf counts them. This audit is of the fit that was made; to weight it, use "
            "fit(weights=...)."
        )
    return tuple(notes)
