"""How every numba kernel is compiled: cached on disk, and free of the GIL so that plain threads run it."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _BareCache(FunctionCache):
    """Loads machine code without first setting up the compiler, which takes most of a second and imports SciPy."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return self._load_overload(sig, target_context)


def kernel(*, allocates: bool = True, **options: Any) -> Callable[[Function], Function]:
    """Use as `@kernel()`, with any further `numba.njit` options.

    A kernel that never `allocates` an array needs none of numba's runtime: it loads sooner, and its slices are free.
    """
    cache = FunctionCache if allocates else _BareCache
    usual: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**usual | options)(function)
        try:
            compiled._cache = cache(function)
        except RuntimeError:  # neither the install nor the home folder can be written to
            with suppress(OSError, RuntimeError):
                numba.config.CACHE_DIR = str(_private_folder())  # type: ignore[attr-defined]
                compiled._cache = cache(function)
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
