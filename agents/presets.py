"""Named configurations of `MPCAgent`."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import gymnasium as gym

from srfgp.agents.models import SRFGP
from srfgp.agents.mpc import MPCAgent
from srfgp.agents.planners import CEM, LBFGS
from srfgp.agents.risk import Mean, MonteCarlo, Risk
from srfgp.agents.tasks import make_task
from srfgp.agents.vectors import single

PETS_SAMPLES = 50  # candidates, each followed by five particles: what holds 20 Hz on one core
REFERENCE_REPLAY = 100  # samples


class SRFGPAgent(MPCAgent):
    """A sequential random Fourier GP that adapts to change, inside the planner that suits the task."""

    @classmethod
    def reference(cls, env: gym.Env, risk: Risk | None = None, **options: Any) -> Self:
        """The published controller: two L-BFGS iterations, and the last 100 samples relearned each step.

        Its plain form plans on the mean. `VariancePenalty()` or `MonteCarlo()` gives a regularised one.
        """
        task = make_task(single(env), options.get("task"), options.get("reward"), options.get("terminated"))
        settings = task.default_model(options.get("seed", 0)).settings()
        settings["adapt"] = False
        parts: dict[str, Any] = {
            "model": SRFGP(**settings),
            "planner": LBFGS(),
            "risk": risk or Mean(),
            "replay": REFERENCE_REPLAY,
        }
        options = parts | options
        return cls(env, **options)


class PETSAgent(MPCAgent):
    """PETS (Chua et al., 2018): an ensemble of networks, CEM, and a particle for each member.

    It takes `MPCAgent`'s keywords. With no task named, it gets the same one as `SRFGPAgent`.
    """

    def __init__(self, env: gym.Env, **options: Any) -> None:
        from srfgp.agents.models import Ensemble

        parts: dict[str, Any] = {
            "model": partial(Ensemble, seed=options.get("seed", 0)),
            "risk": MonteCarlo(draws=5),
        }
        options = parts | {name: value for name, value in options.items() if value is not None}
        super().__init__(env, **options)

    def _default_planner(self, own_parts: bool) -> CEM:
        usual = super()._default_planner(False)
        return replace(usual if isinstance(usual, CEM) else CEM(), samples=PETS_SAMPLES)
