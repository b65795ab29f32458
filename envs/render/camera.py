"""The follow camera, and the shapes that layers share. Points are complex: x + iy."""

import numpy as np
from numpy.typing import ArrayLike

from srfgp.envs.render.canvas import Canvas
from srfgp.envs.scene import Scene
from srfgp.envs.simulation.car import DT

STEADYING = 30  # steps over which the camera averages the car's motion
VIEW_LENGTHS, VIEW_SECONDS = 9.0, 1.3  # the view's short side: this many car lengths, plus this much travel
VIEW_WIDTHS = 2.5  # and at least this many track widths
LEAD_SECONDS = 0.7  # the camera looks this far ahead


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def rectangle(back: float, front: float, right: float, left: float) -> np.ndarray:
    return np.array([back + 1j * right, front + 1j * right, front + 1j * left, back + 1j * left])


def circle(corners: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(corners) / corners)


def ribbon(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """One polygon between two lines."""
    return np.concatenate((left, right[..., ::-1]), axis=-1)


def strokes(starts: np.ndarray, ends: np.ndarray, width: float) -> np.ndarray:
    """A rectangle along each segment. Its ends stick out, so that neighbours join without a seam."""
    along = np.exp(1j * np.angle(ends - starts))[:, None] * (width / 2)
    return np.hstack((starts[:, None] + along * [-1 + 1j, -1 - 1j], ends[:, None] + along * [1 - 1j, 1 + 1j]))


class Camera:
    """Paints world shapes, north up. It depends on the scene alone, so drawing twice gives one picture."""

    def __init__(self, canvas: Canvas, scene: Scene, track_width: float) -> None:
        recent = scene.trail[-STEADYING:]
        here = complex(*scene.pose[:2])
        velocity = (here - complex(*recent[0, :2])) / (STEADYING * DT)
        view = VIEW_LENGTHS * scene.car.length + VIEW_SECONDS * recent[:, 2].mean()
        self.canvas = canvas
        self.centre = here + LEAD_SECONDS * velocity
        self.pixel = max(view, VIEW_WIDTHS * track_width) / min(canvas.width, canvas.height)  # m
        self.radius = self.pixel * abs(complex(canvas.width, canvas.height)) / 2  # m, to a corner
        self.line = self.pixel * canvas.unit  # m: the thinnest line worth drawing

    def sees(self, points: np.ndarray, margin: float) -> np.ndarray:
        return np.abs(points - self.centre) < self.radius + margin

    def fill(self, polygons: np.ndarray, colours: ArrayLike) -> None:
        middle = complex(self.canvas.width, self.canvas.height) / 2
        self.canvas.fill(np.conj(polygons - self.centre) / self.pixel + middle, colours)
