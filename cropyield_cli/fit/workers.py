"""Where a model's fits run: in turn, on threads, or in copies of the process. The choice changes no number."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from itertools import chain
from typing import Any, Self

from cropyield_cli import progress
from cropyield_cli.errors import UserError
from cropyield_cli.store.job import Job

WORTH_FORKING = 0.3
"""Seconds, for all of a model's folds."""
WORTH_THREADS = 0.25
"""Seconds, for one fit. A shorter one is mostly Python, for which threads only queue."""
_work_of_copy: list[Callable[[Any], Any]] = []


class Workers:
    def __init__(self, job: Job) -> None:
        self._count, self._may_fork = job.workers, job.may_fork and sys.platform == "linux"
        self._one_fold = bool(job.study.validation.holdout or job.study.validation.hottest)
        self._pool: Executor = ThreadPoolExecutor(job.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenExecutor):
            raise UserError("A worker of fit was killed, most likely for want of memory. Lower --workers.") from error

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], description: str) -> Iterator[Any]:
        """Among many, the first is done here: it shows how long they take, and loads what they share."""
        if self._count == 1:
            return map(work, items)
        if self._one_fold:
            return self._pool.map(work, items)
        started = time.perf_counter()
        with progress.bar(description, None):
            first, rest = work(items[0]), items[1:]
        seconds = time.perf_counter() - started
        if self._may_fork and seconds * len(rest) > WORTH_FORKING:
            self._pool.shutdown()  # once the last model's folds are done
            self._pool = _copies(min(self._count, len(rest)), work)
            return chain([first], self._pool.map(_work_in_copy, rest))
        on_threads = seconds > WORTH_THREADS and not self._may_fork
        return chain([first], (self._pool.map if on_threads else map)(work, rest))


def _copies(count: int, work: Callable[[Any], Any]) -> Executor:
    """Forked, so that they have the `work` and all its data without any being sent."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    def begin() -> None:
        _work_of_copy.append(work)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too, and stops us
        threading.Thread(target=end_with_parent, daemon=True).start()

    def end_with_parent() -> None:
        """Or we would hold the output folder's lock for ever."""
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"), begin)


def _work_in_copy(item: Any) -> Any:
    return _work_of_copy[-1](item)
