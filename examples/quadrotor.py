"""Fly RotorPy's Hummingbird round a figure of eight in a wind: `python examples/quadrotor.py`."""

import numpy as np
from rotorpy.vehicles.hummingbird_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

from srfgp.agents import SRFGPAgent
from srfgp.agents.tasks import ControlTask

DT, SIZE, PACE = 0.02, np.array([1.25, 0, 0.75]), np.array([1.5, 0, 3])


def physics(x, u):
    """Position, velocity and Euler angles, under a thrust and three body rates. It knows of no air."""
    (sr, sp, sy), (cr, cp, cy) = np.sin(x[6:9]), np.cos(x[6:9])
    push = u[:1] / 0.5 * np.array([cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr]) - [0, 0, 9.81]
    turn = (u[2] * sr + u[3] * cr) / cp
    rates = u[1] + turn * sp, u[2] * cr - u[3] * sr, turn
    return x[:9] + DT * np.array([*(x[3:6] + DT / 2 * push), *push, *rates])


def fly(wind, rng):
    """Yields noisy observations and the true position, and is sent controls."""
    vehicle = Multirotor(quad_params | {"k_w": 50}, control_abstraction="cmd_ctbr")
    state = vehicle.initial_state | {"wind": np.array(wind), "rotor_speeds": np.full(4, 469.0)}
    while True:
        x = np.r_[state["x"], state["v"], Rotation.from_quat(state["q"]).as_euler("xyz")]
        u = yield x + rng.normal(0, np.repeat([0.002, 0.02, 0], 3)), state["x"]
        state = vehicle.step(state, {"cmd_thrust": u[0], "cmd_w": u[1:]}, DT)


BOUNDS = {"low": [0, -4, -4, -1], "high": [15, 4, 4, 1], "horizon": 40}
WEIGHTS = np.repeat([10, 1, 1, 0.1, 0.2], [3, 3, 3, 1, 3])  # position, velocity, angles, thrust and rates
PROBLEM = {
    "residuals": lambda x, u, r: WEIGHTS * np.concatenate([x[:6] - r, x[6:9], u - [4.9, 0, 0, 0]]),
    "reference": lambda k: (SIZE * np.sin(PACE * k * DT), SIZE * PACE * np.cos(PACE * k * DT)),
}

if __name__ == "__main__":
    task = ControlTask.from_bounds(9, physics=physics, **BOUNDS, **PROBLEM)
    agent, flight, errors = SRFGPAgent(task.env, task=task), fly([3.0, 3.0, 0], np.random.default_rng(0)), []
    x, _ = next(flight)
    for k in range(1, 1251):
        after, position = flight.send(u := agent.predict(x)[0])
        agent.observe(x, u, 0.0, after)
        x, errors = after, [*errors, np.linalg.norm(position - task.reference(k)[0])]
    print("Mean error in each 5 s, cm:", np.round(100 * np.reshape(errors, (5, -1)).mean(axis=1), 1))
