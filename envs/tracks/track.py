"""A closed track: a smooth centre line, and the distance from it to each edge."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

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

if TYPE_CHECKING:
    from srfgp.envs.tracks.source import Source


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
        from srfgp.envs.tracks.fitting import fit_table  # random tracks do without SciPy
        from srfgp.envs.tracks.survey import surveyed_road

        self.table, self.name = fit_table(surveyed_road(points, width, left, right, "point {}".format)), name

    @classmethod
    def load(
        cls, path: PathLike, width: float | None = None, *, start: Sequence[float] | None = None
    ) -> Self:
        """Read a centre line, two edges or cones from a table, a ROS map from its YAML file, or GeoJSON.

        width: m, for a centre line. It replaces any widths in the file.
        start: (x, y) or (x, y, yaw) on a map. It chooses the loop, where the lap begins and its direction.
        """
        from srfgp.envs.tracks.formats import read_source

        return cls.from_source(read_source(path, width, start))

    @classmethod
    def from_edges(cls, left: ArrayLike | PathLike, right: ArrayLike | PathLike) -> Self:
        """The track between two closed boundaries, each rows of (x, y) or a file.

        They may differ in their number of points, start and direction. The lap keeps `left` on its left.
        """
        from srfgp.envs.tracks.formats import read_edges

        return cls.from_source(read_edges(left, right))

    @classmethod
    def from_source(cls, source: "Source") -> Self:
        """Fit a track to what `formats.read_source` found in a file."""
        from srfgp.envs.tracks.fitting import fit_table

        return cls.from_table(fit_table(source.road), source.name)

    def save(self, path: PathLike) -> None:
        """Write the centre line and widths as a CSV file, which `load` reads."""
        from srfgp.envs.tracks.file import write_survey

        write_survey(path, self.table[:-1, [X, Y, RIGHT, LEFT]])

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
