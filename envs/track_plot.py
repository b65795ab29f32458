"""A track as a Matplotlib map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from srfgp.envs.tracks.source import Grid, Source
from srfgp.envs.tracks.track import Track
from srfgp.support.files import PathLike, save_figure

MARK_COLOURS = {"blue cones": "#0050FF", "yellow cones": "#E6B800", "orange cones": "#FF6A00"}


def draw_track(axes: Axes, track: Track) -> None:
    """The road and its edges, to draw lines on."""
    left, right = track.left_edge, track.right_edge
    axes.fill(*np.vstack([left, right[::-1]]).T, color="0.9", lw=0)
    for edge in (left, right):
        axes.plot(*edge.T, color="0.3", lw=0.6)
    axes.set(aspect="equal", xlabel="x, m", ylabel="y, m")


def plot_track(track: Track, path: PathLike, source: Source | None = None) -> None:
    """Save a map that marks the first point, the direction and the tightest corner, over its `source`."""
    figure = Figure((8, 8), layout="constrained")
    axes = figure.subplots()
    draw_track(axes, track)
    if source:
        _draw_source(axes, track, source)
    tightest = track.distances[np.abs(track.curvature(track.distances)).argmax()]
    dart = np.array([1, -1 + 0.7j, -0.5, -1 - 0.7j, 1]) * np.exp(1j * track.heading(0.0))
    arrow = MarkerStyle(Path(np.column_stack([dart.real, dart.imag]), closed=True))
    axes.plot(*track.points(0.0), marker=arrow, ls="", ms=13, color="#0072B2", label="first point")
    label = f"tightest radius, {track.tightest_radius:.3g} m"
    axes.plot(*track.points(tightest), "o", ms=14, mfc="none", color="#D55E00", label=label)
    axes.set_title(f"{track.name}, {track.length:,.0f} m", parse_math=False)
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.5, ncols=3)
    save_figure(figure, path, dpi=160, bbox_inches="tight")


def _draw_source(axes: Axes, track: Track, source: Source) -> None:
    for label, points in source.marks.items():
        size = 4.5 if label in MARK_COLOURS else np.clip(60 / np.sqrt(len(points)), 0.8, 4)
        colour, many = MARK_COLOURS.get(label, "#CC79A7"), len(points) > 20_000
        axes.plot(*points.T, "o", ms=size, mew=0, color=colour, label=label, zorder=1.5, rasterized=many)
    if source.grid:
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # a map can be far larger than its track
        _draw_grid(axes, source.grid)
        edges = np.vstack([track.left_edge, [np.nan, np.nan], track.right_edge])
        axes.plot(*edges.T, color="#009E73", lw=1, label="edges")


def _draw_grid(axes: Axes, grid: Grid) -> None:
    """Walls are dark, and show through the road wherever it covers one."""
    placed = Affine2D().scale(abs(grid.step)).rotate(np.angle(grid.step))
    placed.translate(grid.origin.real, grid.origin.imag)
    rows, columns = grid.free.shape
    image = axes.imshow(
        grid.free, "gray", vmin=0, vmax=1, alpha=0.5, origin="lower", extent=(0, columns, 0, rows), zorder=1.5
    )
    image.set_transform(placed + axes.transData)
