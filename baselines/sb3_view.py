"""What a model-free agent's network sees, and what its outputs mean."""

import math

import gymnasium as gym
import numpy as np

from srfgp.agents.tasks.view import DriverView
from srfgp.envs.datasheet import HEAD_SIZE, HEADING, OFFSET, STEERING, VX, VY
from srfgp.support.jit import compiled

TURN_MEMORY = 30.0  # m of road that decide which way it mostly turns
PEDAL_GAIN, PEDAL_BIAS = 1.4, 0.2  # so that exploring reaches the floor, and an untrained car moves
AIM_TIMES = np.array([0.4, 0.7, 1.0, 1.4, 2.0])  # s ahead
AIM_SCALE = 20.0  # m/s², past which the cornering that an aim needs is squashed
FAR_TIME = 0.5  # s ahead, from which a corner is one to brake for


class View:
    """The env as it is. The methods take and return rows."""

    def __init__(self, env: gym.Env) -> None:
        self.space = env.observation_space

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        return np.array(observations)

    def careful(self, observations: np.ndarray) -> np.ndarray:
        """The observations that a policy gets when it is not exploring."""
        return observations

    def actions(self, observations: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return outputs


class RacingView(View):
    """A `DriverView`, with both axles' slip and the accelerations that the road ahead asks for.

    It is mirrored so that the road always turns left, which halves what there is to learn.
    Without its exploration noise a policy turns tighter and clips apexes, so it is then shown each edge
    `edge_reserve` wheelbases nearer.
    """

    def __init__(self, env: gym.Env, edge_reserve: float = 0.0) -> None:
        self._driver = driver = DriverView(env)
        sheet, edges = driver.sheet, driver.edges
        widths = np.r_[sheet.left_width, sheet.right_width]
        self._reserve = np.zeros(sheet.observation_size, np.float32)
        self._reserve[widths] = edge_reserve * (sheet.front_axle + sheet.rear_axle)
        self._turn_weights = np.diff(edges) * np.exp(-edges[:-1] / TURN_MEMORY)
        self._mirror_order = order = np.arange(sheet.observation_size)
        order[widths] = np.r_[sheet.right_width, sheet.left_width]
        self._mirror_signs = signs = np.ones(sheet.observation_size, np.float32)
        signs[VY : sheet.curvature.stop] = -1
        signs[sheet.pending_actions][::2] = -1  # steering
        signs[sheet.obstacles][1::2] = -1  # offsets
        self.space = gym.spaces.Box(-np.inf, np.inf, self.inputs(np.zeros((1, len(order))))[0].shape)

    def careful(self, observations: np.ndarray) -> np.ndarray:
        return observations - self._reserve

    def _turns_right(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, self._driver.sheet.curvature] @ self._turn_weights < 0

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        driver, seen = self._driver, np.array(observations, np.float32)
        right = self._turns_right(seen)
        seen[right] = seen[right][:, self._mirror_order] * self._mirror_signs
        front_slip = seen[:, STEERING] - driver.course(seen, driver.sheet.front_axle)
        rear_slip = -driver.course(seen, -driver.sheet.rear_axle)
        demands = _demands(seen, driver.edges, driver.slow)
        return np.column_stack([driver.inputs(seen), front_slip, rear_slip, demands])

    def actions(self, observations: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        steering = np.where(self._turns_right(observations), -outputs[:, 0], outputs[:, 0])
        pedal = PEDAL_GAIN * outputs[:, 1] + PEDAL_BIAS
        return self._driver.actions(observations, np.column_stack([steering, pedal]))


@compiled()
def _demands(observations: np.ndarray, edges: np.ndarray, slow: float) -> np.ndarray:
    rows = np.zeros((len(observations), 3 + 3 * len(AIM_TIMES)), np.float32)
    for i in range(len(observations)):
        speed = max(observations[i, VX], slow)
        _write_grip_needed(observations[i], edges, speed, rows[i, :3])
        _write_aims(observations[i], edges, speed, rows[i, 3:].reshape(3, -1))
    return rows


@compiled()
def _write_grip_needed(seen: np.ndarray, edges: np.ndarray, speed: float, needed: np.ndarray) -> None:
    """The root of the grip that lets the car slow down for every corner ahead.

    It is found for brakes half as strong as the cornering, as strong, and that for far corners, smoothed.
    """
    curvature = seen[HEAD_SIZE : HEAD_SIZE + len(edges) - 1]
    for k in range(len(curvature)):
        bend = abs(curvature[k])
        needed[0] = max(needed[0], bend / (1 + edges[k] * bend))
        needed[1] = max(needed[1], bend / (1 + 2 * edges[k] * bend))
        if edges[k] > FAR_TIME * speed and k + 1 < len(curvature):
            bend = abs(curvature[k - 1] + curvature[k] + curvature[k + 1]) / 3
            needed[2] = max(needed[2], bend / (1 + 2 * edges[k] * bend))
    needed[:] = speed * np.sqrt(needed)


@compiled()
def _write_aims(seen: np.ndarray, edges: np.ndarray, speed: float, aims: np.ndarray) -> None:
    """By each of `AIM_TIMES`, the steady cornering that grazes each edge, and that meets the centre line."""
    segments, aim = len(edges) - 1, 0
    x, y, bearing = 0.0, -float(seen[OFFSET]), 0.0  # of the centre line, from the car and along the road
    course = seen[HEADING] + seen[VY] / speed
    cos, sin = math.cos(course), math.sin(course)
    most, least = np.inf, -np.inf

    def cornering(x: float, y: float) -> float:
        return 2 * speed**2 * (y * cos - x * sin) / (x * x + y * y + 1e-3)

    for k in range(segments):
        length = edges[k + 1] - edges[k]
        turn = seen[HEAD_SIZE + k] * length
        x, y = x + length * math.cos(bearing + turn / 2), y + length * math.sin(bearing + turn / 2)
        bearing += turn
        left, right = seen[HEAD_SIZE + segments + k], seen[HEAD_SIZE + 2 * segments + k]
        most = min(most, cornering(x - left * math.sin(bearing), y + left * math.cos(bearing)))
        least = max(least, cornering(x + right * math.sin(bearing), y - right * math.cos(bearing)))
        while edges[k + 1] >= AIM_TIMES[aim] * speed:
            for row, value in enumerate((most, least, cornering(x, y))):
                aims[row, aim] = math.tanh(value / AIM_SCALE)
            aim += 1
            if aim == len(AIM_TIMES):
                return
