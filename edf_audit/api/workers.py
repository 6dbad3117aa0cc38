"""Runs tasks in other processes, so that a process that is killed loses only its own task."""

from __future__ import annotations

import signal
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def in_workers(
    task: Callable[[Item], Outcome], items: Iterable[Item], jobs: int, lost: Callable[[Item], Outcome]
) -> Generator[tuple[int, Outcome]]:
    """Each item's position and outcome, as they finish. ``lost`` gives the outcome where a worker died.

    A pool fails all its tasks when one of its processes dies, so each worker is a pool of its own.
    """
    running: dict[Future[Outcome], tuple[int, Item, Any]] = {}
    idle: list[Any] = []

    def collect() -> Iterator[tuple[int, Outcome]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            position, item, worker = running.pop(future)
            if isinstance(future.exception(), BrokenProcessPool):
                yield position, lost(item)
            else:
                idle.append(worker)
                yield position, future.result()

    def submit(item: Item) -> tuple[Future[Outcome], Any]:
        while idle:
            with suppress(BrokenProcessPool):  # it died between tasks
                worker = idle.pop()
                return worker.submit(task, item), worker
        worker = ProcessPoolExecutor(1, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
        cleanup.callback(worker.shutdown, kill_workers=True)
        with _ctrl_c_held_back():
            return worker.submit(task, item), worker

    with ExitStack() as cleanup:
        for position, item in enumerate(items):
            if len(running) == min(jobs, cpu_count()):
                yield from collect()
            future, worker = submit(item)
            running[future] = position, item, worker
        while running:
            yield from collect()


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A process that starts now inherits this, and so prints no traceback before its initializer has run."""
    with ExitStack() as restore:
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it later would lift the block
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
