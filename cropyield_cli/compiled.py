"""How every numba kernel is compiled: cached on disk, and free of the GIL so that plain threads run it."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Use as `@kernel()`, with any further `numba.njit` options."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            compiled.enable_caching()
        except RuntimeError:  # neither the install nor the home folder can be written to
            with suppress(OSError, RuntimeError):
                numba.config.CACHE_DIR = str(_private_folder())  # type: ignore[attr-defined]
                compiled.enable_caching()
        return cast(Function, compiled)

    return decorate


def _private_folder() -> Path:
    """The cache holds code that we run, so nobody else may be able to write to it."""
    folder = Path(tempfile.gettempdir()) / f"cropyield-kernels-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder
