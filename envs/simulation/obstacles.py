"""Where parked cars stand. They are the size of the driven car, and line up with the track."""

import numpy as np

from srfgp.envs.simulation.car import Car
from srfgp.envs.tracks.generator import SHORTEST
from srfgp.envs.tracks.geometry import LEFT, RIGHT
from srfgp.envs.tracks.track import Track

MAX_OBSTACLES = 1000
OBSTACLE_SLOTS = 4  # the nearest ahead that are observed

# In car lengths.
CLEAR_AHEAD = 14.0  # of the start
CLEAR_BEHIND = 5.0
SEPARATION = 7.0  # room to cross from one side of the track to the other
# In car widths.
WAY_THROUGH = 1.25  # left for the driven car's centre, between a contact and the edge


def check_room(count: int, car: Car, track: Track | None) -> None:
    """Refuse parked cars that might not leave a way through. None stands for any random track."""
    if not count:
        return
    length = SHORTEST * car.scale if track is None else track.length
    most = max(0, int((length / car.length - CLEAR_AHEAD - CLEAR_BEHIND) / SEPARATION) + 1)
    if count > most:
        raise ValueError(
            f"obstacles={count} leaves no way through: at most {most} fit on a lap of {length:.0f} m"
        )
    needed = (1 + WAY_THROUGH) * car.width
    if track is not None and (narrowest := (track.table[:, LEFT] + track.table[:, RIGHT]).min()) < needed:
        raise ValueError(f"obstacles need a track {needed:.3g} m wide, and this narrows to {narrowest:.3g} m")


def park_cars(count: int, car: Car, track: Track, start: float, rng: np.random.Generator) -> np.ndarray:
    """Distance and offset (count, 2) of each parked car, in the order met from `start`."""
    slack = track.length - car.length * (CLEAR_AHEAD + CLEAR_BEHIND + SEPARATION * (count - 1))
    ahead = np.sort(rng.uniform(0, slack, count)) + car.length * (CLEAR_AHEAD + SEPARATION * np.arange(count))
    distance = (start + ahead) % track.length
    alongside = distance[:, None] + car.length * np.linspace(-1, 1, 9)
    left, right = (width.min(axis=1) for width in track.widths(alongside))
    # Measured from the edge that it is passed on. If the track is narrow, the body overhangs the other.
    nearest = (1 + WAY_THROUGH) * car.width
    from_edge = rng.uniform(nearest, np.maximum(nearest, left + right - car.width / 2))
    return np.column_stack([distance, np.where(rng.random(count) < 0.5, left - from_edge, from_edge - right)])
