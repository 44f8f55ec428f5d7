"""How every numba kernel is compiled: cached on disk, and free of the GIL so that plain threads run it.

numba's own cache watches only the file that defines a kernel, so it would outlive a change to a formula in another.
This one names each entry by a hash of the code and constants that the kernel can reach, wherever they are defined.
"""

import hashlib
import inspect
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher

Function = TypeVar("Function", bound=Callable[..., Any])
LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
"""Packages whose code is told apart by version alone."""


def kernel(*, allocates: bool = True, **options: Any) -> Callable[[Function], Function]:
    """The decorator of compiled functions: `@kernel()`, with any further `numba.njit` options.

    A kernel that never `allocates` an array needs none of numba's runtime: it loads sooner, and its slices are free.
    """
    usual: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**usual | options)(function)
        compiled._cache = _KernelCache(compiled, allocates)
        return cast(Function, compiled)

    return decorate


class _KernelCache(NullCache):
    """A kernel's machine code: a file for each signature, behind a checksum so that a damaged one is compiled again."""

    def __init__(self, compiled: Any, allocates: bool) -> None:
        self._compiled, self._allocates = compiled, allocates

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            content = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        if self._allocates:  # setting up the compiler takes most of a second, and imports SciPy
            target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # addresses hold only in this process
            payload = serialize.dumps(cres._reduce())
            with suppress(OSError):
                self._path(sig, cres.codegen).write_bytes(hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._compiled.py_func
        compiler = [
            sys.version,
            numba.__version__,
            np.__version__,
            codegen.magic_tuple(),
            os.getenv("NUMBA_BOUNDSCHECK"),
        ]
        key = hashlib.sha256("\n".join(_contents([compiler, signature, self._compiled], set())).encode())
        source = Path(inspect.getfile(function))
        return _cache_folder(source.parent) / f"{source.stem}.{function.__name__}-{key.hexdigest()[:32]}.nbc"


def _contents(value: Any, seen: set[FunctionType]) -> Iterator[str]:
    """Text that changes whenever the machine code made from a value would."""
    match value:
        case Dispatcher():
            yield from _contents([value.targetoptions, value.locals], seen)
            yield from _function_contents(value.py_func, seen)
        case CodeType():
            yield repr((value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable))
            yield from _contents(value.co_consts, seen)
        case types.BaseTuple():  # its name leaves out the order of a named tuple's fields
            yield from _contents([str(value), getattr(value, "fields", ()), cast(Any, value).types], seen)
        case types.Type():
            yield str(value)
        case np.ndarray():
            yield repr((value.dtype, value.shape, value.tobytes()))
        case dict():
            yield from _contents(list(value.items()), seen)
        case set() | frozenset():
            yield repr(sorted(map(repr, value)))
        case list() | tuple():
            yield repr((type(value).__name__, getattr(value, "_fields", len(value))))
            for item in value:
                yield from _contents(item, seen)
        case ModuleType():
            yield value.__name__
        case _ if callable(value):  # a class, an intrinsic or an overload, whose workings may be anywhere in its file
            module = getattr(value, "__module__", None) or "builtins"
            yield f"{module}.{getattr(value, '__name__', '')}"
            if _is_ours(module):
                yield Path(inspect.getfile(sys.modules[module])).read_text(encoding="utf-8")
                if isinstance(function := inspect.unwrap(value), FunctionType):
                    yield from _function_contents(function, seen)
        case _:
            yield repr(value)


def _function_contents(function: FunctionType, seen: set[FunctionType]) -> Iterator[str]:
    """A function's code, and each global and enclosed value that the code names."""
    yield f"{function.__module__}.{function.__qualname__}"
    if function in seen:
        return
    seen.add(function)
    code, names = function.__code__, sorted(_names(function.__code__))
    undocumented = tuple(None if constant is function.__doc__ else constant for constant in code.co_consts)
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in named:  # which grows, to follow `package.module.CONSTANT`
        if isinstance(module, ModuleType) and _is_ours(module.__name__):
            members = [vars(module)[name] for name in names if name in vars(module)]
            named += [member for member in members if not any(member is known for known in named)]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _contents([code.replace(co_consts=undocumented), function.__defaults__, named, enclosed], seen)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] not in LIBRARIES


@cache
def _cache_folder(package: Path) -> Path:
    """The first that can be written to: the chosen folder, the install, the user's cache, or a temporary one."""
    chosen = [Path(folder, "cropyield")] if (folder := os.getenv("NUMBA_CACHE_DIR")) else []
    users = Path(os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cropyield")  # noqa: PTH111
    for candidate in (*chosen, package / "__pycache__", users):
        with suppress(OSError):
            candidate.mkdir(parents=True, exist_ok=True)
            if os.access(candidate, os.W_OK):
                return candidate
    return _private_folder()


def _private_folder() -> Path:
    """The cache holds code that we run, so nobody else may be able to write to it."""
    folder = Path(tempfile.gettempdir()) / f"cropyield-kernels-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    (folder / "cropyield").mkdir(exist_ok=True)
    return folder / "cropyield"
