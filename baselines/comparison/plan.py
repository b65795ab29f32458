"""Turns a user's choices into what a comparison runs, and refuses bad ones before anything starts."""

import copy
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import gymnasium as gym

from srfgp.baselines.comparison.job import Contender, Factory
from srfgp.baselines.comparison.scoring import episode_steps
from srfgp.baselines.registry import find_agent, make_agent
from srfgp.baselines.sb3_settings import default_settings
from srfgp.envs.datasheet import is_racing
from srfgp.envs.making import make_env, time_limit
from srfgp.support.imports import require

Agents = str | Sequence[str | tuple[str, Factory]] | Mapping[str, str | Factory]
PerAgent = int | Mapping[str, int] | None

# Default budgets in env steps, sized so that the default comparison takes about five minutes on two cores.
RACING_STEPS = {"ppo": 2_000_000, "trpo": 500_000, "sac": 60_000, "srfgp-generic": 5_000}
OTHER_STEPS = {"ppo": 100_000, "trpo": 100_000, "sac": 10_000}
ONLINE_STEPS = 2_000
FACTORY_STEPS = 10_000

CHECKPOINTS = 7
MODEL_FREE_CHECKPOINTS = 14  # scoring a network is cheap
RACING_CHECKPOINTS = {"srfgp-generic": 2, "pets": 3}  # scoring a sampling planner is not
WIDEST_GAP = 2.5  # ratio between neighbouring checkpoints
WIDEST_SPAN = 200  # ratio between the last checkpoint and the first
FORMULA = re.compile(r'[,;][\s"]*[=+@-]')  # in a CSV, for a spreadsheet that splits at either mark
MOST = {"seeds": 10_000, "episodes": 10_000, "checkpoints": 1_000, "jobs": 1_024, "steps": 10**12}


def count(what: str, value: Any) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or not 1 <= value <= MOST[what]:
        raise ValueError(f"{what} must be a whole number from 1 to {MOST[what]:,}, not {value!r}")
    return int(value)


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(count("seeds", seeds)))
    chosen = list(seeds)
    count("seeds", len(chosen))
    if not all(isinstance(seed, Integral) and 0 <= seed < 2**32 for seed in chosen):
        raise ValueError("each seed must be a whole number from 0 to 2**32 - 1")
    return list(dict.fromkeys(map(int, chosen)))


def env_maker(env: str | Callable[..., gym.Env], options: Mapping[str, Any]) -> partial[gym.Env]:
    """A function that makes the env in any process, with no registration and no track file there."""
    if isinstance(env, gym.Env):
        raise ValueError("every run makes its own env: pass an id, or a function that returns a new env")
    with _with_own_options(partial(make_env, env), options) as made:
        _check_scorable(made)
        if is_racing(made) and options.get("track") is not None:
            options = {**options, "track": made.get_wrapper_attr("track")}
    make = env if callable(env) else partial(gym.make, gym.spec(made.spec.id))  # type: ignore[union-attr]
    return partial(_with_own_options, make, options)


def _with_own_options(make: Callable[..., gym.Env], options: Mapping[str, Any]) -> gym.Env:
    """An option may have a state, as a plant does, which scoring must not share with training."""
    try:
        options = copy.deepcopy(options)
    except Exception as error:
        raise ValueError(f"env_options cannot be copied ({error}); build them in an env function") from error
    return make(**options)


def _check_scorable(env: gym.Env) -> None:
    if env.has_wrapper_attr("update_running_mean") and env.get_wrapper_attr("update_running_mean"):
        raise ValueError(
            "NormalizeObservation and NormalizeReward would scale training and scoring differently. "
            "Remove them: the built-in agents do their own scaling"
        )
    if math.isinf(time_limit(env)):  # it may still end its episodes by itself
        env.reset(seed=0)
        env.action_space.seed(0)
        for _ in episode_steps(env):
            if any(env.step(env.action_space.sample())[2:4]):
                break


def contenders(agents: Agents, env: gym.Env, steps: PerAgent, checkpoints: PerAgent) -> list[Contender]:
    named = _named(agents)
    for what, choice in (("steps", steps), ("checkpoints", checkpoints)):
        if isinstance(choice, Mapping) and (strangers := [name for name in choice if name not in named]):
            raise ValueError(f"{what} names {strangers[0]!r}, but the agents are {', '.join(named)}")
    racing = is_racing(env)
    chosen = []
    for name, agent in named.items():
        learns = find_agent(agent).learns if isinstance(agent, str) else None
        budget, points, keywords = ONLINE_STEPS if learns else FACTORY_STEPS, CHECKPOINTS, {}
        if learns == "never" and not racing:
            raise ValueError(f"{agent} reads the true car, so it drives only RandomTrack-v0")
        if learns and ":" in str(agent):
            make_agent(str(agent), env)  # a change that cannot work is refused before any run
        if learns == "online" and racing:
            base = str(agent).partition(":")[0]
            budget, points = RACING_STEPS.get(base, budget), RACING_CHECKPOINTS.get(base, points)
        if learns == "model-free":
            require("sb3_contrib", "torch")
            budget, points = (RACING_STEPS if racing else OTHER_STEPS)[str(agent)], MODEL_FREE_CHECKPOINTS
            keywords["settings"] = default_settings(str(agent), env)
        budget = count("steps", _choice(steps, name, budget))
        points = count("checkpoints", _choice(checkpoints, name, points))
        if keywords and keywords["settings"].get("n_envs", 1) > budget:
            keywords["settings"]["n_envs"] = budget
        chosen.append(
            Contender(name, agent, () if learns == "never" else log_spaced(budget, points), keywords)
        )
    return chosen


def log_spaced(budget: int, points: int) -> tuple[int, ...]:
    """Up to `points` step counts of two significant digits, ending at `budget`."""
    gap = min(WIDEST_GAP, WIDEST_SPAN ** (1 / max(points - 1, 1)))
    earlier = {math.ceil(float(f"{budget / gap**k:.2g}")) for k in range(1, points)}
    return (*sorted(steps for steps in earlier if steps < budget), budget)


def _choice(choice: PerAgent, name: str, default: int) -> Any:
    if isinstance(choice, Mapping):
        return choice.get(name, default)
    return default if choice is None else choice


def _named(agents: Agents) -> dict[str, str | Factory]:
    if isinstance(agents, str):
        agents = [name.strip() for name in agents.split(",") if name.strip()]
    named: dict[str, str | Factory] = {}
    for item in agents.items() if isinstance(agents, Mapping) else agents:
        name, agent = item if isinstance(item, tuple) else (getattr(item, "__name__", item), item)
        if not (isinstance(agent, str) or callable(agent)):
            raise ValueError(f"an agent is a built-in name or a function (env, seed) -> agent, not {agent!r}")
        plain = isinstance(name, str) and name[:1].isalnum() and name.isprintable() and len(name) <= 60
        if not plain or FORMULA.search(name):
            raise ValueError(
                f"{name!r} cannot name an agent: start with a letter or digit, use at most 60 characters, "
                'and put none of = + - @ after a comma or semicolon, as in agents={"mine": factory}'
            )
        if name in named:
            raise ValueError(f"the agent {name!r} is listed twice")
        named[name] = agent
    if not named:
        raise ValueError("no agents to compare")
    return named
