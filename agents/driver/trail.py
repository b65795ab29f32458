"""The record of a run: the latest poses and lap times, in rings of a fixed size."""

import math
from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.driver import poses
from srfgp.agents.driver.pilot import NOT_FINITE, OFF_TRACK
from srfgp.support.arrays import put
from srfgp.support.jit import formula, hot, record

# Of a row. DISTANCE is along the track's centre line, and PROGRESS the same from where the lap began, signed.
X, Y, YAW, SPEED, DISTANCE, PROGRESS, LAP, COLUMNS = range(8)
ROWS = 1 << 17  # 7 MB
LAPS = STRAYS = 10_000
SPACING = 0.1  # wheelbases between rows, at least
LAST_STEPS = 3  # a lap this near its end counts as whole; one would do, but for the poses' noise
HELD = 4  # laps that the rows always reach over


class Trail(NamedTuple):
    pose: np.ndarray  # shared with the step: the last pose that it believed,
    distance: np.ndarray  # (1,) how far along the track that was,
    inputs: np.ndarray  # and the last that it was given
    rows: np.ndarray
    laps: np.ndarray  # (LAPS, 2): the rows' LAP, and the time in s
    strays: np.ndarray  # (STRAYS, 2): x and y of poses off the track
    at: Any
    length: float  # m, of the track
    spacing: float  # m

    def kept(self, ring: str) -> np.ndarray:
        """A copy of what "rows", "laps" or "strays" still holds, oldest first."""
        values, count = getattr(self, ring), int(self.at[ring])
        return values[np.arange(max(count - len(values), 0), count) % len(values)]

    def whole_laps(self) -> np.ndarray:
        """The kept laps. One that is about to end is among them, since a run often stops just there."""
        at, laps = self.at, self.kept("laps")
        if (left := self.length - abs(at.progress)) < LAST_STEPS * at.gap * at.pace:
            return np.vstack([laps, [at.lap, at.time - at.began + left / at.pace]])
        return laps

    def last_lap(self) -> tuple[np.ndarray, float]:
        """The rows of the last whole lap, and its time."""
        if not len(laps := self.whole_laps()):
            done = abs(self.at.progress)
            raise ValueError(f"no whole lap has been driven yet: {done:,.0f} of {self.length:,.0f} m so far")
        rows, (lap, seconds) = self.kept("rows"), laps[-1]
        if self.at.rows > ROWS and rows[0, LAP] >= lap:
            raise ValueError("the last whole lap was too long ago to be in the record; drive another")
        return rows[rows[:, LAP] == lap], float(seconds)


def make_trail(
    pose: np.ndarray, distance: np.ndarray, inputs: np.ndarray, length: float, wheelbase: float
) -> Trail:
    at = record(
        rows=0.0,  # how many each ring has been given
        laps=0.0,
        strays=0.0,
        lap=0.0,  # counts the laps begun, whole or not
        began=0.0,  # s
        time=np.inf,  # of the last pose
        distance=0.0,
        progress=0.0,
        gap=0.0,  # s from the pose before it
        pace=0.0,  # m/s along the track
        unrecorded=0.0,  # m since the last row
    )
    rings = np.zeros((ROWS, COLUMNS)), np.zeros((LAPS, 2)), np.zeros((STRAYS, 2))
    return Trail(pose, distance, inputs, *rings, at, length, max(SPACING * wheelbase, HELD * length / ROWS))


@hot
def note(status: int, trail: Trail) -> None:
    """After a step. Laps count from where the car was first seen, or found again after being lost."""
    at, time, length = trail.at, trail.pose[poses.TIME], trail.length
    if status == OFF_TRACK:
        put(trail.strays[int(at.strays) % STRAYS], 0, (trail.inputs[poses.X], trail.inputs[poses.Y]))
        at.strays += 1
    if status in (OFF_TRACK, NOT_FINITE) or time == at.time or not math.isfinite(time):
        return
    gap, moved = time - at.time, trail.distance[0] - at.distance
    moved -= length * np.rint(moved / length)
    at.time, at.distance, speed = time, trail.distance[0], abs(trail.pose[poses.SPEED])
    reach = 2 * speed * poses.LOST + trail.spacing / SPACING
    if gap < 0 or abs(moved) > reach:  # a new clock, or a car that was carried
        at.lap, at.began, at.progress = at.lap + 1, time, 0.0
        _add_row(trail)
        return
    at.gap, at.pace = min(gap, poses.LOST), max(abs(moved) / gap, speed)
    at.progress, at.unrecorded = at.progress + moved, at.unrecorded + moved
    if abs(at.progress) >= length:
        _add_row(trail)  # in both laps, so that each reaches the line
        crossed = time - gap * (abs(at.progress) - length) / abs(moved)
        put(trail.laps[int(at.laps) % LAPS], 0, (at.lap, crossed - at.began))
        at.laps, at.lap, at.began = at.laps + 1, at.lap + 1, crossed
        at.progress -= math.copysign(length, at.progress)
        _add_row(trail)
    elif abs(at.unrecorded) >= trail.spacing:
        _add_row(trail)


@formula
def _add_row(trail: Trail) -> None:
    at, pose = trail.at, trail.pose
    row = pose[poses.X], pose[poses.Y], pose[poses.YAW], pose[poses.SPEED], at.distance, at.progress, at.lap
    put(trail.rows[int(at.rows) % ROWS], 0, row)
    at.rows, at.unrecorded = at.rows + 1, 0.0
