"""Forks and interrupts."""

import multiprocessing
import signal

import gymnasium as gym
import numpy as np
import pytest

from srfgp.baselines import optimal_lap
from srfgp.envs import Track


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_the_threaded_vector_env_goes_on_after_a_fork():
    envs = gym.make_vec("RandomTrack-v0", 256, threads=2, track=Track.random(0))
    envs.reset(seed=0)
    actions = np.full((256, 2), 0.1)
    envs.step(actions)
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(envs.step(actions)[0]))
    child.start()
    try:
        assert ours.poll(20)
        np.testing.assert_array_equal(ours.recv(), envs.step(actions)[0])
    finally:
        child.kill()
        child.join()
        envs.close()


def test_ctrl_c_inside_the_solver_is_an_interrupt(monkeypatch):
    casadi = pytest.importorskip("casadi")
    solve = casadi.Function.call

    def interrupted(function, *arguments):
        if function.name() == "lap":
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.03)  # CPU seconds, of about one that IPOPT takes
        return solve(function, *arguments)

    monkeypatch.setattr(casadi.Function, "call", interrupted)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            optimal_lap(Track.random(0))
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert raised.traceback[-1].name == "optimal_lap"
