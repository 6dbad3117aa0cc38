"""What the training data add to a pyGAM model: exact edf, and the means to refit it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.model.errors import DataError
from edf_audit.model.loaded import LoadedModel, ModelSummary, SavedFit
from edf_audit.model.options import ReadOptions
from edf_audit.sources.naming import numbered
from edf_audit.sources.pygam.code import PygamWriter, Training
from edf_audit.sources.pygam.matrices import RIDGE, exact_edf, ridge
from edf_audit.sources.pygam.pipeline import Scaling
from edf_audit.sources.pygam.refit import Translation
from edf_audit.sources.pygam.reproduction import Reproduction, mismatch
from edf_audit.sources.pygam.sample import Source, arrange, feature_choices
from edf_audit.sources.pygam.stored import StoredGam
from edf_audit.sources.pygam.summary import summarise
from edf_audit.sources.table_rows import TableRows

_EDF_TOLERANCE = 0.05  # pyGAM's total is that of its last iteration but one


def add_data(model: LoadedModel, gam: StoredGam, scaling: Scaling, options: ReadOptions) -> LoadedModel:
    """The result has no summary if the model turns out to depend on code."""
    if options.response is None:
        raise DataError(
            "A pyGAM model does not keep its response. Name the column with --response, or give y."
        )
    if options.exposure is not None and gam.settings.distribution != "poisson":
        raise DataError("Only a PoissonGAM takes an exposure. Leave out --exposure.")
    try:
        fit = _reproduce(gam, scaling, options)
    except DataError as error:
        if not scaling.opaque:
            raise
        return replace(
            model,
            obstacle=f"the Pipeline's {scaling.opaque} step is code, which is never run, so the data "
            f"have to be the columns that it passes to the GAM. {error}",
        )
    features, weights = fit.scaling.apply(fit.sample.features), fit.working_weights
    edf = exact_edf(gam, features, weights)
    total = sum(edf) + gam.implied_intercept
    comparable = gam.converged and not (gam.wide or gam.constrained)
    if comparable and abs(total - gam.edf) > _EDF_TOLERANCE:
        return replace(
            model,
            obstacle=f"the data give the model's deviance, but a total edf of {total:.2f} for its "
            f"{gam.edf:.2f}, so it was not fitted as pyGAM fits these terms",
        )
    model = replace(
        model,
        summary=_titled(summarise(gam, edf, True, total), fit, options),
        rows_dropped=fit.sample.source.length - gam.rows,
        notes=(*model.notes, *_notes(fit)),
    )
    return replace(model, obstacle=gam.unrefittable) if gam.unrefittable else _refittable(model, fit, options)


def _reproduce(gam: StoredGam, scaling: Scaling, options: ReadOptions) -> Reproduction:
    """A Pipeline's data may be given as they enter it, or as they reach the GAM."""
    assert gam.family is not None
    family, source = family_for(gam.family), Source(options)
    failures: list[Reproduction | DataError] = []
    for names in feature_choices(gam, source, options, scaling.names):
        try:
            sample = arrange(gam, source, options, names)
        except DataError as error:
            failures.append(error)
            continue
        for reading in (scaling, Scaling()) if scaling.active else (scaling,):
            failures.append(attempt := Reproduction.of(gam, family, reading, sample))
            if attempt.matches:
                return attempt
    raise failures[0] if isinstance(failures[0], DataError) else mismatch(failures[0])


def _refittable(model: LoadedModel, fit: Reproduction, options: ReadOptions) -> LoadedModel:
    gam, sample, exposure = fit.gam, fit.sample, fit.sample.exposure
    translation = Translation(fit, options)
    predictor = fit.predictor if exposure is None else fit.predictor + np.log(exposure)
    saved = SavedFit(
        sp=tuple(
            tuple(lam for margin in term.margins for _, lam in margin.active_penalties)
            for term in gam.terms
            if term.smooth
        ),
        linear_predictor=predictor if gam.converged and not gam.wide else None,
        approximate=not fit.exact or ridge(gam) > RIDGE,
    )
    features, weights = fit.scaling.apply(fit.sample.features), fit.working_weights
    writer = PygamWriter(
        gam.settings,
        tuple(gam.terms),
        ranges={j: (float(features[:, j].min()), float(features[:, j].max())) for j in gam.used_features},
        information=[float(weights @ features[:, list(t.by)].prod(axis=1) ** 2) for t in gam.terms],
        training=Training(
            sample.names, sample.features, sample.response, sample.weights, exposure, fit.scaling
        ),
    )
    model = replace(model, spec=translation.spec, frame=translation.frame, saved=saved, writer=writer)
    table, rows = fit.sample.source.table, fit.sample.rows
    if table is None:
        return replace(model, row_names=rows + 1)
    roles = [name for name in (options.response, options.weights, options.exposure) if isinstance(name, str)]
    return TableRows(table, rows).beside(model, [*roles, *(fit.sample.names[j] for j in gam.used_features)])


def _titled(summary: ModelSummary, fit: Reproduction, options: ReadOptions) -> ModelSummary:
    if fit.sample.source.table is None and not options.columns:
        return summary
    names, smooths = fit.sample.names, [term for term in fit.gam.terms if term.smooth]
    titles = numbered(
        ":".join([f"{t.kind}({', '.join(names[m.feature] for m in t.margins)})", *(names[j] for j in t.by)])
        for t in smooths
    )
    terms = (replace(term, title=title) for term, title in zip(summary.terms, titles, strict=True))
    return replace(summary, terms=tuple(terms))


def _notes(fit: Reproduction) -> list[str]:
    notes = []
    if fit.sample.source.table is not None:
        names = fit.sample.names
        used = sorted({feature % len(names) for feature in fit.gam.used_features})
        notes.append(f"The features are {', '.join(f'{j}: {names[j]}' for j in used)}.")
    if not fit.exact:
        notes.append(
            "The data reproduce the saved fit only as far as rounding: they seem to have lost digits."
        )
    return notes
