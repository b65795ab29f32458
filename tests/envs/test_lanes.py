import gymnasium as gym
import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import srfgp.envs  # noqa: F401
from srfgp.envs.simulation import stepping as at
from srfgp.envs.simulation.car import DT, Car, advance
from srfgp.support.simd import load, store


@numba.njit
def lanewise(values):
    x, out = load(values, 0, 8), np.empty((7, 8))
    for row, y in enumerate((np.cos(x), np.sin(x), np.arctan(x), np.tanh(x), np.fmax(-x, 0.5), x**4 / 3.0)):
        store(out, 8 * row, y)
    store(out, 48, np.sqrt(x * x))
    return out


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.floats(-1, 1), min_size=8, max_size=8), st.sampled_from([1e-9, 1, 4, 30, 1e4]))
def test_vector_functions_equal_numpy(values, size):
    x = size * np.array(values)
    out = lanewise(x)
    np.testing.assert_allclose(out[:2], [np.cos(x), np.sin(x)], rtol=0, atol=2e-15 * max(size, 1))
    expected = np.arctan(x), np.tanh(x), np.fmax(-x, 0.5), x**4 / 3, np.abs(x)
    np.testing.assert_allclose(out[2:], expected, rtol=5e-15, atol=1e-150)


def test_cars_in_shared_vectors_follow_the_plain_python_equations():
    envs, rng = gym.make_vec("RandomTrack-v0", 11), np.random.default_rng(0)
    envs.reset(seed=0, options={"speed": 25.0})
    rows = envs._fleet.rows
    for _ in range(4):
        before = tuple(rows[:, : at.YAW_RATE + 1].T.copy())
        envs.step(rng.uniform(-1, 1, (11, 2)))
        expected = advance(Car(), before, rows[:, at.STEERING], rows[:, at.PEDAL], DT)
        np.testing.assert_allclose(rows[:, : at.YAW_RATE + 1].T, expected, rtol=1e-13, atol=1e-13)
