"""Atomic writes, and the pickle-free archive that saved models and agents use."""

import contextlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 1


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_archive(path: PathLike, kind: str, content: dict[str, Any]) -> None:
    """Write nested dicts and lists of arrays and JSON values as one .npz file. Tuples come back as lists."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot save a {type(value).__name__}: only arrays and JSON values are stored")
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"__array__": name}

    index = json.dumps({"kind": kind, "version": FORMAT_VERSION, "content": content}, default=set_aside)
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, index=np.frombuffer(index.encode(), np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def read_archive(path: PathLike, *kinds: str) -> tuple[str, dict[str, Any]]:
    """Return the kind and content of a file from `write_archive`, which must be one of `kinds`."""
    with open(path, "rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            index = json.loads(
                arrays["index"].tobytes(),
                object_hook=lambda node: arrays[node["__array__"]] if "__array__" in node else node,
            )
            kind, version, content = index["kind"], index["version"], index["content"]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is truncated, damaged or not an srfgp file ({error})") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade srfgp to open it")
    if kind not in kinds:
        raise ValueError(f"{path} holds a saved {kind}, not a saved {' or '.join(kinds)}")
    return kind, content
