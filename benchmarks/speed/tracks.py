"""Loading a track from each kind of source. Every source is made from one random circuit."""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.common import tenfold
from benchmarks.speed.timing import Row, command_seconds, side_by_side
from srfgp.envs import Track


def write_map(folder: Path, track: Track, pixels: int, ragged: bool) -> Path:
    """A map that the track fills. A `ragged` one has a scanner's noise along its walls."""
    edges = sorted((track.left_edge, track.right_edge), key=lambda edge: -np.ptp(edge))
    resolution = np.ptp(edges[0], axis=0).max() / (pixels - 40)
    image = Image.new("L", (pixels, pixels), 205)
    for edge, fill in zip(edges, (254, 205), strict=True):
        corners = (edge - edges[0].min(axis=0)) / resolution + 20
        ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill, outline=0, width=3)
    if ragged:
        rows, columns = np.indices(image.size) + np.random.default_rng(0).integers(-1, 2, (2, *image.size))
        image = Image.fromarray(np.asarray(image)[rows % pixels, columns % pixels])
    image.save(folder / "map.png")
    fields = {"image": "map.png", "resolution": resolution, "origin": [0, 0, 0], "negate": 0}
    (folder / "map.yaml").write_text(json.dumps(fields | {"occupied_thresh": 0.65, "free_thresh": 0.196}))
    return folder / "map.yaml"


def sources(folder: Path, track: Track, pixels: int):
    for ragged in (False, True):
        path = write_map(folder, track, pixels, ragged)
        what = f"`Track.load`, a {pixels:,} × {pixels:,} map with {'ragged' if ragged else 'clean'} walls"
        yield Row(what, *side_by_side(lambda path=path: Track.load(path), rounds=1))
    yield Row("`srfgp track` on that map", command_seconds("track", str(path), repeats=1))

    sides = {"blue": track.left_edge[:-1:8], "yellow": track.right_edge[:-1:8]}
    lines = [f"{colour},{x},{y}" for colour, cones in sides.items() for x, y in cones]
    (folder / "cones.csv").write_text("\n".join(np.random.default_rng(0).permutation(lines)))
    yield Row(f"`Track.load`, {len(lines):,} cones", *side_by_side(lambda: Track.load(folder / "cones.csv")))

    line = {"type": "LineString", "coordinates": (track.centre_line[::8] / 111e3).tolist()}
    (folder / "lap.geojson").write_text(json.dumps(line))
    what = f"`Track.load`, GeoJSON of {len(line['coordinates']):,} points"
    yield Row(what, *side_by_side(lambda: Track.load(folder / "lap.geojson", 10)))
    edges = track.left_edge, track.right_edge
    yield Row(
        f"`Track.from_edges`, {len(edges[0]):,} points each", *side_by_side(lambda: Track.from_edges(*edges))
    )


def measure():
    with tempfile.TemporaryDirectory() as folder:
        yield from sources(Path(folder), Track.random(0), 2000)
        yield from sources(Path(folder), tenfold(Track.random(0)), 6400)
