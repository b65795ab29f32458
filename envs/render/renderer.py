"""Puts the layers together."""

import math
import numbers

import numpy as np
import pygame

from srfgp.envs.render import cars
from srfgp.envs.render.camera import Camera
from srfgp.envs.render.canvas import FRAME_SIZE, Canvas
from srfgp.envs.render.panels import Panels
from srfgp.envs.render.road import Road
from srfgp.envs.render.window import Window
from srfgp.envs.scene import Scene
from srfgp.envs.simulation.car import GRAVITY

WINDOW_SIZE = (960, 640)
MIN_SIDE, MAX_SIDE = 16, 8192  # px
STRAIGHT_SHARE = 0.1  # of a lap; the colour scale ends at the speed from which a car stops in this distance


class Renderer:
    """Draws `env.unwrapped.scene`. The env keeps one; make your own for another size or a second view.

    mode: "rgb_array" or "human".
    size: width and height in pixels; by default 600×400 for an array and 960×640 for a window.
    """

    def __init__(self, mode: str = "rgb_array", size: tuple[int, int] | None = None) -> None:
        if mode not in ("human", "rgb_array"):
            raise ValueError(f"mode must be 'human' or 'rgb_array', not {mode!r}")
        if size is None:
            size = WINDOW_SIZE if mode == "human" else FRAME_SIZE
        if np.shape(size) != (2,) or not all(
            isinstance(side, numbers.Integral) and MIN_SIDE <= side <= MAX_SIDE for side in size
        ):
            raise ValueError(f"size is a width and a height of {MIN_SIDE} to {MAX_SIDE} pixels, not {size!r}")
        size = (int(size[0]), int(size[1]))
        self._canvas = Canvas(size)
        self._window = Window(size) if mode == "human" else None
        self._road: Road | None = None

    @property
    def closed(self) -> bool:
        """Whether the window has been closed. Drawing then does nothing."""
        return self._window is not None and self._window.closed

    def draw(self, scene: Scene) -> np.ndarray | None:
        """Return a new (height, width, 3) array, or show the scene in the window for one step's time."""
        if self._window is None:
            self._paint(scene, self._canvas.surface.get_size(), "")
            return self._canvas.frame()
        self._window.show(lambda size, caption: self._paint(scene, size, caption), scene.dt)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()

    def _paint(self, scene: Scene, size: tuple[int, int], caption: str) -> pygame.Surface:
        if size != self._canvas.surface.get_size():
            self._canvas = Canvas(size)
        if self._road is None or self._road.track is not scene.track:
            self._road = Road(scene.track)
        straight = STRAIGHT_SHARE * scene.track.length
        top_speed = min(scene.car.top_speed, math.sqrt(2 * scene.car.friction * GRAVITY * straight))
        camera = Camera(self._canvas, scene, self._road.width)
        self._road.draw(camera, scene)
        cars.draw_trail(camera, scene, top_speed)
        cars.draw_plan(camera, scene)
        cars.draw_cars(camera, scene)
        panels = Panels(self._canvas)
        panels.lap_times(scene)
        panels.speed(scene, top_speed)
        panels.minimap(scene, self._road.centre, top_speed)
        panels.notices(scene, caption)
        return self._canvas.surface
