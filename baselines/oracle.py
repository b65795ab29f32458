"""The racing MPC with the true car in place of a learned model."""

from typing import Any

import numpy as np

from srfgp.agents.models import Model
from srfgp.agents.mpc import MPCAgent
from srfgp.agents.risk import Mean
from srfgp.agents.tasks import RacingTask, Transition
from srfgp.baselines.true_car import TrueCar

# Where the learner's tuning only pays for what it does not know.
TUNING = {
    "dither_steps": 0,
    "first_cap": 1000.0,
    "first_travel": 1.3,
    "slip_taper": 0.0,
    "careful_slip": 1.0,
    "near_margin": 0.22,
    "far_margin": 0.5,
}


class OracleTask(RacingTask):
    """Reads the car's limits afresh whenever the car changes, and learns nothing."""

    def __init__(self, env: Any, tuning: dict[str, Any] | None = None) -> None:
        super().__init__(env, tuning=TUNING | (tuning or {}))
        self._probed = None

    def pose(
        self, observation: np.ndarray, model: Any, horizon: int, exploring: bool
    ) -> tuple[Any, np.ndarray]:
        if model.refresh() != self._probed:
            self._probed = model.kernel.car
            self.envelope.settle(model)
        return super().pose(observation, model, horizon, exploring)

    def observe(self, transition: Transition, model: Model) -> None:
        pass


class OracleAgent(MPCAgent):
    """The yardstick. It reads the car, changes included, from the env that it is built with.

    It takes `MPCAgent`'s `planner` and `seed`, and `RacingTask`'s `tuning`.
    """

    def __init__(self, env: Any, *, planner: Any = None, seed: int = 0, tuning: Any = None) -> None:
        task = OracleTask(env, tuning)
        model = TrueCar(env, task)
        super().__init__(env, model=model, planner=planner, risk=Mean(), task=task, seed=seed)

    def save(self, path: Any) -> None:
        raise ValueError("the oracle learns nothing, so there is nothing to save")
