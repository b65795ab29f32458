"""The Gymnasium wrapper."""

from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.baselines.safety.guard import guard
from srfgp.baselines.safety.value import COURSE, CURVATURE, GAP, SPEED, find_value
from srfgp.envs.env import RandomTrackEnv, checked_action
from srfgp.support.files import PathLike, save_figure

GRIP_COUNTED = 0.95  # the rest is a reserve, with which the real car beats its predicted manoeuvre


class SafetyFilter(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Passes an action through unless the car could then not be kept on the track. docs/safety.md has more.

    `info["intervened"]` says whether it changed the action, and `info["applied_action"]` what the env got.

    grip: the least that the road will offer, as the env's `grip` counts it. By default it is the env's own,
        and its scenario at its worst. An env whose grip is a function needs it.
    """

    def __init__(self, env: gym.Env, grip: float | None = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, grip=grip)
        super().__init__(env)
        core = env.unwrapped
        if not isinstance(core, RandomTrackEnv) or env.observation_space != core.observation_space:
            raise ValueError(
                "SafetyFilter wraps RandomTrack-v0, before any wrapper that changes observations"
            )
        if core.plant is not None:
            raise ValueError(
                "SafetyFilter needs the built-in car's equations, and the env has a plant instead"
            )
        car, sheet = core.worst_car(grip), core.datasheet
        car = car._replace(friction=GRIP_COUNTED * car.friction)
        self.value, self.interventions = find_value(car), 0
        scratch = np.zeros(sheet.segments + 1)
        self._settings = np.array(
            [*car, np.sqrt(car.scale), sheet.action_delay, *sheet.preview_edges, *scratch]
        )
        self._grid = np.concatenate(self.value.axes)
        self._observation: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = observation.astype(np.float64)
        return observation, info

    def step(self, action: Any) -> Any:
        if self._observation is None:
            raise gym.error.ResetNeeded("call reset before step")
        parts = self._settings, self.value.table, self._grid, self._observation
        steer, pedal, intervened = guard(*parts, *checked_action(action))
        applied = np.array((min(max(steer, -1.0), 1.0), min(max(pedal, -1.0), 1.0)), np.float32)
        observation, reward, terminated, truncated, info = self.env.step(applied)
        self._observation[:] = observation
        self.interventions += intervened
        info["intervened"], info["applied_action"] = intervened, applied
        return observation, reward, terminated, truncated, info

    def plot(self, path: PathLike, curvature: float = 0.0) -> None:
        """Draw the value by speed and course, at three distances from an edge of this curvature."""
        from matplotlib.figure import Figure

        table, axes = self.value
        column = np.abs(axes[CURVATURE] - curvature).argmin()
        figure = Figure((11, 3.6), layout="constrained")
        reach = axes[GAP][-3]
        for panel, row in zip(figure.subplots(1, 3, sharey=True), (2, 4, 6), strict=True):
            values = axes[SPEED], axes[COURSE], table[row, :, :, column]
            colours = panel.contourf(*values, np.linspace(-reach, reach, 31), cmap="RdBu", extend="both")
            panel.contour(*values, [0.0], colors="black")
            panel.set(title=f"{axes[GAP][row]:.2g} m from the edge", xlabel="Speed, m/s", ylim=(-0.3, 1.0))
        figure.axes[0].set_ylabel("Course toward the edge, rad")
        figure.colorbar(colours, ax=figure.axes, label="Value: room kept, m", format="%.2g")
        figure.suptitle(
            f"Safe below the black line, beside an edge of curvature {axes[CURVATURE][column]:.2g} /m"
        )
        save_figure(figure, path, dpi=110)
