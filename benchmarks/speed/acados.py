"""Plan plus learn, beside acados's solve alone with the car known. `acados_peer` says what that needs."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import driver
from benchmarks.common import FIRST_SEED
from benchmarks.exported import Library
from benchmarks.speed.timing import Row
from srfgp.agents import SRFGPAgent
from srfgp.agents.models import PriorMean
from srfgp.envs import RandomTrackEnv
from srfgp.support.simd import WIDE

BURST, BURSTS, SEEDS = 100, 20, 2
TARGETS = ["x86-64", "x86-64-v4"][: 1 + (WIDE == 32)]  # the second needs AVX-512


def agent_times(seed, prior=None):
    env = RandomTrackEnv()
    agent, observation = SRFGPAgent(env, seed=seed), env.reset(seed=seed)[0]
    if prior:
        agent = SRFGPAgent(env, seed=seed, model=PriorMean(agent.model, prior))
    while True:
        began = time.thread_time()
        action = agent.predict(observation)[0]
        planned = time.thread_time()
        following, reward, terminated, _, _ = env.step(action)
        stepped = time.thread_time()
        agent.observe(observation, action, reward, following, terminated)
        yield planned - began + time.thread_time() - stepped
        observation = env.reset()[0] if terminated else following


def driver_times(seed, build, target=None):
    env = build(seed)
    ours = driver.new_driver(env, seed)
    if target:
        with tempfile.TemporaryDirectory() as folder:
            ours.export(folder, target)
            ours = Library(Path(folder))
    while True:
        pose, began = env.pose, time.thread_time()
        steering, pedal = ours.step(*pose)
        yield time.thread_time() - began
        if env.step((steering / env.car.max_steering, pedal))[2]:
            env.reset(seed=seed)


def drag(z):
    return -0.002 * z[0] * z[0], 0.0, 0.0


def measure():
    from benchmarks.acados_peer import solve_times

    seconds = [[] for _ in range(4 + len(TARGETS))]
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        peer = (solve.hot for solve in solve_times(seed))
        runs = peer, agent_times(seed), agent_times(seed, drag)
        runs += (
            driver_times(seed, driver.random_car),
            *(driver_times(seed, driver.dry, each) for each in TARGETS),
        )
        for _ in range(BURSTS):  # they take turns, so that all meet the same machine
            for taken, run in zip(seconds, runs, strict=True):
                taken += [each for _, each in zip(range(BURST), run, strict=False)]
    peer, ours, with_prior, driving, *exported = map(np.median, seconds)
    yield Row("`predict` plus `observe`, median", ours, "acados's median solve", peer)
    yield Row("The same, 99th percentile", np.percentile(seconds[1], 99), "acados's median solve", peer)
    yield Row("With a compiled prior mean, median", with_prior, "Without it", ours)
    yield Row("`Driver.step` at 50 Hz, median", driving, "acados's median solve", peer)
    yield Row(f"The same, worst of {len(seconds[3]):,}", max(seconds[3]))
    for target, taken in zip(TARGETS, exported, strict=True):
        yield Row(f"The C step at 20 Hz for `{target}`, median", taken, "acados's median solve", peer)
