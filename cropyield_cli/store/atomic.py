"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def flush(path: Path) -> None:
    """Sends a file to the disk, so that a crash of the system does not leave its name without its contents."""
    with suppress(FileNotFoundError), path.open("rb") as file:  # it may since have been set aside
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, *, flushed: bool = True) -> Iterator[Path]:
    """Yields a hidden path beside `path`, which takes its name only if the block ends well.

    A file whose reader tells when it is damaged, and does without it, need not wait to be `flushed`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:48]}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        if flushed:
            flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
