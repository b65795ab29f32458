"""Tracks in longitude and latitude: GeoJSON, and the projection to metres."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from srfgp.envs.tracks.laps import check_numbers
from srfgp.envs.tracks.source import Points, Source, blaming
from srfgp.envs.tracks.survey import WIDTH_ADVICE, surveyed_road
from srfgp.support.files import PathLike

MAX_BYTES = 100_000_000
MAX_REACH = 100e3  # m from the first point, where a flat map shrinks lengths by 0.01%
NESTING = {"LineString": 0, "MultiLineString": 1, "Polygon": 1, "MultiPolygon": 2}  # lists round each line


def read_geojson(path: PathLike, width: float | None) -> Source:
    """A centre line, or without a `width`, two closed lines as the edges."""
    name, lines = Path(path).stem, read_lines(path)
    if len(lines) > 1:  # open ones, such as a pit lane or the start line, are not the lap
        lines = [line for line in lines if (line.xy[0] == line.xy[-1]).all()] or lines
    with blaming(path):
        lines = to_metres(lines)
        if len(lines) == 2 and width is None:
            from srfgp.envs.tracks.boundaries import edges_source

            return edges_source(name, lines, sided=False)
        if len(lines) > 1:
            raise ValueError(
                f"it has {len(lines)} lines; give one closed line and a width, or two edges and no width"
            )
        if width is None:
            raise ValueError(f"it has no widths. {WIDTH_ADVICE}")
        xy, row = lines[0]
        return Source(name, surveyed_road(xy, width, None, None, row), {"surveyed points": xy})


def read_lines(path: PathLike) -> list[Points]:
    """Every line and ring of a GeoJSON file, as rows of longitude and latitude."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for GeoJSON")
    try:
        found = _lines(json.loads(Path(path).read_bytes()))
        lines = [np.array([(point[0], point[1]) for point in line], float) for line in found if line]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid GeoJSON ({error})") from None
    if not lines:
        raise ValueError(f"{path} holds no GeoJSON LineString or Polygon")
    return [Points(line, "point {}".format) for line in lines]


def to_metres(lines: Sequence[Points]) -> list[Points]:
    """From WGS 84 degrees to metres east and north of the first point."""
    from pymap3d import geodetic2enu

    projected, (longitude, latitude) = [], lines[0].xy[0]
    for degrees, row in lines:
        check_numbers({"longitude": degrees[:, 0]}, row, 360)
        check_numbers({"latitude": degrees[:, 1]}, row, 90)
        east, north, up = geodetic2enu(degrees[:, 1], degrees[:, 0], 0.0, latitude, longitude, 0.0)
        if (far := np.flatnonzero(np.linalg.norm([east, north, up], axis=0) > MAX_REACH)).size:
            raise ValueError(f"{row(far[0])} is over 100 km from the first point, as a lost GPS fix would be")
        projected.append(Points(np.column_stack([east, north]), row))
    return projected


def _lines(node: dict[str, Any]) -> Iterator[list[Any]]:
    if node.get("type") in NESTING:
        lines = [node["coordinates"]]
        for _ in range(NESTING[node["type"]]):
            lines = [line for group in lines for line in group]
        yield from lines
    for child in (*node.get("features", ()), *node.get("geometries", ()), node.get("geometry")):
        if child:
            yield from _lines(child)
