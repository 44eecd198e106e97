"""numba's disk cache, made safe against upgrades and damage.

numba keys a kernel by its own file alone, though it compiles in the constants and functions that
the kernel takes from other files. It also trusts whatever bytes it finds in the cache.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            self._cache_path, self._impl.filename_base, lambda: _fingerprint(function, options)
        )


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """An entry that is stale or damaged counts as absent, so numba compiles and replaces it."""

    def __init__(self, folder: str, name: str, fingerprint: Callable[[], bytes]) -> None:
        super().__init__(folder, name, source_stamp=None)
        self._fingerprint = fingerprint

    def load(self, key: object) -> Any:
        # Not sooner: what a kernel calls may be defined below it.
        self._source_stamp = self._fingerprint()
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            stored_key, digest, code = super().load(key)
            # numba writes the index first, so after a kill it can point to another entry's file.
            if stored_key == key and digest == self._digest(code):
                return pickle.loads(code)
        return None

    def save(self, key: object, data: object) -> None:
        code = dumps(data)
        with suppress(OSError):  # A full disk only costs the next run a compilation.
            super().save(key, (key, self._digest(code), code))

    def _load_index(self) -> Any:
        try:
            return dict(super()._load_index())
        except Exception:
            return {}

    def _digest(self, code: bytes) -> bytes:
        return hashlib.sha256(self._source_stamp + code).digest()


def _fingerprint(function: Callable[..., Any], options: dict[str, Any]) -> bytes:
    """A digest of all that goes into a kernel: its code, and each function and constant it reaches.

    It is taken from the running code, since the files may have been upgraded under this process.
    """
    package = function.__module__.partition(".")[0]
    seen: set[int] = set()

    def ours(module: str) -> bool:
        return module.partition(".")[0] == package

    def parts(value: Any, names: tuple[str, ...] = ()) -> Iterator[object]:
        if hasattr(value, "py_func"):
            yield from parts(value.targetoptions)
            value = value.py_func
        if isinstance(value, FunctionType) and ours(value.__module__):
            yield value.__qualname__
            if id(value) not in seen:
                seen.add(id(value))
                used = tuple(_names(value.__code__))
                yield from parts((value.__code__, value.__defaults__))
                yield from parts([cell.cell_contents for cell in value.__closure__ or ()], used)
                yield from parts(_named(value.__globals__, used), used)
        elif isinstance(value, ModuleType) and ours(value.__name__):
            members = _named(vars(value), names)
            yield from parts({name: of for name, of in members.items() if not inspect.ismodule(of)})
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames
            yield from parts(value.co_consts)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, value.tobytes()
        elif isinstance(value, dict):
            yield from parts(sorted(value.items()), names)
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif isinstance(value, tuple | list):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from parts(item, names)
        elif isinstance(value, ModuleType) or callable(value):
            yield getattr(value, "__name__", None), getattr(value, "_fields", None)
        else:
            yield value

    return hashlib.sha256(repr([np.__version__, *parts((function, options))]).encode()).digest()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _named(namespace: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}
