"""Lists of cones: tables in which each row has a colour."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np

from srfgp.envs.tracks import laps
from srfgp.envs.tracks.file import POSITION, read_points
from srfgp.envs.tracks.source import Points, Source, blaming
from srfgp.support.files import PathLike
from srfgp.support.tables import open_table

MAX_CONES, MAX_BYTES = 20_000, 10_000_000

COLOUR = re.compile(
    r"(?<![\w.])(?:(?:cone|big|large|small)[_ -]?)?(blue|yellow|orange|unknown|car_start|midpoint|b|y)"
    r"(?:[_ -]?(?:cone|big|large|small))?(?![\w.])",
    re.IGNORECASE,
)
COLOUR_HEADING = re.compile(r"\b(?:cone[_ ]?)?colou?r\b|\bcone[_ ]?type\b", re.IGNORECASE)
COLOURS = {"blue": "blue", "b": "blue", "yellow": "yellow", "y": "yellow", "orange": "orange"}


def are_listed(top: str) -> bool:
    """Whether text that starts with `top` names a colour in most rows, or has a column for one."""
    lines = top.splitlines()[:100]
    rows = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    headed = any(COLOUR_HEADING.search(line) and re.search(r"(?i)\bx", line) for line in lines[:5])
    words = [match[1].lower() for match in map(COLOUR.search, rows) if match]
    is_plain = bool({"blue", "yellow"} & set(words)) or {"b", "y"} <= set(words)  # a lone Y may mean yes
    return headed or (is_plain and 2 * len(words) > len(rows))


def read_cones(path: PathLike) -> Source:
    from srfgp.envs.tracks.cone_rows import road_of_cones

    (xy, row), words = _read(path)
    with blaming(path):
        if len(xy) > MAX_CONES:
            raise ValueError(f"it has {len(xy):,} cones, and the limit is {MAX_CONES:,}")
        points = laps.as_points(xy, 1, row)
        colours = np.array([COLOURS.get(word, word) for word in words])
        if (unnamed := np.flatnonzero(colours == "")).size:
            raise ValueError(f"{row(unnamed[0])}: a cone's colour must be the word blue, yellow or orange")
        road = road_of_cones(points, colours, row)
    kinds = [colour for colour in ("blue", "yellow", "orange", "unknown") if colour in colours]
    return Source(Path(path).stem, road, {f"{colour} cones": xy[colours == colour] for colour in kinds})


def _read(path: PathLike) -> tuple[Points, list[str]]:
    """The cones' places, and the word for each one's colour, or ""."""
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{path} is larger than {MAX_BYTES // 10**6} MB, which is the limit for cones")
    lines = Path(path).read_text("utf-8-sig", "replace").split("\n")
    found = [COLOUR.search(line) if re.search(r"\d\W+-?\d", line) else None for line in lines]
    words = {f"line {number}": match[1].lower() for number, match in enumerate(found, 1) if match}
    leading = sum(not re.search(r"\d", match.string[: match.start()]) for match in found if match)
    above = lines[: next((index for index, match in enumerate(found) if match), 0)]
    if not re.search(r"(?i)\bx|\d\.\d", "\n".join(above)):  # titles, which would pass for a header
        lines[: len(above)] = [""] * len(above)
    with tempfile.TemporaryDirectory() as folder:  # a table holds numbers, so it gets 0 for each colour
        numbers = Path(folder, "cones.csv")
        rows = (COLOUR.sub("0", line) if match else line for line, match in zip(lines, found, strict=True))
        numbers.write_text("\n".join(rows), "utf-8")
        try:
            with open_table(numbers, POSITION) as table:
                unnamed = [1, 2] if 2 * leading > len(words) else [0, 1]
                if not table.header and table.column_count < 3:
                    raise ValueError(f"{path} needs a colour, x and y in each row")
                columns = [table.column(name) for name in POSITION] if table.header else unnamed
                points = read_points(table, columns)[1]
        except ValueError as error:
            raise ValueError(str(error).replace(str(numbers), str(path))) from None
    return points, [words.get(points.row(index), "") for index in range(len(points.xy))]
