"""Work in a copy of the process, while this one loads libraries: on threads, the two would only take turns."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def can_fork() -> bool:
    """Other systems' libraries, and locks that other threads hold, do not survive it. And we must learn how it ends."""
    hears_of_end = signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
    return sys.platform == "linux" and threading.active_count() == 1 and hears_of_end


@contextmanager
def forked(work: Callable[[], object], meanwhile: Callable[[], object]) -> Iterator[None]:
    """Enters the block once a child has done the `work`, which must leave its results in files.

    The child then unwinds its copy of the stack, as any ending command does, and the block's end waits for that.
    So the child reports its own failure, and this process ends with the same status.
    """
    (is_done, say_done), (is_orphan, keep_alive) = os.pipe(), os.pipe()
    print(end="", flush=True)  # or both would print what is waiting
    if not (child := os.fork()):
        os.close(keep_alive)
        threading.Thread(target=lambda: os.read(is_orphan, 1) or os._exit(1), daemon=True).start()
        # Ctrl-C reaches both processes, and a second interrupt would cut short the cleaning up.
        signal.signal(signal.SIGUSR1, signal.signal(signal.SIGINT, signal.SIG_IGN))
        work()
        os.write(say_done, b"1")
        sys.exit(0)
    os.close(say_done)
    try:
        try:
            meanwhile()
            has_worked = os.read(is_done, 1)
        except BaseException:
            os.kill(child, signal.SIGUSR1)
            raise
        if has_worked:
            yield
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        for end in (is_done, is_orphan, keep_alive):
            os.close(end)
    if status < 0:
        signal.raise_signal(-status)
    if status:
        sys.exit(status)
