"""Wet patches: stretches of the lap, across its whole width, with less grip."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from srfgp.support.jit import formula

MAX_PATCHES = 1000
LENGTHS = (20.0, 60.0)  # m for "gt", of a patch that the seed places
GRIPS = (0.5, 0.8)  # factors on friction


def as_patches(patches: int | ArrayLike) -> int | np.ndarray:
    """Return the count of patches to place, or a user's own rows (n, 3), checked and made floats."""
    if isinstance(patches, numbers.Integral) and 0 <= int(patches) <= MAX_PATCHES:
        return int(patches)
    try:
        rows = np.array(patches, dtype=float)
    except (TypeError, ValueError):
        rows = np.array(np.nan)
    if not rows.size:
        return 0
    if rows.shape[1:] != (3,) or len(rows) > MAX_PATCHES or not np.isfinite(rows).all():
        raise ValueError(
            f"wet_patches must be a count or rows of (start, length, grip), up to {MAX_PATCHES:,}, "
            f"not {patches!r}"
        )
    for start, length, grip in rows:
        if not (length > 0 and 0 < grip <= 1):
            raise ValueError(
                "wet_patches need a positive length and a grip above 0 and at most 1, "
                f"but the one at {start:g} m has {length:g} and {grip:g}"
            )
    return rows


def place_patches(count: int, lap: float, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Start, length and grip (count, 3) of patches anywhere on a lap of `lap` m."""
    return rng.uniform((0.0, scale * LENGTHS[0], GRIPS[0]), (lap, scale * LENGTHS[1], GRIPS[1]), (count, 3))


@formula
def patch_grip(patches: np.ndarray, distance: float, lap: float) -> float:
    """Factor on friction at `distance`, from flattened rows. Of overlapping ones, the wettest counts."""
    grip = 1.0
    for first in range(0, len(patches), 3):
        if (distance - patches[first]) % lap < patches[first + 1]:
            grip = min(grip, patches[first + 2])
    return grip
