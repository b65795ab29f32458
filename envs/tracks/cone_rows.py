"""The road between cones in any order: blue on the left, yellow on the right and orange at the start."""

import numpy as np
from scipy.spatial import KDTree

from srfgp.envs.tracks import curves
from srfgp.envs.tracks.boundaries import road_between
from srfgp.envs.tracks.gates import find_gates
from srfgp.envs.tracks.laps import RowName
from srfgp.envs.tracks.road import Road

IN_ROW = 0.3  # widths from a row within which a cone can be part of it
SWERVE = 0.15  # rad
GAP = 5.0  # times the usual spacing, and as many widths; past both, a row has no cones there


def road_of_cones(points: np.ndarray, colours: np.ndarray, row: RowName) -> Road:
    counts = {colour: np.count_nonzero(colours == colour) for colour in ("blue", "yellow")}
    if min(counts.values()) < 3:
        raise ValueError(
            "it has {blue} blue and {yellow} yellow cones; a track needs a row of each".format(**counts)
        )
    rows = _rows(points, colours, row)
    at_start = points[colours == "orange"] if "orange" in colours else points[colours == "car_start"]
    start = at_start.mean() if len(at_start) else points[colours == "blue"][0]
    names = [lambda index, cones=cones: row(cones[index % len(cones)]) for cones in rows]
    return road_between([points[np.append(cones, cones[0])] for cones in rows], names, start=start)


def _rows(points: np.ndarray, colours: np.ndarray, row: RowName) -> list[np.ndarray]:
    """The indices of the left and the right row's cones, in driving order."""
    coloured = np.flatnonzero((colours == "blue") | (colours == "yellow"))
    gates = coloured[find_gates(points[coloured], colours[coloured] == "blue")]
    rows = [_own_cones(points, gates[:, 0], 1), _own_cones(points, gates[:, 1], -1)]
    if min(map(len, rows)) < 3 or 4 * sum(map(len, rows)) < len(coloured):
        raise ValueError(_why_open(points, colours, coloured, row))
    width = float(np.median(np.abs(np.diff(points[gates], axis=1))))

    # No gate reaches a cone deep in a corner, and orange ones may stand in for blue or yellow.
    loose = np.setdiff1d(np.flatnonzero(~np.isin(colours, ("car_start", "midpoint"))), gates)
    for cone in loose:
        sides = {"blue": [0], "yellow": [1]}.get(colours[cone], [0, 1])
        aside, place, side = min((*_beside(points[rows[side]], points[cone]), side) for side in sides)
        nearest = np.abs(points[rows[side]] - points[cone]).min()
        if len(sides) == 1 and aside > width:
            raise ValueError(f"{row(cone)}: this {colours[cone]} cone is {aside:.1f} m from the others' row")
        if nearest > IN_ROW * width / 2 and (len(sides) == 1 or aside < IN_ROW * min(width, nearest)):
            rows[side] = np.insert(rows[side], place + 1, cone)

    for own, other in (rows, rows[::-1]):
        steps = np.abs(curves.chords(points[own]))
        if steps.max() > GAP * max(width, np.median(steps)):
            raise ValueError(
                f"the cones do not close a loop: there are none for {steps.max():.1f} m after "
                f"{row(own[steps.argmax()])}"
            )
        for cone in own[np.abs(curves.turns(points[own])) > np.pi / 4]:
            if _beside(points[other], points[cone])[0] < IN_ROW * width:
                raise ValueError(f"{row(cone)}: this {colours[cone]} cone stands in the other colour's row")
    return rows


def _own_cones(points: np.ndarray, cones: np.ndarray, side: int) -> np.ndarray:
    """The gates' left (1) or right `side`, without the cones that they borrow from a stretch close by.

    A borrowed cone comes twice, and the row swerves away from the road to reach it.
    """
    while len(cones := cones[cones != np.roll(cones, 1)]) > 3:
        outward = np.where(
            np.roll(cones, 1) == np.roll(cones, -1), -np.pi, -side * curves.turns(points[cones])
        )
        swerves = np.minimum(outward, outward - (np.roll(outward, 1) + np.roll(outward, -1)) / 2)
        swerves *= np.bincount(cones)[cones] > 1
        if swerves.max() < SWERVE:  # two stretches may truly share a row
            break
        cones = np.delete(cones, swerves.argmax())
    return cones


def _why_open(points: np.ndarray, colours: np.ndarray, coloured: np.ndarray, row: RowName) -> str:
    """A cone of the wrong colour on the outside of the track is a way out of it."""
    xy = curves.as_rows(points[coloured])
    cone, one, other = coloured[KDTree(xy).query(xy, 3)[1].T]
    bends = np.abs(np.angle((points[cone] - points[one]) * (points[other] - points[cone]).conj()))
    odd = cone[(colours[one] != colours[cone]) & (colours[other] != colours[cone]) & (bends < np.pi / 4)]
    if len(odd):
        return f"{row(odd[0])}: this {colours[odd[0]]} cone stands in the other colour's row"
    return "the blue and yellow cones do not close a loop"


def _beside(line: np.ndarray, point: complex) -> tuple[float, int]:
    """The distance from `point` to a closed line, and the chord that it fits best."""
    ahead, away = curves.chords(line), point - line
    distances = np.abs(away - ahead * np.clip((away / ahead).real, 0, 1))
    return float(distances.min()), int((np.abs(away) + np.abs(away - ahead) - np.abs(ahead)).argmin())
