"""A compiled call's whole state as one block of bytes, which the C library runs on and a car writes out.

It opens with MAGIC, the length of a JSON label, and that label. `pack`'s table and arrays follow.
"""

import hashlib
import itertools
import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srfgp.support.binding import Bound, leaves, memory_of, pack
from srfgp.support.files import PathLike
from srfgp.support.simd import CACHE_LINE, WIDE

MAGIC = b"srfgp driver state\n\0"
_OPENING = struct.Struct(f"<{len(MAGIC)}sI")
GRID = 2.0**-20  # m, rad or 1/m. A library stores a table of such steps in half the bytes.


def on_grid(table: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.rint(table / GRID) * GRID + 0.0)  # which leaves no negative zeros


class Image(NamedTuple):
    data: bytes
    table: int  # where the call's table starts,
    fixed: int  # and where it ends: no step changes the bytes before this
    arrays: list[tuple[np.ndarray, int]]  # the live memory of each, and where its copy starts

    def offset(self, view: np.ndarray) -> int:
        """Of the copy of any part of the call's arrays."""
        for memory, start in self.arrays:
            if 0 <= (within := view.ctypes.data - memory.ctypes.data) < len(memory):
                return start + within
        raise LookupError("the call does not hold this array")


def make_image(call: Bound, label: dict[str, Any], shown: np.ndarray) -> Image:
    """`shown` is one of the call's arrays, which `open_image` gives back before there is any call to fill."""
    if not call.compiled:
        raise ValueError("some of its parts are plain Python, so its step is not one compiled function")
    block = pack(call)[0]
    arrays = [(memory_of(leaf), at) for leaf, at, _ in _places(call.parts, block)]
    spans = sorted({(memory.ctypes.data, len(memory)) for memory, _ in arrays if len(memory)})
    if any(start + size > following for (start, size), (following, _) in itertools.pairwise(spans)):
        raise ValueError("two of its arrays overlap in part, and their copies would drift apart")
    place = Image(b"", 0, 0, arrays).offset(shown), shown.shape
    about = {"layout": _layout(call.parts), "lanes": WIDE, "size": len(block), "shown": place}
    about["digest"] = hashlib.sha256(shown.data).hexdigest()  # so that the label tells one track from another
    text = json.dumps(label | about, default=float).encode()
    text += b" " * (-(_OPENING.size + len(text)) % CACHE_LINE)
    head = _OPENING.pack(MAGIC, len(text)) + text
    moved = [(memory, len(head) + at) for memory, at in arrays]
    return Image(head + block.tobytes(), len(head), min(at for _, at in moved), moved)


def is_image(path: PathLike) -> bool:
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def open_image(path: PathLike) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """The label, the array that was shown, and the block for `fill_from`."""
    data = Path(path).read_bytes()
    try:
        end = _OPENING.size + _OPENING.unpack_from(data)[1]
        label, block = json.loads(data[_OPENING.size : end]), np.frombuffer(data, np.uint8, offset=end)
        if len(block) != label["size"]:
            raise ValueError(f"{len(data):,} bytes, where {end + label['size']:,} were exported")
        at, shape = label["shown"]
        return label, np.frombuffer(block, np.float64, math.prod(shape), at).reshape(shape).copy(), block
    except (struct.error, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is truncated or damaged ({error})") from error


def fill_from(call: Bound, label: dict[str, Any], block: np.ndarray) -> None:
    """Overwrite the arrays of a call that was built as the exported one was."""
    other = "another version of srfgp exported it; open it with that one, and save it as an .npz file"
    if label["layout"] != _layout(call.parts):
        raise ValueError(other)
    for leaf, at, shape in _places(call.parts, block):
        if shape == leaf.shape:
            leaf.reshape(-1).view(np.uint8)[:] = block[at : at + leaf.nbytes]
        elif label["lanes"] == WIDE:  # scratch arrays are as wide as the exporting processor's vectors
            raise ValueError(other)


def _places(parts: Any, block: np.ndarray) -> Iterator[tuple[np.ndarray, int, tuple[int, ...]]]:
    """Each array, or a record as one, with the offset and the shape that the table in `block` gives it."""
    words = map(int, block.view(np.int64))
    for leaf in leaves(parts):
        word = next(words)
        if isinstance(leaf, np.ndarray | np.void):
            yield np.asarray(leaf), word, tuple(next(words) for _ in leaf.shape)


def _layout(parts: Any) -> str:
    """A digest of the names and types of everything in `parts`."""

    def describe(part: Any) -> Any:
        if isinstance(part, tuple):
            return getattr(part, "_fields", ()), [describe(inner) for inner in part]
        return (part.dtype.descr, part.ndim) if isinstance(part, np.ndarray | np.void) else part is None

    return hashlib.sha256(repr(describe(parts)).encode()).hexdigest()[:16]
