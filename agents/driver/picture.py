"""A run as a picture: the line on the track, speed and clearance along each lap, and what was identified."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import MaxNLocator

from srfgp.agents.driver.trail import DISTANCE, LAP, LAPS, PROGRESS, SPEED, YAW, Trail, X, Y
from srfgp.envs.track_plot import draw_track
from srfgp.envs.tracks.track import Track
from srfgp.envs.tracks.walls import body_clearance
from srfgp.support.files import PathLike, save_figure

LAST, WARNING = "#0072B2", "#D55E00"
LISTED = 8  # lap times
MARKS = 10  # distances on the map, at most


def plot_run(
    path: PathLike, track: Track, trail: Trail, body: tuple[float, float], identified: dict[str, float]
) -> None:
    """`body` is the car's length and width."""
    rows, times = trail.kept("rows"), trail.whole_laps()
    poses = rows[:, [X, Y, YAW, DISTANCE]].tolist()
    room = np.array([body_clearance(track.table, x, y, yaw, near, *body) for x, y, yaw, near in poses])
    laps = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows[:, LAP])) + 1) if len(rows) else []
    numbers = {lap: max(int(trail.at.laps) - LAPS, 0) + i + 1 for i, lap in enumerate(times[:, 0])}
    whole = [lap for lap in laps if rows[lap[0], LAP] in numbers]
    figure = Figure((13, 7.5), layout="constrained")
    panels = figure.subplot_mosaic("mss;mcc;mti", width_ratios=(2.9, 1, 1), height_ratios=(1, 1, 0.9))
    draw_track(panels["m"], track)
    panels["m"].set_title(f"{track.name}, {track.length:,.0f} m", parse_math=False)
    if laps:
        shown = (whole or laps)[-1]
        name = f"lap {numbers[rows[shown[0], LAP]]}" if whole else "the unfinished lap"
        _draw_lines(panels["m"], rows, laps, shown, name)
        _mark_map(panels["m"], rows[shown], rows[room.argmin()], room.min())
        _draw_along(panels["s"], rows, rows[:, SPEED], laps, shown, name)
        _draw_along(panels["c"], rows, room, laps, shown, name)
        panels["s"].legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    if len(strays := trail.kept("strays")):
        panels["m"].plot(
            *strays.T, "x", ms=4, color=WARNING, label="poses off the track", scalex=False, scaley=False
        )
    if laps or len(strays):
        panels["m"].legend(
            frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.5, ncols=2
        )
    panels["c"].axhline(0, color=WARNING, lw=0.8)
    panels["s"].set(ylabel="speed, m/s", xlim=(0, track.length), ylim=(0, None))
    panels["c"].set(
        ylabel="body to edge, m", xlabel="distance from the lap's start, m", xlim=(0, track.length)
    )
    _write_table(panels["t"], "Lap times", _lap_cells(list(numbers.values()), times[:, 1]))
    _write_table(panels["i"], "Identified", [_identified_cell(*item) for item in identified.items()])
    save_figure(figure, path, dpi=130, bbox_inches="tight")


def _draw_lines(axes: Axes, rows: np.ndarray, laps: list[np.ndarray], shown: np.ndarray, name: str) -> None:
    others = [rows[lap][:, [X, Y]] for lap in laps if lap is not shown]
    if others:
        axes.add_collection(LineCollection(others, colors="0.55", lw=0.5, label="other laps", zorder=2.1))
    points = rows[shown][:, [X, Y]]
    pieces: Any = np.stack([points[:-1], points[1:]], axis=1)
    line = LineCollection(
        pieces, array=rows[shown[1:], SPEED], cmap="plasma", lw=2.2, capstyle="round", zorder=2.2
    )
    axes.add_collection(line)
    axes.figure.colorbar(line, ax=axes, shrink=0.6, label=f"speed on {name}, m/s")


def _mark_map(axes: Axes, lap: np.ndarray, nearest: np.ndarray, clearance: float) -> None:
    """The lap's line and direction, round distances that tie the map to the graphs, and the closest call."""
    progress, marker = np.abs(lap[:, PROGRESS]), MarkerStyle(">").scaled(1.5, 0.7).rotated(rad=lap[0, YAW])
    axes.plot(*lap[0, [X, Y]], marker=marker, ls="", ms=11, color="black", label="lap start", zorder=3)
    box = {"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5}
    style: dict[str, Any] = {"fontsize": 8, "ha": "center", "va": "center", "bbox": box}
    for distance in MaxNLocator(MARKS, steps=[1, 2, 5, 10]).tick_values(0, max(progress.max(), 1.0)):
        if 0 < distance < 0.97 * progress.max():
            row = lap[np.argmax(progress >= distance)]
            point, shift = row[[X, Y]], (24 * np.sin(row[YAW]), -15 * np.cos(row[YAW]))  # beside the line
            axes.plot(*point, "o", ms=3.5, color="black", zorder=3)
            axes.annotate(f"{distance:g} m", point, shift, textcoords="offset points", **style)
    label = f"least clearance, {clearance:.2f} m"
    axes.plot(*nearest[[X, Y]], "o", ms=13, mfc="none", mew=1.5, color=WARNING, label=label, zorder=3)


def _draw_along(
    axes: Axes, rows: np.ndarray, values: np.ndarray, laps: list[np.ndarray], shown: np.ndarray, name: str
) -> None:
    curves = np.column_stack([np.abs(rows[:, PROGRESS]), values])
    if others := [curves[lap] for lap in laps if lap is not shown]:
        axes.add_collection(LineCollection(others, colors="0.65", lw=0.7, label="other laps"))
    axes.plot(*curves[shown].T, color=LAST, lw=1.4, label=name)
    axes.spines[["top", "right"]].set_visible(False)


def _lap_cells(numbers: list[int], times: np.ndarray) -> list[tuple[str, str]]:
    """The first, the best and the latest."""
    if not numbers:
        return [("no whole lap yet", "")]
    best = int(times.argmin())
    listed = sorted({0, best, *range(len(times))[2 - LISTED :]}) if len(times) > LISTED else range(len(times))
    return [(f"lap {numbers[i]}" + ", best" * (i == best), f"{times[i]:.2f} s") for i in listed]


def _identified_cell(name: str, value: float) -> tuple[str, str]:
    if name.endswith(("latency", "lag")):
        return name.replace("_", " "), f"{1e3 * value:.0f} ms"
    return name.replace("_", " "), f"{value:.1f} m/s²"


def _write_table(axes: Axes, title: str, cells: list[tuple[str, str]]) -> None:
    axes.set_axis_off()
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold", y=0.9)
    for column, (x, align) in enumerate([(0.0, "left"), (0.9, "right")]):
        for line, cell in enumerate(cells):
            axes.text(x, 0.9 * (1 - line / LISTED), cell[column], ha=align, va="top")
