"""Tasks on a Dask cluster whose workers share our file system."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from cropyield_cli import __version__
from cropyield_cli.errors import UserError
from cropyield_cli.progress import log

KEPT = "The finished years are kept, so run again once that is mended."


def on_cluster(address: str, work: Callable[..., int], tasks: Sequence[tuple[Any, ...]]) -> Iterator[int]:
    """Each task's result, as it ends. Dask itself moves the tasks of a worker that dies to the others."""
    try:
        import distributed
    except ImportError:
        raise UserError("--scheduler needs Dask: install the `cluster` extra, here and on the workers.") from None

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). Check the address, which "
            "`dask scheduler` prints as it starts, or leave the option out to work on this machine."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet; waiting for one", address)
        futures = [client.submit(_checked(work), __version__, *task, pure=False) for task in tasks]
        try:
            # A failure waits until the other tasks have ended, so that the time on the cluster is not lost.
            yield from (it.result() for it in distributed.as_completed(futures, client.loop) if it.status == "finished")
            client.gather(futures)
        except distributed.KilledWorker as error:
            raise UserError(f"Several workers died on one task; give each thread 1 GB of memory. {KEPT}") from error
        except CancelledError as error:
            raise UserError(f"--scheduler {address}: the scheduler went away. {KEPT}") from error


def _checked(work: Callable[..., int]) -> Callable[..., int]:
    def exposure(version: str, *task: Any) -> int:
        import cropyield_cli

        if cropyield_cli.__version__ != version:
            raise UserError(f"A worker has cropyield {cropyield_cli.__version__}; install {version} there. {KEPT}")
        return work(*task)

    return exposure
