"""Tracks as tables: a centre line with or without widths, or edges, in any unit of length or in degrees."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from srfgp.envs.tracks import curves, geographic
from srfgp.envs.tracks.road import MAX_POINTS
from srfgp.envs.tracks.source import Points, Source, blaming, refuse_width
from srfgp.envs.tracks.survey import WIDTH_ADVICE, surveyed_road
from srfgp.support.files import PathLike, atomic_path
from srfgp.support.tables import Table, open_table
from srfgp.support.units import si_factor

HEADER = "x_m,y_m,w_tr_right_m,w_tr_left_m"
POSITION, WIDTHS = ("x", "y"), ("w_tr_right", "w_tr_left")
DEGREES = (("lon", "lat"), ("longitude", "latitude"), ("lng", "lat"), ("long", "lat"))
EDGES = ("left_x", "left_y", "right_x", "right_y")

LOPSIDED = 5.0  # the most that unnamed widths differ, from side to side or round the lap


def read_table(path: PathLike, width: float | None) -> Source:
    """A centre line, or two edges side by side."""
    name = Path(path).stem
    names = _layout(path, (POSITION, *DEGREES, EDGES))
    with open_table(path, names + (WIDTHS if width is None and names != EDGES else ())) as table:
        unnamed, columns = not table.header, _columns(table, names, (2, 4))
        if width is None and names != EDGES:
            columns += _width_columns(table)
        rows, points = read_points(table, columns, names in DEGREES)
    if names == EDGES:
        from srfgp.envs.tracks.boundaries import edges_source

        refuse_width(width, path, "two edges")
        with blaming(path):
            return edges_source(name, [points, points._replace(xy=rows[:, 2:])])
    with blaming(path):
        if unnamed and width is None:
            _check_are_widths(rows)
        xy = geographic.to_metres([points])[0].xy if names in DEGREES else points.xy
        right, left = rows[:, 2:].T if width is None else (None, None)
        return Source(name, surveyed_road(xy, width, left, right, points.row), {"surveyed points": xy})


def read_line(path: PathLike) -> tuple[Points, bool]:
    """One line of points, and whether they are longitudes and latitudes."""
    names = _layout(path, (POSITION, *DEGREES))
    with open_table(path, names) as table:
        return read_points(table, _columns(table, names, (2, 3)), names in DEGREES)[1], names in DEGREES


def has_widths(path: PathLike) -> bool:
    return _layout(path, [WIDTHS]) == WIDTHS


def read_points(table: Table, columns: Sequence[int], in_degrees: bool = False) -> tuple[np.ndarray, Points]:
    """The rows of `columns` in metres, and their first two as points. Those stay `in_degrees` if they are."""
    factors = np.ones(len(columns))
    for place, column in enumerate(columns):
        unit = table.units[column]
        with blaming(f"{table.path}, column {table.header[column] if table.header else column + 1}"):
            if not in_degrees or place >= 2:
                factors[place] = si_factor(unit, "m")
            elif unit.startswith("rad"):
                factors[place] = np.degrees(si_factor(unit, "rad"))
    blocks, count = [], 0
    for block in table.blocks(columns):
        blocks.append(block)
        if (count := count + len(block.lines)) > MAX_POINTS:
            raise ValueError(f"{table.path} has more than {MAX_POINTS:,} points, which is the limit")
    if not blocks:
        raise ValueError(f"{table.path} has a header and no points")
    rows = np.vstack([block.values for block in blocks]) * factors
    lines = np.hstack([block.lines for block in blocks])
    return rows, Points(rows[:, :2], lambda index: f"line {lines[index]}")


def write_survey(path: PathLike, rows: np.ndarray) -> None:
    """`rows` hold x, y, and the right and left widths."""
    with atomic_path(path) as scratch:
        np.savetxt(scratch, rows, "%.6f", ",", header=HEADER)


def _layout(path: PathLike, layouts: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The first of `layouts` whose names a line of the file holds, or else x and y."""
    for names in layouts if Path(path).is_file() else ():  # a pipe can be read only once
        with open_table(path, names) as table:
            if all(table.find(name) is not None for name in names):
                return names
    return POSITION


def _columns(table: Table, names: Sequence[str], unnamed_counts: Sequence[int]) -> list[int]:
    if table.header:
        return [table.column(name) for name in names]
    if table.column_count not in unnamed_counts:
        raise ValueError(
            f"{table.path} has {table.column_count} columns and no header; name them, as in {HEADER}. "
            "If it is one edge, give the other too"
        )
    return [0, 1]


def _width_columns(table: Table) -> list[int]:
    if not table.header:
        if table.column_count == 2:
            raise ValueError(f"{table.path} has no widths. {WIDTH_ADVICE}")
        return [2, 3]
    try:
        return [table.column(name) for name in WIDTHS]
    except ValueError as error:
        raise ValueError(f"{error}. {WIDTH_ADVICE}") from None


def _check_are_widths(rows: np.ndarray) -> None:
    """Refuse unnamed third and fourth columns that behave as headings, speeds or times do."""
    if len(rows) < 3 or not np.isfinite(rows).all():
        return  # the survey's own checks name the line
    ahead, widths = curves.chords(rows[:, 0] + 1j * rows[:, 1]), rows[:, 2:]
    angles = np.hstack([widths, np.radians(widths)])
    # Turned back by its own heading, each step points the same way, whatever the zero and the sense.
    straightened = np.abs(ahead @ np.exp(1j * np.hstack([angles, -angles]))).max()
    narrow, wide = np.percentile(widths.sum(axis=1), [5, 95])
    middles, changes = np.median(widths, axis=0), np.diff(widths, axis=0)
    signs = {
        "one follows the heading": straightened > 0.9 * np.abs(ahead).sum(),
        "they are often negative": (widths < 0).mean() > 0.02,
        "one only grows": ((changes >= 0).all(axis=0) & ((changes > 0).mean(axis=0) > 0.5)).any(),
        "they differ too much": wide > LOPSIDED * narrow or middles.max() > LOPSIDED * middles.min(),
    }
    for sign in (sign for sign, seen in signs.items() if seen):
        raise ValueError(
            f"it has no header, and its last two columns do not look like widths: {sign}. "
            f"Add a header such as {HEADER}, or give the width (--width)"
        )
