"""A track as a Matplotlib map."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from srfgp.envs.tracks.track import Track
from srfgp.support.files import PathLike, save_figure


def draw_track(axes: Any, track: Track) -> None:
    """The road and its edges, to draw lines on."""
    left, right = track.left_edge, track.right_edge
    axes.fill(*np.vstack([left, right[::-1]]).T, color="0.9", lw=0)
    for edge in (left, right):
        axes.plot(*edge.T, color="0.3", lw=0.6)
    axes.set(aspect="equal", xlabel="x, m", ylabel="y, m")


def plot_track(track: Track, path: PathLike) -> None:
    """Save a map that marks the first point, the direction and the tightest corner."""
    figure = Figure((8, 8), layout="constrained")
    axes = figure.subplots()
    draw_track(axes, track)
    tightest = track.distances[np.abs(track.curvature(track.distances)).argmax()]
    arrow = (3, 0, np.degrees(track.heading(0.0)) - 90)
    axes.plot(*track.points(0.0), marker=arrow, ls="", ms=10, color="#0072B2", label="first point")
    label = f"tightest radius, {track.tightest_radius:.3g} m"
    axes.plot(*track.points(tightest), "o", ms=14, mfc="none", color="#D55E00", label=label)
    axes.set_title(f"{track.name}, {track.length:,.0f} m", parse_math=False)
    axes.legend(frameon=False)
    save_figure(figure, path, dpi=130, bbox_inches="tight")
