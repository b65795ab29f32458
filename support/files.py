"""Atomic writes, the mark on our pictures, and the pickle-free archive that saved models and agents use."""

import contextlib
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 1
MARK = "Drawn by srfgp"  # in a picture's or a video's metadata, so that a command knows it may be replaced
MARK_REACH = 1 << 16  # bytes from either end of a file, where formats keep their metadata
_UNREADABLE = zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, TypeError, ValueError


def check_writable(path: PathLike) -> None:
    """Refuse a path where a plain file cannot or must not be put."""
    given = Path(path)
    folder = next(parent for parent in Path(os.path.realpath(path), "_").parents if parent.is_dir())
    if given.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if given.exists() and not given.is_file():
        raise OSError(f"cannot write {path}: it is a pipe, a socket or a device, not a plain file")
    if any(parent.exists() and not parent.is_dir() for parent in given.parents):
        raise NotADirectoryError(f"cannot write {path}: its folder's name belongs to a file")
    if not all(os.access(each, os.W_OK) for each in (given, folder) if each.exists()):
        raise PermissionError(f"cannot write {path}: it or its folder is read-only")


@contextlib.contextmanager
def naming_failures(path: PathLike) -> Iterator[None]:
    """Name `path` in a system error, which would name a scratch file or nothing."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` only if the block succeeds.

    A link is followed, and a replaced file keeps its mode and, where that is allowed, its owner.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    with naming_failures(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(0o600 if target.exists() else 0o666)
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file)
            if target.exists():
                with contextlib.suppress(OSError, AttributeError):  # Windows has no chown
                    os.chown(scratch, -1, target.stat().st_gid)
                    os.chown(scratch, target.stat().st_uid, -1)
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)


def save_figure(figure: "Figure", path: PathLike, **options: Any) -> None:
    """Write a Matplotlib figure atomically, with our mark. `options` go to `savefig`."""
    suffix = Path(path).suffix.lower()
    if suffix in (".jpg", ".jpeg"):
        options["pil_kwargs"] = {"comment": MARK}
    elif suffix in (".png", ".pdf", ".svg"):
        options["metadata"] = {"Creator": MARK}
    with atomic_path(path) as scratch:
        figure.savefig(scratch, **options)


def kind_of(path: PathLike) -> str | None:
    """What we wrote at `path`: an archive's kind, or "picture". None if the file is not ours."""
    with open(path, "rb") as file:
        if zipfile.is_zipfile(file):
            with contextlib.suppress(*_UNREADABLE):
                return json.loads(np.lib.npyio.NpzFile(file)["index"].tobytes())["kind"]
            return None
        file.seek(0)
        head = file.read(MARK_REACH)
        file.seek(max(os.path.getsize(path) - MARK_REACH, 0))
        return "picture" if MARK.encode() in head + file.read() else None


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
        except _UNREADABLE as error:
            raise ValueError(f"{path} is truncated, damaged or not an srfgp file ({error})") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade srfgp to open it")
    if kind not in kinds:
        raise ValueError(f"{path} holds a saved {kind}, not a saved {' or '.join(kinds)}")
    return kind, content
