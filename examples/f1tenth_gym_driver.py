"""Learn to race f1tenth_gym's car round a map: `python examples/f1tenth_gym_driver.py MAP.yaml`."""

import sys

import numpy as np
from f110_gym.envs import F110Env

from srfgp.agents import Driver
from srfgp.envs import Track

track = Track.load(sys.argv[1])
driver = Driver(
    track,
    wheelbase=0.33,
    length=0.58,
    width=0.31,
    max_steering=0.4189,
    dt=0.01,
    control="speed",
    max_speed=8.0,
)
env = F110Env(map=sys.argv[1].removesuffix(".yaml"), num_agents=1)
seen, *_ = env.reset(np.array([[*track.points(0.0), track.heading(0.0)]]))
laps, lap_start = 0, 0.0
while laps < 3 and not seen["collisions"][0]:
    pose = [seen[name][0] for name in ("poses_x", "poses_y", "poses_theta", "linear_vels_x", "ang_vels_z")]
    seen, *_ = env.step(np.array([driver.step(env.current_time, *pose)]))
    if seen["lap_counts"][0] > laps:
        print(f"Lap {laps + 1}: {env.current_time - lap_start:.2f} s")
        laps, lap_start = laps + 1, env.current_time
print("The car hit a wall." if seen["collisions"][0] else "The car touched no wall.")
