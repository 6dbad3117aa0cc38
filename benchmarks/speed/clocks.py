"""CPU time and memory of a call or a command."""

from __future__ import annotations

import multiprocessing
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from edf_audit.bases.r_random import sample

T = TypeVar("T")

MOST_RUNS = 5
PATIENCE = 1.5  # seconds, after which a measurement is not repeated


def best_time(
    work: Callable[[], T], clock: Callable[[], float] = time.process_time, patience: float = PATIENCE
) -> tuple[float, T]:
    """The least time over a few runs, and the result. R's side follows the same rule."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < patience:
        sample.cache_clear()  # which one audit would keep for the next
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def children_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def output_of(command: Sequence[object], allowed: Sequence[int] = (0,)) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode not in allowed or not done.stdout:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def edf_audit_command(*arguments: object) -> str:
    """Statuses 1 and 3 are verdicts."""
    return output_of([sys.executable, "-m", "edf_audit", *arguments], allowed=(0, 1, 3))


def in_new_process(function: Callable[..., T], *arguments: Any) -> tuple[T, int]:
    """The result, and the peak resident bytes of a whole process that did nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result(), pool.submit(_resident_peak).result()


def _resident_peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
