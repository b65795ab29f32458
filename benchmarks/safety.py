"""The safety filter under the env's options, with a driver that does its best to crash."""

import gymnasium as gym
import numpy as np

from benchmarks.common import arguments, heading, row
from srfgp.baselines import SafetyFilter

STEPS = 1500  # over a lap, so that a scenario strikes
DRIVERS = ((1, 1.0), (20, 0.0))  # steps that a random action is held, and its least pedal
CASES = (
    {"obstacles": 5},
    {"scenario": "fault"},
    {"action_delay": 10},
    {"sensor_noise": 3},
    {"obstacles": 5, "scenario": "fault", "action_delay": 10, "sensor_noise": 1},
)


def drive(env, seed, hold, least_pedal):
    """Whether it crashed, and its mean speed."""
    env.reset(seed=seed)
    actions, speeds = np.random.default_rng(seed).uniform([-1, least_pedal], 1, (STEPS // hold, 2)), []
    for action in np.repeat(actions, hold, axis=0):
        _, _, crashed, _, info = env.step(action)
        speeds.append(info["speed"])
        if crashed:
            break
    return crashed, np.mean(speeds)


seeds = arguments(__doc__, 20).seeds
heading("Options", "Crashes", "Mean speed, m/s")
for options in CASES:
    env = SafetyFilter(gym.make("RandomTrack-v0", max_episode_steps=-1, **options))
    crashes, speeds = np.transpose([drive(env, seed, *driver) for seed in seeds for driver in DRIVERS])
    name = ", ".join(f"`{key}={value!r}`" for key, value in options.items())
    row(name, f"{crashes.sum():.0f} of {len(crashes)}", f"{speeds.mean():.1f}")
