"""What a model-free agent's network sees, and what its outputs mean."""

import gymnasium as gym
import numpy as np

from srfgp.envs.datasheet import HEAD_SIZE, HEADING, OFFSET, STEERING, VX, VY, YAW_RATE
from srfgp.support.jit import compiled

# s ahead at the present speed. A corner then looks alike at any speed, which a network need not learn.
PREVIEW_TIMES = np.array([0.0, 0.25, 0.5, 0.8, 1.2, 1.6, 2.1, 2.7, 3.5, 4.5])
SLOW = 0.12  # of top speed: below it the preview shrinks no further, and all the steering is in reach
CAR_INPUTS = 9


class View:
    """The env as it is. Both methods take and return rows."""

    def __init__(self, env: gym.Env) -> None:
        self.space = env.observation_space

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        return np.array(observations)

    def actions(self, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return outputs


class RacingView(View):
    """Help for a driver, from the observation and the datasheet alone.

    `thin_preview` gives the car's state, its room on each side, and for each of a few spans of time ahead
    the road's turn and its tightest curvature. `scale_steering` narrows the steering as speed rises, so that
    exploring it does not spin a fast car.
    """

    def __init__(self, env: gym.Env, thin_preview: bool, scale_steering: bool) -> None:
        self.thin_preview, self.scale_steering = thin_preview, scale_steering
        sheet = env.get_wrapper_attr("datasheet")
        self._edges, self._slow = np.array(sheet.preview_edges), SLOW * sheet.top_speed
        self._after_preview = sheet.right_width.stop  # pending actions and obstacles pass unchanged
        self.space = gym.spaces.Box(
            -np.inf, np.inf, self.inputs(np.zeros((1, sheet.observation_size)))[0].shape
        )

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        observations = np.array(observations, np.float32)
        if not self.thin_preview:
            return observations
        return np.hstack(
            [_thin(observations, self._edges, self._slow), observations[:, self._after_preview :]]
        )

    def actions(self, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        actions = outputs.copy()
        if self.scale_steering:
            actions[:, 0] *= self._slow / np.maximum(inputs[:, VX], self._slow)
        return actions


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
