"""The `cropyield` program: sets up the process, runs a command, and turns its failure into a message and a status."""

import atexit
import ctypes
import errno
import gc
import os
import signal
import sys
from typing import NoReturn

INTERRUPTED = 130
FAULTS_OF_THE_MACHINE = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENOMEM),
    *(errno.EACCES, errno.EPERM, errno.EROFS),
    *(errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EXDEV),
}
"""Any other `OSError`, such as a file of ours that is not where we look for it, is our own bug."""
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from <malloc.h>


def main() -> NoReturn:
    interrupts = []

    def interrupt(*_: object) -> None:
        interrupts.append(True)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    atexit.register(_leave)  # before any library's, so that it runs after them
    try:
        _run_command()
    except BaseException:
        atexit.unregister(_leave)
        if not interrupts:  # a library that is interrupted while it loads may raise anything
            raise
        sys.exit(INTERRUPTED)
    sys.exit(0)


def _run_command() -> None:
    # Imports and figures make millions of lasting objects, which the usual threshold would rescan again and again.
    gc.set_threshold(1_000_000)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # looking for them reads every installed package's metadata

    from cropyield_cli.commands import app
    from cropyield_cli.errors import UserError
    from cropyield_cli.threads import start_no_library_threads, usable_cores

    start_no_library_threads()
    _keep_freed_memory(usable_cores())
    try:
        app(prog_name="cropyield")
    except SystemExit as end:
        if end.code:
            raise
    except UserError as error:
        _refuse(str(error), error.status)
    except OSError as error:
        if error.errno not in FAULTS_OF_THE_MACHINE:
            raise
        _refuse(f"{error}. Check the path, its permissions and the free space, then run again.", UserError.status)


# Python keeps frames in blocks of 16 kB, and maps and unmaps one for each call that crosses a block's end: thousands of
# times while libraries load. A frame this large gets a block with room for all the calls below it.
_run_command.__code__ = _run_command.__code__.replace(co_stacksize=2**16)


def _keep_freed_memory(cores: int) -> None:
    """Arrays of a few megabytes come and go by the thousand, and glibc would have the system clear each one anew."""
    # A virtual machine often has to fetch each huge page from its host, which takes five times as long as small ones.
    for asks_for_huge_pages in ("NUMPY_MADVISE_HUGEPAGE", "MIMALLOC_ALLOW_THP"):  # Arrow allocates with mimalloc
        os.environ.setdefault(asks_for_huge_pages, "0")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)
        mallopt(M_ARENA_MAX, max(cores // 2, 1))  # each arena keeps what was freed in it, but has one lock


def _leave() -> None:
    """Ends a run that went well, without taking every library apart object by object."""
    for stream in filter(None, [sys.stdout, sys.stderr]):
        stream.flush()
    os._exit(0)


def _refuse(message: str, status: int) -> None:
    if os.environ.get("CROPYIELD_TRACEBACK"):
        sys.excepthook(*sys.exc_info())
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
