"""ROS occupancy maps: a YAML file and its image, read by map_server's rules."""

import cmath
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from srfgp.envs.tracks.corridor import find_road
from srfgp.envs.tracks.source import Grid, Source, blaming
from srfgp.support.files import PathLike

MAX_PIXELS = 64_000_000
MAX_BYTES = 1_000_000  # of the YAML file
MODES = ("trinary", "scale", "raw")


def read_map(path: PathLike, start: Sequence[float] | None) -> Source:
    with blaming(path):
        settings = _settings(path)
        x, y, yaw = _numbers(settings["origin"], "origin", (3,))
        (resolution,) = _numbers(settings["resolution"], "resolution", (1,))
        if resolution <= 0:
            raise ValueError(f"the resolution must be positive, not {resolution:g}")
        free = _free_pixels(image_path(path), settings)[::-1]
        grid = Grid(free, complex(x, y), cmath.rect(resolution, yaw))
        hint = settings.get("start") if start is None else start
        pose = None if hint is None else _numbers(hint, "start", (2, 3))
        return Source(Path(path).stem, find_road(grid, pose), {}, grid)


def image_path(path: PathLike) -> Path:
    return Path(path).parent / str(_settings(path)["image"])


def _settings(path: PathLike) -> dict[str, Any]:
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError("it is far too large to be a ROS map's YAML file")
    try:
        settings = yaml.safe_load(Path(path).read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {' '.join(str(error).split())}") from None
    keys = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
    if missing := [key for key in keys if not isinstance(settings, dict) or settings.get(key) is None]:
        raise ValueError(f"it is not a ROS map, because it has no {', '.join(missing)}")
    return settings


def _numbers(value: Any, name: str, counts: tuple[int, ...]) -> list[float]:
    try:
        numbers = np.array(value, float).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if len(numbers) not in counts or not np.isfinite(numbers).all():
        wanted = "a number" if counts == (1,) else f"{' or '.join(map(str, counts))} numbers"
        raise ValueError(f"the {name} must be {wanted}, not {value!r}")
    return numbers.tolist()


def _free_pixels(path: Path, settings: dict[str, Any]) -> np.ndarray:
    """Those that map_server gives the value 0. Unknown ones count as walls."""
    mode = str(settings.get("mode", "trinary")).lower()
    if mode not in MODES:
        raise ValueError(f"the mode must be one of {', '.join(MODES)}, not {mode!r}")
    negate, free, occupied = (
        _numbers(settings[key], key, (1,))[0] for key in ("negate", "free_thresh", "occupied_thresh")
    )
    colours, alpha = _channels(path)
    sums, channels = colours.sum(axis=2, dtype=np.uint16), colours.shape[2]
    if alpha is not None and mode == "trinary":
        sums, channels = sums * (3 // channels) + alpha, 4
    shades = np.arange(255 * channels + 1) / channels
    occupancy = (shades if negate else 255 - shades) / 255
    is_free = shades.round() == 0 if mode == "raw" else (occupancy < free) & (occupancy <= occupied)
    return is_free[sums] & (alpha == 255) if alpha is not None and mode == "scale" else is_free[sums]


def _channels(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """The image's grey or colours as bytes (rows, columns, 1 or 3), and its opacity if it has one."""
    too_large = ValueError(
        f"its image has more than {MAX_PIXELS // 10**6} million pixels, which is the limit"
    )
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            try:
                image.load()
            except ValueError as error:
                raise OSError(error) from None
            if image.mode.startswith("I"):  # 16 bits
                return (np.asarray(image) >> 8).astype(np.uint8)[..., None], None
            if image.has_transparency_data:
                pixels = np.asarray(image.convert("RGBA"))
                return pixels[..., :3], pixels[..., 3]
            return np.atleast_3d(np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))), None
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError) as error:
        raise ValueError(
            f"its image {path} cannot be read: {getattr(error, 'strerror', '') or error}"
        ) from None
