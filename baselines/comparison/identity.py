"""Describes settings as JSON that is equal in every process, and differs when a setting does."""

import functools
import hashlib
import inspect
import os
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

DEEPEST = 8  # levels of nesting that are told apart
_PLAIN = (bool, int, float, str, tuple, dict, np.ndarray, np.generic)


def describe(value: Any, depth: int = 0) -> Any:
    """Files and arrays stand for their content, functions for their code and what they close over."""
    inner = functools.partial(describe, depth=depth + 1)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | os.PathLike):
        if os.path.isfile(value):
            return f"{Path(value).name} #{digest(Path(value).read_bytes())}"
        return str(value)
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if isinstance(value, np.ndarray):
        return f"array #{digest(value.tobytes())}"
    if isinstance(value, set | frozenset):
        return sorted(str(inner(item)) for item in value)
    if depth < DEEPEST:
        if isinstance(value, Mapping):
            return {str(key): inner(value[key]) for key in sorted(value, key=str)}
        if isinstance(value, list | tuple):
            return [inner(item) for item in value]
        if parts := _parts(value):
            return f"{_name(value)} #{digest(repr(inner(parts)).encode())}"
    return _name(value)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _name(value: Any) -> str:
    return getattr(value, "__qualname__", type(value).__qualname__)


def _parts(value: Any) -> Any:
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.CodeType):
        return [value.co_code.hex(), value.co_consts, value.co_names]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        outside = inspect.getclosurevars(value)
        constants = {
            name: item
            for name, item in outside.globals.items()
            if isinstance(item, _PLAIN) or getattr(item, "__module__", None) == value.__module__
        }
        return [value.__code__, value.__defaults__, value.__kwdefaults__, outside.nonlocals, constants]
    if inspect.isclass(value):
        return {name: item.__code__ for name, item in vars(value).items() if inspect.isfunction(item)}
    if inspect.ismodule(value):
        return None
    return {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
