"""What moves: the car, its trail and its plan. Parked cars share the car's shape."""

import numpy as np

from srfgp.envs.render import theme
from srfgp.envs.render.camera import Camera, as_complex, rectangle, ribbon, strokes
from srfgp.envs.scene import Scene
from srfgp.envs.simulation.car import Car

FRESH_STEPS = 200  # of the trail, at full brightness; the lap before shows faintly
DEVIATIONS = 2.0  # the plan's band reaches this far to each side


def _mirrored(*half: complex) -> np.ndarray:
    return np.concatenate((half, np.conj(half[::-1])))


# Real parts are shares of the car's length, and imaginary parts of its width.
BODY = _mirrored(0.5 + 0.2j, 0.44 + 0.38j, 0.3 + 0.46j, 0.42j, -0.3 + 0.48j, -0.48 + 0.4j)
CABIN = _mirrored(0.22 + 0.12j, 0.17 + 0.32j, -0.1 + 0.33j, -0.3 + 0.24j)
ROOF = _mirrored(0.06 + 0.12j, 0.04 + 0.27j, -0.1 + 0.28j, -0.19 + 0.23j)
WING = rectangle(-0.52, -0.42, -0.5, 0.5)
WHEEL = rectangle(-0.085, 0.085, -0.1, 0.1)


def draw_trail(camera: Camera, scene: Scene, top_speed: float) -> None:
    points = as_complex(scene.trail)
    steps = np.flatnonzero(camera.sees(points[1:], scene.car.length))
    levels = theme.speed_levels(scene.trail[steps, 2] / top_speed)
    colours = np.where(steps < len(points) - FRESH_STEPS, theme.OLD_SPEEDS[levels], theme.SPEEDS[levels])
    width = max(0.4 * scene.car.width, 2 * camera.line)
    camera.fill(strokes(points[steps], points[steps + 1], width), colours)


def draw_plan(camera: Camera, scene: Scene) -> None:
    if scene.plan is None:
        return
    plan = np.array(scene.plan)
    distance, offset, spread = plan[:, np.isfinite(plan).all(axis=0)]
    band = np.minimum(DEVIATIONS * np.abs(spread), camera.radius)
    left, line, right = as_complex(scene.track.points(distance, offset + np.outer((1, 0, -1), band)))
    camera.fill(ribbon(left, right), theme.PLAN_SPREAD)
    camera.fill(strokes(line[:-1], line[1:], 1.5 * camera.line), theme.PLAN)


def draw_cars(camera: Camera, scene: Scene) -> None:
    for pose in scene.obstacles[camera.sees(as_complex(scene.obstacles), scene.car.length)]:
        _draw_car(camera, scene.car, tuple(pose), theme.PARKED_CAR, steering=0.0, braking=False)
    paint = theme.RED if scene.crashed else theme.CAR
    _draw_car(camera, scene.car, scene.pose, paint, scene.steering, braking=scene.pedal < -0.05)


def _draw_car(
    camera: Camera, car: Car, pose: tuple[float, ...], paint: int, steering: float, braking: bool
) -> None:
    def sized(shape: np.ndarray) -> np.ndarray:
        return shape.real * car.length + 1j * car.width * shape.imag

    place, turn = complex(*pose[:2]), np.exp(1j * pose[2])
    hubs = np.add.outer((car.front_axle, -car.rear_axle), (0.44j * car.width, -0.44j * car.width))
    wheels = hubs.reshape(4, 1) + np.exp(1j * steering * np.array([[1], [1], [0], [0]])) * sized(WHEEL)
    body = place + turn * sized(BODY)
    camera.fill(body + (0.15 - 0.15j) * car.width, theme.SHADOW)
    camera.fill(place + turn * wheels, theme.BLACK)
    camera.fill(body, paint)
    camera.fill(place + turn * sized(np.stack((CABIN, ROOF))), (theme.BLACK, paint))
    camera.fill(place + turn * sized(WING), theme.BRAKE_LIGHT if braking else theme.WHITE)
