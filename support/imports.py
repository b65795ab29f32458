"""Imports of optional extras, which wait until they are needed."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say in one line which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is not installed; in the srfgp checkout, run: pip install ".[{extra}]"'
        ) from None
