"""Which reader a track's file needs. Each is imported on demand, so a CSV file waits for no other."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.tracks import cones, file, geographic
from srfgp.envs.tracks.source import Points, Source, blaming, refuse_width
from srfgp.support.files import PathLike

MAP_SUFFIXES = (".yaml", ".yml")
GEOJSON_SUFFIXES = (".geojson", ".json")
IMAGE_SUFFIXES = (".png", ".pgm", ".bmp", ".jpg", ".jpeg")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet")
OTHER_TEXT_SUFFIXES = (".gpx", ".kml", ".xml", ".osm", ".xodr", ".svg", ".dxf", ".pcd", ".ply", ".pdf")
TOP_BYTES = 1 << 16


def read_source(path: PathLike, width: float | None = None, start: Sequence[float] | None = None) -> Source:
    """Read any file that `Track.load` takes."""
    files = _named(path)
    is_map = len(files) == 1 and _suffix(path) in MAP_SUFFIXES
    if start is not None and not is_map:
        raise ValueError(f"a start (--start) is for ROS maps, and {path} is not one")
    if len(files) == 2:
        refuse_width(width, path, "two edges")
        return read_edges(*files)
    if is_map:
        from srfgp.envs.tracks.occupancy import read_map

        refuse_width(width, path, "a map")
        return read_map(path, start)
    if _suffix(path) in GEOJSON_SUFFIXES:
        return geographic.read_geojson(path, width)
    if cones.are_listed(_top_of_table(path)) and not file.has_widths(path):
        refuse_width(width, path, "a list of cones")
        return cones.read_cones(path)
    return file.read_table(path, width)


def files_read(path: PathLike) -> list[str]:
    """All that `read_source` opens, so that no output replaces one."""
    if _suffix(path) not in MAP_SUFFIXES:
        return _named(path)
    from srfgp.envs.tracks.occupancy import image_path

    with blaming(path):
        return [os.fspath(path), str(image_path(path))]


def _named(path: PathLike) -> list[str]:
    """The file itself, or the two that `left.csv,right.csv` names."""
    parts = os.fspath(path).split(",")
    return parts if len(parts) == 2 and not os.path.exists(path) else [os.fspath(path)]


def read_edges(left: ArrayLike | PathLike, right: ArrayLike | PathLike) -> Source:
    """Two boundaries, each an array or a file."""
    from srfgp.envs.tracks.boundaries import edges_source

    (one, in_degrees), (other, other_in_degrees) = _edge(left, "left"), _edge(right, "right")
    if in_degrees != other_in_degrees:
        raise ValueError("one edge is in latitude and longitude and the other in metres")
    name = Path(left).stem if isinstance(left, str | os.PathLike) else "track"
    return edges_source(name, geographic.to_metres([one, other]) if in_degrees else [one, other])


def _edge(edge: ArrayLike | PathLike, side: str) -> tuple[Points, bool]:
    """Its points, and whether they are longitudes and latitudes."""
    if not isinstance(edge, str | os.PathLike):
        with blaming(f"the {side} edge"):
            xy = np.asarray(edge, dtype=float)
            if xy.ndim != 2 or xy.shape[1] not in (2, 3):
                raise ValueError(f"points must be rows of (x, y), not an array of shape {xy.shape}")
        return Points(xy[:, :2], f"the {side} edge, point {{}}".format), False
    if _suffix(edge) in GEOJSON_SUFFIXES:
        lines, in_degrees = geographic.read_lines(edge), True
        if len(lines) > 1:
            raise ValueError(f"{edge} has {len(lines)} lines, and an edge is one")
        points = lines[0]
    else:
        _top_of_table(edge)
        points, in_degrees = file.read_line(edge)
    return Points(points.xy, lambda index: f"{edge}, {points.row(index)}"), in_degrees


def _suffix(path: PathLike) -> str:
    return Path(path).suffix.lower()


def _top_of_table(path: PathLike) -> str:
    """The start of a file, which is refused here if it is plainly no table."""
    if Path(path).is_fifo():  # it can be read only once
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as text:
        top, suffix = text.read(TOP_BYTES), _suffix(path)
    if suffix in IMAGE_SUFFIXES:
        raise ValueError(f"{path} is an image; give the map's YAML file, which holds its scale and origin")
    foreign = "\0" in top or top.lstrip().startswith(("<", "{"))
    if suffix in OTHER_TEXT_SUFFIXES or (foreign and suffix not in TABLE_SUFFIXES):
        kind = f"{suffix} is not a" if suffix else "this is not a"
        raise ValueError(f"{path}: {kind} supported track format; use CSV, a ROS map's YAML or GeoJSON")
    return "" if foreign else top
