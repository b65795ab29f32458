"""Compiles, before the first action, what an agent with parts in Python would compile while it runs."""

import contextlib
import copy
from typing import Any

import numpy as np

from srfgp.agents.planners import PlanningError

STEPS = 4
_REHEARSED: set[tuple[type, ...]] = set()


def rehearse(agent: Any, observation: np.ndarray) -> None:
    """A copy takes a few made-up steps. Users' tasks and models are not copied, so they learn nothing from them."""
    loop, parts = agent._ready(observation), (agent.task, agent.model, agent.planner, agent.risk)
    kinds = (*map(type, parts), *map(type, loop.absorb_parts))
    if kinds in _REHEARSED or all(call.compiled for call in loop.bind()):
        return
    _REHEARSED.add(kinds)
    foreign = {id(part): part for part in parts if not type(part).__module__.startswith("srfgp.")}
    twin = copy.deepcopy(agent, {id(agent.env): agent.env} | foreign)
    twin.keep_learning, twin.random_steps, twin._check_step = not foreign, 0, None
    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        action, following = twin.predict(observation)[0], observation + rng.normal(0, 1e-3, len(observation))
        if id(agent.task) not in foreign:
            twin.observe(observation, action, rng.normal(), following)
        observation = following
    twin.predict(observation)
    with contextlib.suppress(PlanningError):
        twin._loop.row = twin._loop.row._replace(plan=twin.planner.plan(twin.problem, None))
        twin.cost_terms()
        twin._loop.warm_up()
