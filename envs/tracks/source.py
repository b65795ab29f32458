"""What a reader finds in a track's file: the road, and the file's own content to draw under it."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srfgp.envs.tracks.laps import RowName
from srfgp.envs.tracks.road import Road


class Points(NamedTuple):
    xy: np.ndarray  # (n, 2), m
    row: RowName


class Grid(NamedTuple):
    """An occupancy map. Row 0 is its bottom."""

    free: np.ndarray
    origin: complex  # m, the outer corner of the first pixel
    step: complex  # m, from a pixel to the next in its row

    def to_world(self, pixels: np.ndarray) -> np.ndarray:
        """From column + i row, which is whole at a pixel's centre."""
        return self.origin + self.step * (pixels + (0.5 + 0.5j))

    def to_pixel(self, point: complex) -> complex:
        return (point - self.origin) / self.step - (0.5 + 0.5j)


class Source(NamedTuple):
    name: str
    road: Road
    marks: dict[str, np.ndarray]  # rows of (x, y), by what they are
    grid: Grid | None = None


@contextlib.contextmanager
def blaming(name: object) -> Iterator[None]:
    """Put a file's `name` before the message of a refusal."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def refuse_width(width: float | None, path: object, what: str) -> None:
    if width is not None:
        raise ValueError(f"{path} holds {what}, so it gives its own widths; leave out the width (--width)")
