"""Keep a stirred reactor under 358 K while learning it: `python examples/reactor.py`. It needs no env."""

import numpy as np

from srfgp.agents import SRFGPAgent
from srfgp.agents.tasks import ControlTask


def physics(x, u, reaction=0.7, cooling=1.2):
    """Three seconds on. We believe that the reaction is 30% slower than it is, and the cooling 20% better."""
    (concentration, temperature), (coolant,) = x, u
    for _ in range(2):
        rate = reaction * 7.2e10 * np.exp(-8750 / temperature) * concentration
        heating = 350 - temperature + 209.2 * rate + cooling * 2.092 * (coolant - temperature)
        concentration += 0.025 * (1 - concentration - rate)
        temperature += 0.025 * heating
    return concentration, temperature


def plant(x, u, rng):
    return physics(x, u, reaction=1.0, cooling=1.0) + rng.normal(0, [0.0005, 0.1])


START, STEPS, LIMIT = np.array([0.877, 324.5]), 400, 358.0
PROBLEM = {
    "physics": physics,
    "residuals": lambda x, u, r: (10 * (x[0] - r[0]), 0.01 * (u[0] - 300)),
    "constraints": lambda x, u: (x[1] - LIMIT,),
    "reference": lambda k: ([0.8, 0.5, 0.3, 0.7, 0.3][min(k // 80, 4)],),
}

if __name__ == "__main__":
    task = ControlTask.from_bounds(states=2, low=[250], high=[350], **PROBLEM)
    agent, x, rng, hottest = SRFGPAgent(task.env, task=task), START, np.random.default_rng(0), 0.0
    for k in range(STEPS):
        u, _ = agent.predict(x)
        after = plant(x, u, rng)  # here you would write u to the plant, wait, and read it
        agent.observe(x, u, 0.0, after)
        x, hottest = after, max(hottest, after[1])
        if k % 80 == 60:
            print(f"Wanted {task.reference(k)[0]}, and have {x[0]:.3f} mol/l at {x[1]:.1f} K: {task.status}")
    print(f"The hottest was {hottest:.1f} K, and the limit is {LIMIT:.0f} K.")
