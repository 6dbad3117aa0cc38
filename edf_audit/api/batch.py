"""Reads and audits any number of models, so that one bad file does not cost the others their results."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from edf_audit import sources
from edf_audit.api.spelling import with_respelt_notes
from edf_audit.auditing.run import audit_model
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress, ReadOptions
from edf_audit.model.results import Failure, ModelAudit
from edf_audit.sources.applicable import check_options


@dataclass(frozen=True)
class WithData:
    """A file of one model, with the name that its user knows it by and a table of its own."""

    file: str
    name: str
    data: str | None = None


def audit_all(
    sources: Sequence[Any],
    reading: ReadOptions,
    options: AuditOptions,
    jobs: int = 1,
    progress: Progress | None = None,
) -> tuple[tuple[ModelAudit, ...], tuple[Failure, ...]]:
    """The audits and the failures, each in the order given. A lone source or model raises instead."""
    loaded: Iterable[LoadedModel | Failure]
    if len(sources) == 1:
        loaded = _read(sources[0], reading, progress)
        if len(loaded) == 1:
            return (_audit(loaded[0], options, progress),), ()
    else:
        loaded = _read_each(sources, reading, progress)
    if jobs == 1:
        outcomes = [_attempt(item, options, progress) for item in loaded]
    else:
        outcomes = _attempt_in_workers(loaded, options, jobs, progress)
    return (
        tuple(outcome for outcome in outcomes if isinstance(outcome, ModelAudit)),
        tuple(outcome for outcome in outcomes if isinstance(outcome, Failure)),
    )


def read_all(sources: Sequence[Any], reading: ReadOptions, progress: Progress | None) -> list[LoadedModel]:
    """Every model, or the first error."""
    models = [model for source in sources for model in _read(source, replace(reading, shared=True), progress)]
    check_options(reading, {model.source for model in models})
    return models


def one_blas_thread() -> AbstractContextManager[Any]:
    """Fits factorise many small matrices, and waking other threads costs more than they save.

    One thread also keeps parallel workers off each other's cores.
    """
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has its own BLAS, which can be limited only once it is loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def explain(error: Exception) -> str:
    """One line for the user about anything that stopped an audit."""
    if isinstance(error, EdfAuditError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; try a smaller --max-k, or fewer --jobs"
    if isinstance(error, OSError):  # such as a full disk
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    return (
        f"unexpected {type(error).__name__}: {error}. This is a fault in edf-audit; "
        "set EDF_AUDIT_TRACEBACK=1 to see where"
    )


def wants_traceback(error: Exception) -> bool:
    return not isinstance(error, EdfAuditError) and bool(os.environ.get("EDF_AUDIT_TRACEBACK"))


def _name(source: Any) -> str:
    if isinstance(source, WithData):
        return source.name
    return str(source) if isinstance(source, str | os.PathLike) else type(source).__name__


def _failure(name: str, error: Exception) -> Failure:
    if wants_traceback(error):
        raise error
    return Failure(name, explain(error))


def _read(source: Any, reading: ReadOptions, progress: Progress | None) -> list[LoadedModel]:
    if progress:
        progress(f"reading {_name(source)}")
    if isinstance(source, WithData):
        models = sources.read(Path(source.file), replace(reading, data=source.data))
        return [replace(model, name=source.name) for model in models]
    return sources.read(source, reading)


def _read_each(
    sources: Sequence[Any], reading: ReadOptions, progress: Progress | None
) -> Iterator[LoadedModel | Failure]:
    """Lazily, so that only the files being worked on are in memory."""
    kinds: set[str] = set()
    all_read = True
    for source in sources:
        try:
            for model in _read(source, replace(reading, shared=True), progress):
                kinds.add(model.source)
                yield model
        except Exception as error:
            all_read = False
            yield _failure(_name(source), error)
    try:
        if all_read:
            check_options(reading, kinds)
    except EdfAuditError as error:
        yield Failure("options", str(error))


def _audit(model: LoadedModel, options: AuditOptions, progress: Progress | None) -> ModelAudit:
    model = with_respelt_notes(model, options.spelling)
    if model.frame is None:
        return audit_model(model, options, progress)
    from edf_audit.repairing.run import repair

    with one_blas_thread():
        return audit_model(model, options, progress, repair)


def _attempt(
    item: LoadedModel | Failure, options: AuditOptions, progress: Progress | None = None
) -> ModelAudit | Failure:
    if isinstance(item, Failure):
        return item
    try:
        return _audit(item, options, progress)
    except Exception as error:
        return _failure(item.name, error)


def _attempt_in_workers(
    loaded: Iterable[LoadedModel | Failure], options: AuditOptions, jobs: int, progress: Progress | None
) -> list[ModelAudit | Failure]:
    from edf_audit.api.workers import in_workers

    def lost(item: LoadedModel | Failure) -> Failure:
        return Failure(item.name, "its process was killed, perhaps for lack of memory; try fewer --jobs")

    outcomes = {}
    with closing(in_workers(partial(_attempt, options=options), loaded, jobs, lost)) as finished:
        for position, outcome in finished:
            if progress:
                progress(f"finished {outcome.name}")
            outcomes[position] = outcome
    return [outcomes[position] for position in sorted(outcomes)]
