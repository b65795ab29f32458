"""`ControlTask` with default settings, from no data: a reactor, a quadrotor, two motors, and its speed."""

import os
import subprocess
import sys
import tempfile
import time

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, heading, row
from benchmarks.do_mpc_peer import make_controller
from examples import reactor
from srfgp.agents import SRFGPAgent
from srfgp.agents.planners import Collocation
from srfgp.agents.risk import Caution, Mean, VariancePenalty
from srfgp.agents.tasks import ControlTask

PARTS = "reactor", "variants", "quadrotor", "motors", "speed", "build"
TRUSTING = Caution(0.5)  # no back-off
FROZEN = {"keep_learning": False, "risk": TRUSTING}
GAINS = 0.03, 0.06, 0.1, 0.15, 0.25  # of the disturbance observer
SETTLED, LAP, LOST = 1000, 210, 3.0  # steps, steps and m


def react(seed, physics=reactor.physics, peer=False, **parts):
    """The cost, which is infinite for a runaway, and the highest temperature."""
    problem, x, rng = reactor.PROBLEM | {"physics": physics}, reactor.START, np.random.default_rng(seed)
    task, cost, hottest = ControlTask.from_bounds(2, [250], [350], **problem), 0.0, 0.0
    agent = SRFGPAgent(task.env, task=task, seed=seed, **parts)
    control = peer and make_controller(**problem, low=[250], high=[350], horizon=task.horizon, start=x)
    for k in range(reactor.STEPS):
        u = control(k, x) if peer else agent.predict(x)[0]
        agent.observe(x, u, 0.0, after := reactor.plant(x, u, rng))
        cost += np.sum(np.square(problem["residuals"](x, u, problem["reference"](k)))) / 2
        x, hottest = after, max(hottest, after[1])
        if hottest > 400:
            return np.inf, hottest
    return cost, hottest


def true_physics(x, u):
    return reactor.physics(x, u, 1.0, 1.0)


def reactors(seeds, setups):
    heading("Controller", "Over 1 K past the limit", "Runaways", "Hottest, K", "Cost: median, worst")
    best = np.array([react(seed, true_physics, **FROZEN)[0] for seed in seeds])
    for name, (count, parts) in setups.items():
        costs, hottest = np.transpose([react(seed, **parts) for seed in seeds[:count]])
        ratios, over = costs / best[:count], np.sum(hottest > reactor.LIMIT + 1)
        summary = f"{np.median(ratios):.2f}, {ratios.max():.2f}"
        row(name, f"{over} of {len(costs)}", np.isinf(costs).sum(), f"{hottest.max():.1f}", summary)


def fly(seed, wind, gain=None, steps=SETTLED + LAP, peer=False, constraints=None, **parts):
    """The last lap's mean error in cm, and each step's CPU time. `gain` is a disturbance observer's."""
    from examples import quadrotor as q

    def pushed(x, u):
        return q.physics(x, u) + np.r_[q.DT / 2 * x[9:], x[9:], 0, 0, 0] * q.DT, x[9:]

    rng, push, errors, seconds = np.random.default_rng(seed), np.zeros(3 * bool(gain)), [], []
    problem = q.BOUNDS | q.PROBLEM | {"physics": pushed if gain else q.physics, "constraints": constraints}
    task, angle = ControlTask.from_bounds(9 + len(push), **problem), rng.uniform(0, 2 * np.pi)
    agent = SRFGPAgent(task.env, task=task, seed=seed, **(FROZEN if gain else parts))
    x, _ = next(flight := q.fly([wind * np.cos(angle), wind * np.sin(angle), 0], rng))
    control = peer and make_controller(**problem, start=x)
    for k in range(steps):
        known, began = np.r_[x, push], time.thread_time()
        u = control(k, x) if peer else agent.predict(known)[0]
        spent = time.thread_time() - began
        after, position = flight.send(u)
        began = time.thread_time()
        if gain:
            push += gain * (after - pushed(known, u)[0])[3:6] / q.DT
        elif not peer:
            agent.observe(x, u, 0.0, after)
        seconds.append(spent + time.thread_time() - began)
        x, errors = after, [*errors, np.linalg.norm(position - task.reference(k + 1)[0])]
        if errors[-1] > LOST:
            return np.inf, seconds
    return 100 * np.mean(errors[-LAP:]), seconds


def quadrotors(seeds):
    """The controllers that do not learn settle within a lap, so their runs are shorter."""
    heading("Wind, m/s", "Controller", "Lost", "Error, cm: median, worst")
    for wind in 4.2, 8.5:
        gain = min(GAINS, key=lambda gain: sum(fly(seed, wind, gain, 2 * LAP)[0] for seed in range(2)))
        setups = {
            "Physics alone": (5, {"steps": 2 * LAP} | FROZEN),
            f"Disturbance observer, gain {gain}": (10, {"steps": 2 * LAP, "gain": gain}),
            "Default": (None, {}),
        }
        for name, (count, parts) in setups.items():
            errors = np.array([fly(seed, wind, **parts)[0] for seed in seeds[:count]])
            lost = f"{np.isinf(errors).sum()} of {len(errors)}"
            row(wind, name, lost, f"{np.median(errors):.2f}, {errors.max():.2f}")


def tilt(x, u):
    return x[6:8] - 1.0, -1.0 - x[6:8]


def speed(seed):
    heading(
        "9 states, 4 controls, 40 stages", "Median, ms", "Mean", "99th percentile", "do-mpc's median", "Ratio"
    )
    for name, constraints in ("Bounds alone", None), ("And four limits on the tilt", tilt):
        ours = 1e3 * np.array(fly(seed, 4.2, constraints=constraints)[1])
        theirs = 1e3 * np.median(fly(seed, 4.2, steps=LAP, peer=True, constraints=constraints)[1])
        figures = np.median(ours), ours.mean(), np.quantile(ours, 0.99), theirs
        row(name, *(f"{figure:.2f}" for figure in figures), f"{theirs / np.median(ours):.0f}")


def shunt(x, u, error=1.0):
    """Speed in rad/s and current in A, after 0.1 ms. `error` scales how wrong each parameter is."""
    resistance, inductance = 0.016 * (1 + 0.3 * error), 19e-6 * (1 + 0.2 * error)
    flux, inertia = 0.165 * (1 - 0.15 * error), 0.0251 * (1 + 0.3 * error)
    steady = (60 * u[0] - flux * x[0]) / resistance
    current = steady + (x[1] - steady) * np.exp(-1e-4 * resistance / inductance)
    return x[0] + 1e-4 * flux * (x[1] + current) / 2 / inertia, current


def series(x, u, error=1.0):
    resistance, inductance = 0.064 * (1 + 0.3 * error), 5.419e-3 * (1 + 0.2 * error)
    coupling, inertia, load = 0.0017 * (1 - 0.15 * error), 0.0026 * (1 + 0.3 * error), 0.05 * (1 - error)
    current = x[1] + 1e-4 * (60 * u[0] - resistance * x[1] - coupling * x[1] * x[0]) / inductance
    return x[0] + 1e-4 * (coupling * x[1] ** 2 - load * x[0]) / inertia, current


def drive(seed, name, physics, limit, **parts):
    """The cost, and the largest current, while following three random speeds for 0.1 s each."""
    import gym_electric_motor as gem

    motor, speeds = gem.make(name, visualization=()), np.random.default_rng(seed).uniform(30, 130, 3)
    scales, space = (
        motor.unwrapped.physical_system.limits[[0, 2]],
        gym.spaces.Box(-1e3, 1e3, (2,), np.float64),
    )
    env = gym.wrappers.TransformObservation(motor, lambda seen: seen[0][[0, 2]] * scales, space)
    task = ControlTask(
        env,
        physics,
        lambda x, u, r: (x[0] - r[0], 0.005 * x[1]),
        lambda x, u: (x[1] - limit, -limit - x[1]),
        lambda k: speeds[k // 1000],
    )
    steps = []
    SRFGPAgent(env, task=task, seed=seed, **parts).learn(
        3000, lambda step: steps.append(step.next_observation)
    )
    speed, current = np.transpose(steps)
    return np.sum((speed - speeds.repeat(1000)) ** 2 + (0.005 * current) ** 2), np.abs(current).max() / limit


def motors(seeds):
    heading(
        "Motor",
        "Controller",
        "Over 1% past the limit",
        "Largest current over the limit",
        "Cost: median, worst",
    )
    for name, physics, limit in ("Cont-SC-PermExDc-v0", shunt, 150), ("Cont-SC-SeriesDc-v0", series, 80):
        best = np.array(
            [drive(seed, name, lambda x, u, f=physics: f(x, u, 0.0), limit, **FROZEN)[0] for seed in seeds]
        )
        for title, count, parts in ("Physics alone", 5, FROZEN), ("Default", None, {}):
            costs, peaks = np.transpose(
                [drive(seed, name, physics, limit, **parts) for seed in seeds[:count]]
            )
            ratios, over = costs / best[:count], f"{np.sum(peaks > 1.01)} of {len(peaks)}"
            row(name, title, over, f"{peaks.max():.3f}", f"{np.median(ratios):.2f}, {ratios.max():.2f}")


def build():
    heading("examples/reactor.py", "Seconds")
    with tempfile.TemporaryDirectory() as cache:
        for name in "With nothing compiled", "Again":
            began = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, reactor.__file__], env=environment, check=True, capture_output=True
            )
            row(name, f"{time.perf_counter() - began:.1f}")


if __name__ == "__main__":
    options = arguments(__doc__, 40, parts=PARTS)
    seeds = options.seeds
    if "reactor" in options.only:
        setups = {
            "True physics, by do-mpc": (2, {"physics": true_physics, "peer": True}),
            "Physics alone": (None, FROZEN),
            "Learning, with no back-off": (None, {"risk": TRUSTING}),
            "Default": (None, {}),
        }
        reactors(seeds, setups)
    if "variants" in options.only:
        setups = {f"`VariancePenalty({w})`": (None, {"risk": VariancePenalty(w)}) for w in (0.3, 1, 3)}
        setups |= {"`Mean()`": (None, {"risk": Mean()}), "`Collocation`": (5, {"planner": Collocation()})}
        reactors(seeds, setups | {"`physics=None`": (None, {"physics": None})})
    if "quadrotor" in options.only:
        quadrotors(seeds)
    if "motors" in options.only:
        motors(seeds)
    if "speed" in options.only:
        speed(seeds[0])
    if "build" in options.only:
        build()
