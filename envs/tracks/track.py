"""A closed track: a smooth centre line, and the distance from it to each edge."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.tracks.generator import random_table
from srfgp.envs.tracks.geometry import (
    COS,
    CURVATURE,
    DISTANCE,
    HEADING,
    LEFT,
    RIGHT,
    SIN,
    X,
    Y,
    cell_at,
    hermite,
    linear,
)
from srfgp.support.files import PathLike


class Track:
    """Distances run along the centre line and wrap round the lap. Offsets are to its left. All in m."""

    table: np.ndarray  # (nodes, columns), as geometry.py lays it out
    name: str

    def __init__(
        self,
        points: ArrayLike,
        width: ArrayLike | None = None,
        *,
        left: ArrayLike | None = None,
        right: ArrayLike | None = None,
        name: str = "track",
    ) -> None:
        """One lap of `points` (n, 2), with its whole `width`, or the `left` and `right` parts of it.

        Each of those is one number, or one for each point.
        """
        self.table, self.name = _fit(points, width, left, right, "point {}".format), name

    @classmethod
    def load(cls, path: PathLike, width: float | None = None) -> Self:
        """Read the columns x_m, y_m, w_tr_right_m and w_tr_left_m. A `width` replaces the last two."""
        from srfgp.envs.tracks.file import read_survey

        rows, lines = read_survey(path, with_widths=width is None)
        right, left = rows[:, 2:].T if width is None else (None, None)
        try:
            table = _fit(rows[:, :2], width, left, right, lambda index: f"line {lines[index]}")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return cls.from_table(table, Path(path).stem)

    @classmethod
    def random(cls, seed: int | np.random.Generator | None = None, scale: float = 1.0) -> Self:
        """Draw a circuit as RandomTrack-v0 does. `scale` is the car's: 1 for `"gt"`."""
        return cls.from_table(random_table(np.random.default_rng(seed), float(scale)), "random track")

    @classmethod
    def from_table(cls, table: np.ndarray, name: str) -> Self:
        """Wrap the `table` of another track, as it is."""
        track = cls.__new__(cls)
        track.table, track.name = table, name
        return track

    @property
    def length(self) -> float:
        """Of one lap of the centre line, m."""
        return float(self.table[-1, DISTANCE])

    @property
    def tightest_radius(self) -> float:
        """Of the centre line, m."""
        return float(1 / np.abs(self.table[:, CURVATURE]).max())

    @property
    def distances(self) -> np.ndarray:
        """Of the evenly spaced nodes, from 0 to `length`."""
        return self.table[:, DISTANCE]

    @property
    def centre_line(self) -> np.ndarray:
        """World points (nodes, 2). Like the edges, it ends on its first point."""
        return self.table[:, X : Y + 1]

    @property
    def left_edge(self) -> np.ndarray:
        return self.points(self.distances, self.table[:, LEFT])

    @property
    def right_edge(self) -> np.ndarray:
        return self.points(self.distances, -self.table[:, RIGHT])

    def points(self, distance: ArrayLike, offset: ArrayLike = 0.0) -> np.ndarray:
        """World points (..., 2) at `distance` along the centre line and `offset` left of it."""
        cell = self._cell(distance)
        x, cos = hermite(self.table, *cell, X, COS)
        y, sin = hermite(self.table, *cell, Y, SIN)
        across = np.asarray(offset) / np.hypot(cos, sin)
        return np.stack([x - across * sin, y + across * cos], axis=-1)

    def heading(self, distance: ArrayLike) -> np.ndarray:
        """Direction of the centre line, rad from the x axis."""
        return hermite(self.table, *self._cell(distance), HEADING, CURVATURE)[0]

    def curvature(self, distance: ArrayLike) -> np.ndarray:
        """1/m, positive to the left."""
        return linear(self.table, *self._cell(distance), CURVATURE)

    def widths(self, distance: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """From the centre line to the left and the right edge, m."""
        cell = self._cell(distance)
        return linear(self.table, *cell, LEFT), linear(self.table, *cell, RIGHT)

    def _cell(self, distance: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return cell_at(self.table, np.asarray(distance, dtype=float))

    def __repr__(self) -> str:
        return f"<Track {self.name!r}, {self.length:.0f} m>"


def _fit(
    points: ArrayLike,
    width: ArrayLike | None,
    left: ArrayLike | None,
    right: ArrayLike | None,
    row: Callable[[int], str],
) -> np.ndarray:
    from srfgp.envs.tracks.survey import fit_table  # random tracks do without SciPy

    xy = np.asarray(points, dtype=float)
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise ValueError(f"points must be rows of (x, y), not an array of shape {xy.shape}")
    if not (left is None) == (right is None) == (width is not None):
        raise ValueError("give either width, or both left and right")
    if width is not None:
        left = right = np.asarray(width, dtype=float) / 2
        if left.ndim == 0 and not 0 < left < np.inf:
            raise ValueError(f"width must be a positive number of metres, not {width}")
    sides = [np.asarray(side, dtype=float) for side in (left, right)]
    if any(side.shape not in ((), (len(xy),)) for side in sides):
        raise ValueError(f"widths must be one number, or {len(xy)} of them: one for each point")
    return fit_table(xy, np.broadcast_to(sides[0], len(xy)), np.broadcast_to(sides[1], len(xy)), row)
