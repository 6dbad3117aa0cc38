"""The library's entry points."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edf_audit.api.batch import audit_all, one_blas_thread, read_all
from edf_audit.api.keywords import Settings, check_settings
from edf_audit.api.result import Result
from edf_audit.api.spelling import respelling_errors, respelt, with_respelt_notes
from edf_audit.auditing.run import audit_model
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import Failure

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from edf_audit.api.comparison_result import ComparisonResult


def audit(
    source: Any,
    X: Any = None,
    y: str | ArrayLike | None = None,
    *,
    data: Any = None,
    response: str | ArrayLike | None = None,
    columns: Sequence[str] | None = None,
    weights: str | ArrayLike | None = None,
    exposure: str | ArrayLike | None = None,
    time: str | None = None,
    group: str | None = None,
    space: Sequence[str] | None = None,
    formula: str | Sequence[str] | None = None,
    family: str | None = None,
    link: str | None = None,
    method: str | None = None,
    factors: Sequence[str] | None = None,
    knots: Mapping[str, Sequence[float]] | None = None,
    select: bool = False,
    gamma: float | None = None,
    scale: float | None = None,
    rho: float | None = None,
    ar_start: str | None = None,
    correlation: str | None = None,
    random: str | None = None,
    threshold: float = AuditOptions.threshold,
    tolerance: float = AuditOptions.tolerance,
    max_k: int | None = None,
    cv: int | None = None,
    seed: int = AuditOptions.seed,
    refit: bool = True,
    jobs: int = 1,
    progress: Progress | None = None,
) -> Result:
    """Say, for each smooth of a model, whether its basis dimension k was large enough.

    Args:
        source: A fitted pyGAM or statsmodels model, the path of a saved model (pyGAM, statsmodels or
            mgcv), an mgcv formula, or a list of these.
        X, data: The table of a formula, or of a model that holds none: a path, a DataFrame or an array.
        y, response: A pyGAM model's response, as a column's name or an array.
        columns: A pyGAM model's features, in order. By default, all the other columns.
        weights: Prior weights, as a column's name or an array.
        exposure: The exposure of a pyGAM Poisson model.
        time: The column that puts the rows in order.
        group: The column that says which rows belong together.
        space: The two columns that place each row, where no smooth of the model does.
        formula: One formula or several. ``source`` is then the table.
        family, link, method, select, gamma, scale: A formula's settings, as in mgcv.
        factors: Columns that are categorical although they hold numbers.
        knots: Each covariate's knots or cyclic ends, as in ``{"day": [0, 365]}``.
        rho, ar_start: AR(1) errors in row order, and the column that is true where a series starts.
        correlation: A formula's correlated errors, as in ``"corAR1(form = ~ day | site)"``.
        random: A formula's random effects, as in ``"list(site = ~ 1)"``.
        threshold: An edf ratio above this is flagged.
        tolerance: k stops doubling when edf changes by less than this share.
        max_k: The largest k to try; for a tensor, the product of its margins.
        cv: Add held-out scores over this many folds.
        seed: For folds, permutations and samples of rows.
        refit: False judges the model as fitted only.
        jobs: How many models to audit at a time.
        progress: Called with a line of text at each step, as ``print`` can be.

    Raises:
        EdfAuditError: For bad input. If only some of several models are bad, each gives a warning and an
            entry in ``Result.failures`` instead, and the others are audited.
    """
    result = run_audit(*_arrange(**locals()), progress)
    if not result.models:
        raise EdfAuditError("; ".join(map(str, result.failures)))
    for failure in result.failures:
        warnings.warn(str(failure), stacklevel=2)
    return result


def compare(
    sources: Any,
    X: Any = None,
    y: str | ArrayLike | None = None,
    *,
    data: Any = None,
    response: str | ArrayLike | None = None,
    columns: Sequence[str] | None = None,
    weights: str | ArrayLike | None = None,
    exposure: str | ArrayLike | None = None,
    time: str | None = None,
    group: str | None = None,
    space: Sequence[str] | None = None,
    formula: str | Sequence[str] | None = None,
    family: str | None = None,
    link: str | None = None,
    method: str | None = None,
    factors: Sequence[str] | None = None,
    knots: Mapping[str, Sequence[float]] | None = None,
    select: bool = False,
    gamma: float | None = None,
    scale: float | None = None,
    rho: float | None = None,
    ar_start: str | None = None,
    correlation: str | None = None,
    random: str | None = None,
    threshold: float = AuditOptions.threshold,
    tolerance: float = AuditOptions.tolerance,
    max_k: int | None = None,
    cv: int | None = None,
    seed: int = AuditOptions.seed,
    match_edf: float | None = None,
    progress: Progress | None = None,
) -> ComparisonResult:
    """Say whether the choice between models survives a larger k.

    ``sources`` is a list of what :func:`audit` takes, and the keywords are described there. ``cv`` scores
    all the models on the same folds, and ``match_edf`` also compares them at that total edf. Models that
    were fitted to different rows or responses are refused.
    """
    keywords = dict(locals())
    return run_comparison(*_arrange(keywords.pop("sources"), **keywords), progress)


def reported(
    source: Any,
    *,
    k: int | Mapping[str, int | Sequence[int]] | None = None,
    threshold: float = AuditOptions.threshold,
) -> Result:
    """Audit what a manuscript reports.

    Args:
        source: A path, pasted text or a DataFrame: the output of summary(), gam.check, gratia, broom or
            pyGAM, or a manuscript's table.
        k: The k of every smooth that has none, or of those named, as in ``{"te(x,y)": (5, 8)}``.
        threshold: An edf ratio above this is flagged.
    """
    return run_reported(source, check_settings({"k": k, "threshold": threshold}))


def run_reported(source: Any, settings: Settings) -> Result:
    from edf_audit.sources.reported.load import read_reported

    with respelling_errors(settings.spelling):
        models = [with_respelt_notes(model, settings.spelling) for model in read_reported(source, settings.k)]
    return Result(
        tuple(audit_model(model, settings.auditing) for model in models), inputs=input_paths([source])
    )


def run_comparison(
    sources: Sequence[Any], settings: Settings, progress: Progress | None = None
) -> ComparisonResult:
    from edf_audit.api.comparison_result import ComparisonResult
    from edf_audit.comparing.run import compare_models

    with respelling_errors(settings.spelling), one_blas_thread():
        read = read_all(sources, settings.reading, progress)
        models = [with_respelt_notes(model, settings.spelling) for model in read]
        comparison = compare_models(models, settings.auditing, settings.match_edf, progress)
    return ComparisonResult(comparison, inputs=input_paths([*sources, settings.reading.data]))


def run_audit(sources: Sequence[Any], settings: Settings, progress: Progress | None = None) -> Result:
    with respelling_errors(settings.spelling):
        models, failures = audit_all(sources, settings.reading, settings.auditing, settings.jobs, progress)
    failures = tuple(Failure(failed.name, respelt(failed.message, settings.spelling)) for failed in failures)
    return Result(models, failures, inputs=input_paths([*sources, settings.reading.data]))


def input_paths(inputs: Sequence[Any]) -> tuple[Path, ...]:
    """The files among the inputs, which a report must never replace."""
    named = (os.path.expanduser(item) for item in inputs if isinstance(item, str | os.PathLike))
    return tuple(Path(name).absolute() for name in named if os.path.isfile(name))


def _arrange(
    source: Any, X: Any, y: Any, formula: Any, progress: Any, **keywords: Any
) -> tuple[list[Any], Settings]:
    """The models and the settings, from any of the ways to call. With ``formula`` the source is data."""
    others = [("X", "data", X), ("y", "response", y)]
    if formula is not None:
        others.append(("the first argument", "data", source))
        source = formula
    for other, name, value in others:
        if value is None:
            continue
        if keywords[name] is not None:
            raise EdfAuditError(f"{other} and {name}= give the same thing; use only one")
        keywords[name] = value
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise EdfAuditError("the list of models is empty")
    return sources, check_settings(keywords)
