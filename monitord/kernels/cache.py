"""Compiled kernels on disk, used only while everything that was compiled into them is unchanged.

numba's own cache watches only a kernel's own file, although it bakes in callees, constants and dtypes from
anywhere, and it trusts whatever its files hold.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_VERSIONED = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
"""Packages whose code `_VERSIONS` stands for."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):  # type: ignore[misc]
    """A file for each signature and processor. Its checksum covers its content and the kernel's fingerprint,
    so one that is stale, damaged or half written is compiled and written anew.

    Raises RuntimeError if none of numba's cache folders is writable.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._numba = kernel, CompileResultCacheImpl(kernel.py_func)

    @property
    def cache_path(self) -> str:
        return str(self._numba.locator.get_cache_path())

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # `context.refresh()` would import all that compiling takes, scipy included
        try:
            stored = self._file(signature).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != self._checksum(signature, content):
            return None
        return self._numba.rebuild(context, pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._numba.check_cachable(compiled):
            *payload, environments = self._numba.reduce(compiled)
            content = dumps((*payload, tuple(filter(_is_needed, environments))))
            with suppress(OSError):  # A full disk only costs the next start some time.
                self._numba.locator.ensure_cache_path()
                self._file(signature).write_bytes(self._checksum(signature, content) + content)

    def _file(self, signature: Any) -> Path:
        processor = self._kernel.targetctx.codegen().magic_tuple()
        variant = fingerprint(signature, processor, sys.implementation.cache_tag, numba.config.BOUNDSCHECK)
        name = f"{self._kernel.__module__}.{self._kernel.__qualname__}.{variant.hex()[:16]}.kernel"
        return Path(self.cache_path, name)

    def _checksum(self, signature: Any, content: bytes) -> bytes:
        return hashlib.sha256(fingerprint(self._kernel, signature, _VERSIONS) + content).digest()


def _is_needed(environment: Any) -> bool:
    """Loading one imports its module, which for numba's numpy functions brings in all of scipy.linalg."""
    return bool(environment.consts) or not environment.globals["__name__"].startswith("numba.np.")


def fingerprint(*values: Any) -> bytes:
    """A hash of the values and of all the code and data that they refer to, the same in every process.

    It reads what is loaded, not the source files, which an upgrade may have replaced under a running process.
    """
    return hashlib.sha256(repr(list(_describe(values, set()))).encode()).digest()


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    parts: Any = ()
    if isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, type):
        yield value.__module__, value.__qualname__, getattr(value, "_fields", None)
        parts = list(value) if isinstance(value, EnumMeta) else ()
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and not _is_versioned(value.__module__):
            seen.add(value)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            named = _named(value.__globals__, _names(value.__code__))
            parts = value.__code__, value.__defaults__, closure, named
    elif hasattr(value, "__wrapped__"):  # a kernel or an intrinsic
        parts = value.__wrapped__, getattr(value, "targetoptions", None)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, value.co_argcount
        parts = value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, numba.types.BaseTuple):  # Its name leaves out those of a named tuple's fields.
        parts = getattr(value, "instance_class", None), *value
    elif isinstance(value, tuple | list):
        parts = type(value), *value
    elif isinstance(value, dict):
        parts = value.items()
    elif isinstance(value, set | frozenset):
        parts = sorted(value, key=repr)
    else:
        yield repr(value)
    yield len(parts)
    for part in parts:
        yield from _describe(part, seen)


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, in its inner functions too."""
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return list(dict.fromkeys([*code.co_names, *inner]))


def _named(namespace: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """What the names can mean in the namespace, and in the modules that they lead to, as in `module.LIMIT`."""
    found, namespaces = {}, [namespace]
    for each in namespaces:
        for name in filter(each.__contains__, names):
            value = found[f"{each.get('__name__')}.{name}"] = each[name]
            followed = isinstance(value, ModuleType) and not _is_versioned(value.__name__)
            if followed and not any(vars(value) is known for known in namespaces):
                namespaces.append(vars(value))
    return found


def _is_versioned(module: str) -> bool:
    return module.partition(".")[0] in _VERSIONED
