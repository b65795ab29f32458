"""The columns of a track file."""

import numpy as np

from srfgp.envs.tracks.survey import MAX_POINTS
from srfgp.support.files import PathLike
from srfgp.support.tables import Table, open_table

NAMES = ("x_m", "y_m", "w_tr_right_m", "w_tr_left_m")


def read_survey(path: PathLike, with_widths: bool) -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y and, if wanted, the right and left widths; and the line that each is on."""
    blocks, count = [], 0
    with open_table(path, NAMES if with_widths else NAMES[:2]) as table:
        for block in table.blocks(_columns(table, with_widths)):
            blocks.append(block)
            if (count := count + len(block.lines)) > MAX_POINTS:
                raise ValueError(f"{path} has more than {MAX_POINTS:,} points, which is the limit")
    if not blocks:
        raise ValueError(f"{path} has a header and no points")
    return np.vstack([block.values for block in blocks]), np.hstack([block.lines for block in blocks])


def _columns(table: Table, with_widths: bool) -> list[int]:
    advice = "For a centre line alone, give the track's width: --width, or Track.load(path, width=...)"
    if not table.header:
        if table.column_count not in (2, 4):
            raise ValueError(
                f"{table.path} has {table.column_count} columns and no header: {','.join(NAMES)}"
            )
        if with_widths and table.column_count == 2:
            raise ValueError(f"{table.path} has no widths. {advice}")
        return list(range(4 if with_widths else 2))
    columns = [_column(table, name) for name in NAMES[:2]]
    try:
        return columns + [_column(table, name) for name in NAMES[2:] if with_widths]
    except ValueError as error:
        raise ValueError(f"{error}. {advice}") from None


def _column(table: Table, name: str) -> int:
    """The unit may be left off a name, but may not be another."""
    bare = table.find(name.removesuffix("_m")) if table.find(name) is None else None
    if bare is not None and table.header[bare][-1] not in ")]":
        return bare
    return table.column(name)
