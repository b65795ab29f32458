"""Colours, packed for `Canvas`."""

import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.render.canvas import colour

GRASS = colour(0x2F5D3F)
VERGE = colour(0x3A6B49)
TREES = np.array([colour(0x244D35), colour(0x2A563A)])  # crown and its lit top
ASPHALT = colour(0x33363D)
WET_ASPHALT = colour(0x1F3350)
MARKING = colour(0x4B4F58)
WHITE = colour(0xF2F3F5)
GREY = colour(0xA3ADB8)
BLACK = colour(0x14161A)
RED = colour(0xDC3F3A)
AMBER = colour(0xFFC14D)
GREEN = colour(0x6FE08F)
BRAKE_LIGHT = colour(0xFF2A1F)
CAR = colour(0xFF8A1F)
PARKED_CAR = colour(0xB4C0D0)
PLAN = colour(0x9BE8FF)
PLAN_SPREAD = colour(0x5CD0FF, 0.25)
SHADOW = colour(0x000000, 0.3)
PANEL = colour(0x14181F)  # opaque, so that a GIF need not redraw it as the road passes
UNLIT = colour(0x303742)


def mix(first: ArrayLike, second: ArrayLike, share: ArrayLike) -> np.ndarray:
    """The colours that lie `share` of the way from `first` to `second`."""
    shifts = np.arange(0, 32, 8)
    start, end = (np.asarray(packed)[..., None] >> shifts & 0xFF for packed in (first, second))
    return (np.rint(start + (end - start) * np.asarray(share)[..., None]).astype(np.int64) << shifts).sum(-1)


_STOPS = np.array([colour(rgb) for rgb in (0x4A5BE8, 0x2FB8E6, 0x4FE08A, 0xF5E03C, 0xFF8A2B, 0xF5333F)])
SPEEDS = mix(_STOPS[:-1, None], _STOPS[1:, None], np.linspace(0, 1, 5)[:-1]).ravel()  # slow to fast
OLD_SPEEDS = mix(SPEEDS, ASPHALT, 0.6)


def speed_levels(shares: np.ndarray) -> np.ndarray:
    """Indices into `SPEEDS`, for speeds as shares of the scale's top."""
    return np.minimum((shares * len(SPEEDS)).astype(int), len(SPEEDS) - 1)
