"""The library's entry points."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edf_audit.api.batch import audit_all, one_blas_thread, read_all
from edf_audit.api.keywords import AUDIT_KEYWORDS, COMPARE_KEYWORDS, Settings, check_settings
from edf_audit.api.result import Result
from edf_audit.auditing.run import audit_model
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import Progress

if TYPE_CHECKING:
    from edf_audit.api.comparison_result import ComparisonResult


def audit(
    source: Any, X: Any = None, y: Any = None, *, progress: Progress | None = None, **keywords: Any
) -> Result:
    """Say, for each smooth of a model, whether its basis dimension k was large enough.

    ``source`` is a fitted pyGAM or statsmodels model, the path of a saved model (pyGAM, statsmodels or
    mgcv), an mgcv formula, or a list of these. ``X`` and ``y`` are other names for ``data`` and
    ``response``. ``progress`` is called with a line of text at each step.

    The keywords mirror the command's options:

    - the data: ``data``, ``response``, ``columns``, ``weights``, ``exposure``, ``time``, ``group``
    - a formula's model: ``family``, ``link``, ``method``, ``factors``, ``knots``, ``select``, ``gamma``,
      ``scale``, ``rho``, ``ar_start``
    - the audit: ``refit``, ``threshold``, ``tolerance``, ``max_k``, ``cv``, ``seed``, ``jobs``

    Bad input raises :class:`EdfAuditError`. If only some of several models are bad, each gives a warning
    and an entry in ``Result.failures``, and the others are audited.
    """
    sources, keywords = _arrange(source, X, y, keywords)
    result = run_audit(sources, check_settings(keywords, AUDIT_KEYWORDS), progress)
    if not result.models:
        raise EdfAuditError("; ".join(map(str, result.failures)))
    for failure in result.failures:
        warnings.warn(str(failure), stacklevel=2)
    return result


def compare(
    sources: Any, X: Any = None, y: Any = None, *, progress: Progress | None = None, **keywords: Any
) -> ComparisonResult:
    """Say whether the choice between models survives a larger k.

    ``sources`` and the keywords are those of :func:`audit`, without ``refit`` and ``jobs``. ``cv=5`` adds
    held-out scores on shared folds, and ``match_edf=N`` compares the models at a total edf of N. Models
    that were fitted to different rows or responses are refused.
    """
    sources, keywords = _arrange(sources, X, y, keywords)
    return run_comparison(sources, check_settings(keywords, COMPARE_KEYWORDS), progress)


def reported(source: Any, *, threshold: float | None = None) -> Result:
    """Audit what a manuscript reports.

    ``source`` is a table of term, k and edf (a path or a DataFrame), or the output of gam.check or k.check
    (a path or the text).
    """
    from edf_audit.sources.reported.load import read_reported

    options = check_settings({"threshold": threshold}, AUDIT_KEYWORDS).auditing
    models = tuple(audit_model(model, options) for model in read_reported(source))
    return Result(models, inputs=input_paths([source]))


def run_comparison(
    sources: Sequence[Any], settings: Settings, progress: Progress | None = None
) -> ComparisonResult:
    from edf_audit.api.comparison_result import ComparisonResult
    from edf_audit.comparing.run import compare_models

    models = read_all(sources, settings.reading, progress)
    with one_blas_thread():
        comparison = compare_models(models, settings.auditing, settings.match_edf, progress)
    return ComparisonResult(comparison, inputs=input_paths([*sources, settings.reading.data]))


def run_audit(sources: Sequence[Any], settings: Settings, progress: Progress | None = None) -> Result:
    models, failures = audit_all(sources, settings.reading, settings.auditing, settings.jobs, progress)
    return Result(models, failures, inputs=input_paths([*sources, settings.reading.data]))


def input_paths(inputs: Sequence[Any]) -> tuple[Path, ...]:
    """The files among the inputs, which a report must never replace."""
    named = (os.path.expanduser(item) for item in inputs if isinstance(item, str | os.PathLike))
    return tuple(Path(name).absolute() for name in named if os.path.isfile(name))


def _arrange(source: Any, X: Any, y: Any, keywords: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The models and the keywords, from any of the ways to call. With ``formula=`` the source is data."""
    keywords = dict(keywords)
    others = [("X", "data", X), ("y", "response", y)]
    if (formula := keywords.pop("formula", None)) is not None:
        others.append(("the first argument", "data", source))
        source = formula
    for other, name, value in others:
        if value is None:
            continue
        if keywords.get(name) is not None:
            raise EdfAuditError(f"{other} and {name}= give the same thing; use only one")
        keywords[name] = value
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise EdfAuditError("the list of models is empty")
    return sources, keywords
