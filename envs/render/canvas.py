"""A pygame surface that also fills smooth-edged, translucent polygons, which `pygame.draw` cannot.

`pygame.draw` also rounds corners to whole pixels, which makes a moving picture shimmer.
"""

import math

import numpy as np
import pygame
from numpy.typing import ArrayLike

from srfgp.support.jit import formula, hot

FRAME_SIZE = (600, 400)  # px, by default
SHADES = 4  # steps of edge coverage: enough to look smooth, and few colours keep GIFs small
RED_BLUE, GREEN = 0xFF00FF, 0x00FF00


def colour(rgb: int, opacity: float = 1.0) -> int:
    """Pack 0xRRGGBB with an opacity."""
    return round(opacity * 255) << 24 | rgb


class Canvas:
    def __init__(self, size: tuple[int, int]) -> None:
        self.width, self.height = size
        self.unit = min(self.width / FRAME_SIZE[0], self.height / FRAME_SIZE[1])  # px: scales text and lines
        self.pixels = np.zeros((self.height, self.width), np.uint32)  # 0xAARRGGBB
        self.surface = pygame.image.frombuffer(self.pixels.data, size, "BGRA")
        self.surface.set_alpha(None)
        self._area = np.zeros((self.height, self.width + 2), np.float32)
        self._spans = np.tile(np.array([self.width, 0]), (self.height, 1))

    def fill(self, polygons: np.ndarray, colours: ArrayLike) -> None:
        """Paint in order, with one packed colour or one each. Rows hold corners as x + iy, in pixels."""
        polygons = np.ascontiguousarray(np.atleast_2d(polygons), np.complex128)
        packed = np.empty(len(polygons), np.int64)
        packed[:] = colours
        _fill(self.pixels, self._area, self._spans, polygons, packed)

    def frame(self) -> np.ndarray:
        """A new RGB array of shape (height, width, 3)."""
        frame = np.empty((self.height, self.width, 3), np.uint8)
        _unpack(self.pixels.ravel(), frame.ravel())
        return frame


@hot
def _unpack(pixels: np.ndarray, channels: np.ndarray) -> None:
    for i in range(len(pixels)):
        channels[3 * i], channels[3 * i + 1], channels[3 * i + 2] = pixels[i] >> 16, pixels[i] >> 8, pixels[i]


@hot
def _fill(
    pixels: np.ndarray, area: np.ndarray, spans: np.ndarray, polygons: np.ndarray, colours: np.ndarray
) -> None:
    """Edges leave signed changes of coverage in `area`; a running sum along each row paints and clears it."""
    height, width = pixels.shape
    for n in range(len(polygons)):
        top, bottom = height, 0
        for corner in range(polygons.shape[1]):
            x0, y0 = polygons[n, corner - 1].real, polygons[n, corner - 1].imag
            x1, y1 = polygons[n, corner].real, polygons[n, corner].imag
            high, low = max(min(y0, y1), 0.0), min(max(y0, y1), height)
            if not (high < low and math.isfinite(x0 + y0 + x1 + y1)):
                continue
            slope, sign = (x1 - x0) / (y1 - y0), 1.0 if y1 > y0 else -1.0
            top, bottom = min(top, int(high)), max(bottom, math.ceil(low))
            for row in range(int(high), math.ceil(low)):
                enter, leave = max(high, row), min(low, row + 1)
                a, b = x0 + (enter - y0) * slope, x0 + (leave - y0) * slope
                first, last = _cross_row(area[row], min(a, b), max(a, b), sign * (leave - enter))
                spans[row, 0], spans[row, 1] = min(spans[row, 0], first), max(spans[row, 1], last)
        for row in range(top, bottom):
            _paint_row(pixels[row], area[row], spans[row, 0], spans[row, 1], colours[n])
            spans[row, 0], spans[row, 1] = width, 0


@formula
def _cross_row(area: np.ndarray, left: float, right: float, rise: float) -> tuple[int, int]:
    """Record an edge that rises by `rise` between two x. What lies off screen counts at the border."""
    width = len(area) - 2
    right = max(right, left + 1e-6)
    density = rise / (right - left)
    area[0] += density * (min(right, 0.0) - min(left, 0.0))
    first, last = int(min(max(left, 0.0), width)), int(min(max(right, 0.0), width - 1))
    for column in range(first, last + 1):
        a, b = max(left, column), min(right, column + 1)
        part, beyond = density * max(b - a, 0.0), (a + b) / 2 - column
        area[column] += part * (1 - beyond)
        area[column + 1] += part * beyond
    return first, last + 2


@formula
def _paint_row(pixels: np.ndarray, area: np.ndarray, column: int, stop: int, paint: int) -> None:
    covered = 0.0
    while column < stop:
        covered += area[column]
        area[column] = 0
        end = column + 1
        while end < stop and area[end] == 0:
            end += 1
        alpha = int(min(abs(covered), 1.0) * SHADES + 0.5) * ((paint >> 24) + 1) // SHADES  # of 256
        run = pixels[column:end]
        if alpha == 256:
            for i in range(len(run)):
                run[i] = paint
        elif alpha:
            for i in range(len(run)):
                red_blue = (run[i] & RED_BLUE) * (256 - alpha) + (paint & RED_BLUE) * alpha
                green = (run[i] & GREEN) * (256 - alpha) + (paint & GREEN) * alpha
                run[i] = 0xFF000000 | (red_blue >> 8) & RED_BLUE | (green >> 8) & GREEN
        column = end
