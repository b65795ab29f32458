"""From the options of `srfgp drive` to an env and an agent."""

import os
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from srfgp import baselines, envs
from srfgp.agents import MPCAgent, models, planners, risk
from srfgp.baselines.registry import find_agent, load_agent, make_agent
from srfgp.envs.making import make_env

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # other envs' renderers would corrupt `--json`


@dataclass(frozen=True)
class Setup:
    env: str
    env_options: dict[str, Any]
    safety_filter: bool
    seed: int
    laps: int | None
    steps: int | None
    agent: str | None
    without: tuple[str, ...]
    model: str | None
    planner: str | None
    risk: str | None
    load: str | None
    save: str | None
    render: bool
    video: str | None
    video_speed: int
    plot: str | None

    @property
    def racing(self) -> bool:
        return self.env.rpartition(":")[2] in ("RandomTrack", "RandomTrack-v0")

    def make_env(self) -> gym.Env:
        options = dict(self.env_options)
        if self.racing:
            options.setdefault("max_episode_steps", -1)
            if "width" in options:
                if "track" not in options:
                    raise ValueError("--width is for the centre line in a --track file")
                options["track"] = envs.Track.load(options["track"], options.pop("width"))
        elif self.laps:
            raise ValueError(f"{self.env} has no laps; use --steps")
        elif self.render and self.video:
            raise ValueError(f"{self.env} can be shown or recorded, but not both at once")
        if self.render or self.video:
            options["render_mode"] = "human" if self.render else "rgb_array"
        env = make_env(self.env, **options)
        return baselines.SafetyFilter(env) if self.safety_filter else env

    def make_agent(self, env: gym.Env) -> Any:
        homes = {"planner": (planners, self.planner), "risk": (risk, self.risk)}
        parts: dict[str, Any] = {kind: getattr(home, name)() for kind, (home, name) in homes.items() if name}
        if self.without and self.agent != "classical":
            raise ValueError("--without is for --agent classical")
        if self.load:
            if self.agent or self.model:
                raise ValueError("--load brings its own agent and model")
            agent = MPCAgent.load(self.load, env, **parts) if parts else load_agent(self.load, env)
            if self.plot and not isinstance(agent, MPCAgent):
                raise ValueError("--plot shows a model and its plans, and a model-free agent has neither")
            return agent
        name = self.agent or "srfgp"
        if find_agent(name).learns == "never":
            if not self.racing:
                raise ValueError(f"{name} reads the true car, so it drives only RandomTrack-v0")
            if self.save or self.model or self.risk or (self.planner and name == "classical"):
                raise ValueError(f"{name} knows the true car: it has no parts to choose and nothing to save")
        if self.model and (self.model != "SRFGP" or name == "pets" or not self.racing):
            parts["model"] = getattr(models, self.model)
        return make_agent(name, env, self.seed, **parts, **dict.fromkeys(self.without, False))
