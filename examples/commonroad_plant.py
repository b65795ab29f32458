"""Race a BMW from commonroad-vehicle-models: `python examples/commonroad_plant.py [drift|multi-body]`."""

import math
import sys

import gymnasium as gym
from vehiclemodels.init_mb import init_mb
from vehiclemodels.init_std import init_std
from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb
from vehiclemodels.vehicle_dynamics_std import vehicle_dynamics_std

from srfgp.agents import SRFGPAgent
from srfgp.envs import Car

MODELS = {"drift": (init_std, vehicle_dynamics_std), "multi-body": (init_mb, vehicle_dynamics_mb)}
SUBSTEP = 0.001  # s, of Euler's method. Adaptive solvers stall on the jump of a locking wheel.
BMW = parameters_vehicle2()
# Only what the datasheet and the renderer need. The forces come from the plant.
CAR = Car(front_axle=BMW.a, rear_axle=BMW.b, max_steering_rate=BMW.steering.v_max, length=BMW.l, width=BMW.w)


class CommonRoadPlant:
    """CommonRoad takes an acceleration, so `drive` and `brake` say what a full pedal asks for, in m/s².

    The defaults are about what the tyres can pass in a straight line. There is no ABS or traction control.
    """

    def __init__(self, model="drift", drive=5.0, brake=8.0):
        self.model, self.drive, self.brake = model, drive, brake
        self.initial, self.dynamics = MODELS[model]

    def reset(self, x, y, yaw, speed):
        self.state = self.initial([x, y, 0.0, speed, yaw, 0.0, 0.0], BMW)

    def step(self, steering, pedal, dt):
        inputs = [(steering - self.state[2]) / dt, pedal * (self.drive if pedal > 0 else self.brake)]
        substeps = max(round(dt / SUBSTEP), 1)
        self.integrate(inputs, dt / substeps, substeps)
        x, y, _, speed, yaw, yaw_rate, slip = self.state[:7]
        if self.model == "drift":
            return x, y, yaw, speed * math.cos(slip), speed * math.sin(slip), yaw_rate
        return x, y, yaw, speed, self.state[10], yaw_rate

    def integrate(self, inputs, substep, count):
        for _ in range(count):
            rates = self.dynamics(self.state, inputs, BMW)
            self.state = [value + rate * substep for value, rate in zip(self.state, rates, strict=True)]


def make_env(model="drift", **pedals):
    return gym.make(
        "RandomTrack-v0", car=CAR, plant=CommonRoadPlant(model, **pedals), max_episode_steps=10_000
    )


if __name__ == "__main__":
    env = make_env(*sys.argv[1:])
    SRFGPAgent(env).learn(10_000, lambda step: step.info["laps"] < 3 and not step.terminated)
    print("Lap times:", *(f"{time:.1f} s" for time in env.unwrapped.lap_times))
