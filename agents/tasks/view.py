"""A short form of RandomTrack-v0's observation and a gentler form of its action, from the datasheet alone.

The model-free baselines and `ViewTask` both learn through it.
"""

from typing import Any

import numpy as np

from srfgp.envs.datasheet import HEAD_SIZE, HEADING, OFFSET, STEERING, VX, VY, YAW_RATE, Datasheet, is_racing
from srfgp.support.jit import compiled

# s ahead at the present speed. A corner then looks alike at any speed, which need not be learned.
PREVIEW_TIMES = np.array([0.0, 0.25, 0.5, 0.8, 1.2, 1.6, 2.1, 2.7, 3.5, 4.5])
SLOW = 0.12  # of top speed: below it the preview shrinks no further
STEERING_REACH = 0.2  # rad either side of the front wheels' direction of travel
CAR_INPUTS = 9


class DriverView:
    """Inputs are the car's state, its room on each side, and the road's turn and tightest curvature in each
    of a few spans of time ahead. Steering is relative to where the front wheels are going, so a centred
    output catches a slide. All methods take and return rows.
    """

    def __init__(self, env: Any) -> None:
        if not is_racing(env):
            raise ValueError("a driver's view needs an env with a datasheet, such as RandomTrack-v0")
        self.sheet: Datasheet = env.get_wrapper_attr("datasheet")
        self.edges, self.slow = np.array(self.sheet.preview_edges), SLOW * self.sheet.top_speed

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        """Pending actions and obstacles follow unchanged."""
        thinned = _thin(np.asarray(observations, np.float32), self.edges, self.slow)
        return np.hstack([thinned, observations[:, self.sheet.right_width.stop :]])

    def velocities(self, inputs: np.ndarray) -> np.ndarray:
        """The observation's first three columns, which are all that the methods below read."""
        vx, slip, yaw_rate = inputs[:, :3].T
        return np.column_stack([vx, slip * np.maximum(vx, self.slow), yaw_rate])

    def course(self, observations: np.ndarray, ahead: float) -> np.ndarray:
        """About the angle, rad, between the body and the travel of a point `ahead` of the centre of mass."""
        sideways = observations[:, VY] + ahead * observations[:, YAW_RATE]
        return sideways / np.maximum(observations[:, VX], self.slow)

    def actions(self, observations: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        steering = self.course(observations, self.sheet.front_axle) + STEERING_REACH * outputs[:, 0]
        return np.column_stack([steering / self.sheet.max_steering, outputs[:, 1]]).clip(-1.0, 1.0)

    def outputs(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The inverse of `actions`."""
        slip = actions[:, 0] * self.sheet.max_steering - self.course(observations, self.sheet.front_axle)
        return np.column_stack([slip / STEERING_REACH, actions[:, 1]])


@compiled()
def _thin(observations: np.ndarray, edges: np.ndarray, slow: float) -> np.ndarray:
    segments, spans = len(edges) - 1, len(PREVIEW_TIMES) - 1
    rows = np.empty((len(observations), CAR_INPUTS + 2 * spans), np.float32)
    for i in range(len(observations)):
        seen = observations[i].astype(np.float64)
        speed = max(seen[VX], slow)
        slip = seen[VY] / speed
        rows[i, :CAR_INPUTS] = (
            seen[VX],
            slip,
            seen[YAW_RATE],
            seen[YAW_RATE] * speed,
            seen[STEERING],
            seen[HEADING],
            (seen[HEADING] + slip) * speed,
            seen[HEAD_SIZE + segments] - seen[OFFSET],
            seen[HEAD_SIZE + 2 * segments] + seen[OFFSET],
        )
        k = 0
        for span in range(spans):
            near, far = speed * PREVIEW_TIMES[span], speed * PREVIEW_TIMES[span + 1]
            turn = tightest = 0.0
            while k < segments:
                curvature = seen[HEAD_SIZE + k]
                turn += curvature * (min(far, edges[k + 1]) - max(near, edges[k]))
                tightest = max(tightest, abs(curvature))
                if edges[k + 1] > far:
                    break
                k += 1
            rows[i, CAR_INPUTS + span] = turn
            rows[i, CAR_INPUTS + spans + span] = speed * np.sqrt(tightest)
    return rows
