"""Independent pieces of work on threads, with results in order so that the worker count changes no number."""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from importlib import import_module
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
NETCDF_LOCK = threading.RLock()
"""The NetCDF library may be used by one thread at a time."""
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_has_no_library_threads = threading.Event()


class cached_property(functools.cached_property[Result]):
    """Without the lock of Python 3.11, which all instances share, so that threads would take turns."""

    def __init__(self, func: Callable[[Any], Result]) -> None:
        super().__init__(func)
        self.lock = nullcontext()


def in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Like `map`, but it runs only a little ahead of its reader, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterator[Item], workers: int) -> Iterator[Item]:
    """The same items. Given a second worker, the next ones are made while this one is used."""
    if workers == 1:
        yield from items
        return
    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(list, islice(items, 1)) for _ in range(2))
        while made := pending.popleft().result():
            pending.append(pool.submit(list, islice(items, 1)))
            yield made[0]
    finally:
        pool.shutdown(cancel_futures=True)


def usable_cores() -> int:
    """The cores that this process may use: a batch system may grant fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_no_library_threads() -> None:
    """For a process of our own, before it loads NumPy: BLAS then has no threads to start or to hold."""
    os.environ |= dict.fromkeys(THREAD_VARIABLES, "1")
    if "numpy" not in sys.modules:
        _has_no_library_threads.set()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Holds BLAS to one thread: more would fight our own threads, and make sums depend on the number of cores."""
    if _has_no_library_threads.is_set():
        yield
        return
    from threadpoolctl import threadpool_limits

    if any(os.environ.get(name) != "1" for name in THREAD_VARIABLES):
        import_module("scipy.linalg")  # only libraries that are loaded can be limited, and SciPy has its own BLAS
    with threadpool_limits(1):
        yield
