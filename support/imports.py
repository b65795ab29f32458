"""Imports that wait until they are needed: optional extras, and the public names of a subpackage."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say in one line which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is not installed; in the srfgp checkout, run: pip install ".[{extra}]"'
        ) from None


def lazy_names(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """Return a module `__getattr__` that imports each name in `homes` from its submodule on first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return find
