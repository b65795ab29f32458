"""A disk cache for Numba that cannot serve stale or foreign code.

Numba watches only the caller's own file, and keeps all of a function's variants behind one index that it
writes without a lock. Here each variant has its own files, named by all that its machine code depends on: the
argument types, the processor, and every source file of ours that it imports from.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

from srfgp.support import IMPORTED_AT

_IMPORT = re.compile(r"^from (srfgp[\w.]*) import (\([^)]*|[^#\n]*)", re.MULTILINE)


class VariantCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function = function

    def _index_key(self, *_: Any) -> int:
        return 0  # the file's name is the key

    def _select(self, signature: Any, codegen: Any) -> bool:
        """Turn to this variant's files, and say whether it may be cached."""
        owners: list[Any] = [self._function, *_classes(signature)]
        if not all(owner.__module__.startswith("srfgp.") for owner in owners):
            return False  # users' code can change unseen
        modules = sorted(set().union(*(_imported(owner.__module__) for owner in owners)))
        sources = [_source(module) for module in modules]
        if None in sources:
            return False
        names = [f"{owner.__module__}.{owner.__qualname__}" for owner in owners]
        digest = hashlib.sha256(repr((names, str(signature), codegen.magic_tuple(), sources)).encode())
        name = f"{self._function.__name__}-{sys.implementation.cache_tag}-{digest.hexdigest()[:24]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, 0)
        return True

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not self._select(signature, context.codegen()):
            return None
        try:
            return super().load_overload(signature, context)
        except (EOFError, OSError, pickle.UnpicklingError):  # cut short, as by a crash or a full disk
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._select(signature, result.codegen):
            with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
                super().save_overload(signature, result)


def _classes(kinds: Any) -> Iterator[type]:
    """The named tuples anywhere within these Numba types."""
    for kind in kinds:
        if hasattr(kind, "instance_class"):
            yield kind.instance_class
        yield from _classes(getattr(kind, "types", ()))


@functools.cache
def _source(module: str) -> str | None:
    """A module's text, or None if it has been edited since this process may have read it."""
    path = Path(sys.modules[module].__file__ or "")
    try:
        text, status = path.read_text("utf-8"), path.stat()
    except OSError:
        return None
    edited = any(IMPORTED_AT < stamp <= time.time() for stamp in (status.st_mtime, status.st_ctime))
    return None if edited else text


@functools.cache
def _imported(root: str) -> frozenset[str]:
    """`root`, and the modules of ours that it imports, however indirectly."""
    seen, waiting = set(), [root]
    while waiting:
        module = waiting.pop()
        if module in sys.modules and module not in seen:
            seen.add(module)
            for home, names in _IMPORT.findall(_source(module) or ""):
                inner = [f"{home}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names)]
                waiting += inner if all(name in sys.modules for name in inner) else [home, *inner]
    return frozenset(seen)
