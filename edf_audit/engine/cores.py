"""Passes over a long table, shared among the cores.

Each pass is whole and the results keep their order, so unlike threads within BLAS these change no sum.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LONG = 100_000  # rows from which a pass takes longer than starting a thread
_MOST = 4  # more would wait for memory
_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def passes(function: Callable[[Item], Result], items: Sequence[Item], rows: int) -> Iterator[Result]:
    threads = min(len(items), allowed_threads()) if rows >= _LONG else 1
    if threads < 2:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()  # which holds NumPy's errstate
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda item: context.copy().run(function, item), items)


def allowed_threads() -> int:
    """A worker process has one, as its siblings have the other cores. On a busy machine more only wait."""
    from multiprocessing import current_process

    if current_process().name != "MainProcess":
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(AttributeError, OSError):  # not every system reports its load
        if os.getloadavg()[0] >= cores:
            return 1
    given = [int(value) for name in _LIMITS if (value := os.environ.get(name, "")).isdecimal()]
    return max(min(_MOST, cores, *given), 1)
