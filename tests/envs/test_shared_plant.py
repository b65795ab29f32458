import threading

import gymnasium as gym
import numpy as np
import pytest

import srfgp.envs


class Rail:
    def reset(self, x, y, yaw, speed):
        self.x, self.y, self.yaw = x, y, yaw

    def step(self, steering, pedal, dt):
        self.x += 0.01
        return self.x, self.y, self.yaw, 0.2, 0.0, 0.0


def test_envs_given_one_plant_each_move_their_own_car():
    plant = Rail()
    envs = gym.make_vec("RandomTrack-v0", 3, "sync", plant=plant)
    starts = envs.reset(seed=0)[1]["position"]
    ends = envs.step(np.zeros((3, 2)))[4]["position"]
    np.testing.assert_allclose(ends - starts, [[0.01, 0.0]] * 3, atol=1e-9)
    assert plant.x == ends[0, 0]


def test_a_plant_that_cannot_be_copied_serves_one_open_env():
    plant = Rail()
    plant.lock = threading.Lock()
    first, second = (srfgp.envs.RandomTrackEnv(plant=plant) for _ in range(2))
    first.reset(seed=0)
    with pytest.raises(ValueError, match="its own plant"):
        second.reset(seed=1)
    first.close()
    assert second.reset(seed=1)[1]["position"][0] == plant.x
