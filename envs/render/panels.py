"""The read-outs over the picture: lap times, conditions, speed and the minimap.

Places are complex, x + iy from the top left, in units of one pixel of a 600×400 frame.
"""

import functools
import math
import re

import numpy as np
import pygame

from srfgp.envs.render import theme
from srfgp.envs.render.camera import as_complex, circle, rectangle, strokes
from srfgp.envs.render.canvas import Canvas
from srfgp.envs.scene import Scene
from srfgp.envs.simulation.car import DT

MARGIN, PADDING, ROUNDING = 8, 8, 6
SMALL, LARGE = 10, 20  # font sizes
ROW = 14
LISTED_LAPS = 4
MAP_SIDE, MAP_POINTS, MAP_STRIDE = 104, 200, 6  # the stride is in steps of the trail
DOT = circle(10)
ARCS = np.exp(0.5j * np.pi * (np.arange(4)[:, None] + np.linspace(0, 1, 4)))


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"


def condition_labels(scene: Scene) -> list[str]:
    """A line for everything that differs from the car as built, on a dry road."""
    *factors, offset = scene.conditions
    names = (name.replace("_", " ").upper() for name in scene.conditions._fields)
    labels = [f"{name} {x:.0%}" for name, x in zip(names, factors, strict=False) if round(100 * x) != 100]
    if offset:
        labels.append(f"STEERING OFFSET {math.degrees(offset):+.1f}°")
    return labels


@functools.lru_cache(maxsize=512)
def _lettering(text: str, size: int, packed: int) -> pygame.Surface:
    pygame.font.init()  # no font is kept, since another library may shut pygame down at any time
    font = pygame.font.Font(pygame.font.get_default_font(), size)
    return font.render(text, True, pygame.Color(*(packed & 0xFFFFFF).to_bytes(3)))


class Panels:
    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._right, self._bottom = canvas.width / canvas.unit - MARGIN, canvas.height / canvas.unit - MARGIN

    def lap_times(self, scene: Scene) -> None:
        first = max(scene.laps - LISTED_LAPS, 0)
        rows = [(f"LAP {lap}", time) for lap, time in enumerate(scene.lap_times[first:], first + 1)]
        best = min(scene.lap_times, default=None)
        if best is not None and best not in scene.lap_times[first:]:
            rows[0] = ("BEST", best)
        corner, width = complex(MARGIN, MARGIN), 112
        self._panel(corner, width, 48 + ROW * len(rows))
        corner += PADDING + 7j
        self._text(f"LAP {scene.laps + 1}", corner, theme.GREY)
        self._text(clock(scene.lap_clock), corner + 14j, theme.WHITE, LARGE)
        for row, (name, time) in enumerate(rows):
            place, paint = corner + 1j * (38 + ROW * row), theme.GREEN if time == best else theme.GREY
            self._text(name, place, paint)
            self._text(clock(time), place + width - 2 * PADDING, paint, anchor=1)

    def speed(self, scene: Scene, top_speed: float) -> None:
        """The bar is also the key to the trail's colours."""
        corner, width = complex(MARGIN, self._bottom - 58), 112
        self._panel(corner, width, 58)
        corner += PADDING + 7j
        digits = 0 if top_speed > 30 else 1
        self._text(f"{scene.speed:.{digits}f}", corner + 40, theme.WHITE, LARGE, anchor=1)
        self._text("m/s", corner + 43 + 8j, theme.GREY)
        cells = np.arange(len(theme.SPEEDS))
        pitch = (width - 2 * PADDING) / len(cells)
        lit = cells < scene.speed / top_speed * len(cells)
        bar = corner + 25j + pitch * cells[:, None] + rectangle(0, pitch - 1, 0, 6)
        self._fill(bar, np.where(lit, theme.SPEEDS, theme.OLD_SPEEDS))
        self._text("0", corner + 35j, theme.GREY)
        self._text(f"{top_speed:.0f}", corner + width - 2 * PADDING + 35j, theme.GREY, anchor=1)
        for left, travel, paint in ((79, -scene.pedal, theme.RED), (89, scene.pedal, theme.GREEN)):
            pedal = np.stack((rectangle(0, 6, -18, 0), rectangle(0, 6, -18 * max(travel, 0), 0)))
            self._fill(corner + left + 19j + pedal, np.array((theme.UNLIT, paint)))

    def notices(self, scene: Scene, caption: str) -> None:
        """Conditions at the top, a crash above the middle, and the window's caption at the bottom."""
        middle = (self._right + MARGIN) / 2
        for row, label in enumerate(condition_labels(scene)):
            self._badge(label, complex(middle, MARGIN + 22 * row), theme.AMBER, anchor=0.5)
        if scene.crashed:
            self._badge("CRASHED", complex(middle, self._bottom / 4), theme.RED, LARGE, anchor=0.5)
        if caption:
            self._badge(caption, complex(self._right, self._bottom - 20), theme.GREY, anchor=1)

    def minimap(self, scene: Scene, centre_line: np.ndarray, top_speed: float) -> None:
        outline = centre_line[:: max(len(centre_line) // MAP_POINTS, 1)]
        low = complex(outline.real.min(), outline.imag.max())
        extent = np.conj(complex(outline.real.max(), outline.imag.min()) - low)
        zoom = MAP_SIDE / max(extent.real, extent.imag)
        size = zoom * extent + 3 * PADDING * (1 + 1j)
        corner = complex(self._right - size.real, MARGIN)

        def mapped(points: np.ndarray) -> np.ndarray:
            return corner + 1.5 * PADDING * (1 + 1j) + zoom * np.conj(points - low)

        self._panel(corner, size.real, size.imag)
        outline = mapped(outline)
        self._fill(strokes(outline, np.roll(outline, 1), 3.5), theme.MARKING)
        lag = round(scene.time / DT) % MAP_STRIDE  # each frame picks the same steps, or the line would crawl
        trail = np.vstack((scene.trail[-1 - lag :: -MAP_STRIDE][::-1], scene.trail[-1]))
        points = mapped(as_complex(trail))
        self._fill(
            strokes(points[:-1], points[1:], 2), theme.SPEEDS[theme.speed_levels(trail[1:, 2] / top_speed)]
        )
        self._fill(mapped(as_complex(scene.obstacles))[:, None] + 2 * DOT, theme.PARKED_CAR)
        self._fill(points[-1] + np.outer((4.5, 3), DOT), np.array((theme.WHITE, theme.CAR)))

    def _fill(self, polygons: np.ndarray, colours: np.ndarray | int) -> None:
        self._canvas.fill(polygons * self._canvas.unit, colours)

    def _panel(self, corner: complex, width: float, height: float) -> None:
        inner = np.roll(rectangle(ROUNDING, width - ROUNDING, ROUNDING, height - ROUNDING), 2)
        self._fill((corner + inner[:, None] + ROUNDING * ARCS).ravel(), theme.PANEL)

    def _badge(self, text: str, place: complex, paint: int, size: int = SMALL, *, anchor: float) -> None:
        width = sum(piece.get_width() for piece in self._pieces(text, size, paint)) / self._canvas.unit
        corner = place - anchor * (width + 2 * PADDING)
        self._panel(corner, width + 2 * PADDING, size + 10)
        self._text(text, corner + PADDING + 5j, paint, size)

    def _text(self, text: str, place: complex, paint: int, size: int = SMALL, *, anchor: float = 0) -> None:
        """`anchor` is the share of the text that lies left of `place`."""
        pieces = self._pieces(text, size, paint)
        place = place * self._canvas.unit - anchor * sum(piece.get_width() for piece in pieces)
        for piece in pieces:
            self._canvas.surface.blit(piece, (round(place.real), round(place.imag)))
            place += piece.get_width()

    def _pieces(self, text: str, size: int, paint: int) -> list[pygame.Surface]:
        """Digits go one by one, so that a running clock finds them all in the cache."""
        pixels = max(round(size * self._canvas.unit), 1)
        return [_lettering(piece, pixels, paint) for piece in re.findall(r"\d|\D+", text)]
