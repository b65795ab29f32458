"""Nothing compiles while the system moves, and the compiled step allocates nothing."""

import subprocess
import sys

import gymnasium as gym
import numba
import numpy as np
from numba.core.runtime import _nrt_python, rtsys

import srfgp.envs  # noqa: F401
from srfgp.agents import SRFGPAgent

# Numba takes its compiler's lock to load cached code too, so a warm cache hides nothing.
LATE_COMPILING = """
import gymnasium as gym, numpy as np, srfgp.envs
from numba.core import event
from srfgp.agents import MPCAgent
from srfgp.agents.models import ExactGP, Model
from srfgp.agents.planners import CEM, ILQR, LBFGS, Collocation
from srfgp.agents.risk import MonteCarlo
from srfgp.support.jit import Dispatcher

def check(name, steps, **parts):
    env, late, usual = gym.make(name), [], Dispatcher.compile
    agent = MPCAgent(env, **parts)
    env.reset(seed=0), env.step(env.action_space.sample())
    agent.predict(env.reset(seed=0)[0])
    Dispatcher.compile = lambda self, types: (late.append(self.__name__), usual(self, types))[1]
    with event.install_recorder("numba:compiler_lock") as locks:
        agent.learn(steps)
    Dispatcher.compile = usual
    assert not locks.buffer, (name, parts, late)

check("Pendulum-v1", 40)
check("Pendulum-v1", 80, planner=CEM(horizon=3))
check("CartPole-v1", 50, planner=CEM(horizon=3), risk=MonteCarlo(2), model=ExactGP)
for planner in ILQR, Collocation, LBFGS:
    check("Pendulum-v1", 14, planner=planner(horizon=3))
check("RandomTrack-v0", 700)

class Users(Model):
    updates = 0
    def update(self, X, Y): Users.updates += 1
    def predict(self, X): return np.zeros((len(X), 3)), np.ones((len(X), 3))

check("RandomTrack-v0", 30, model=Users, planner=ILQR(horizon=5))
assert 20 < Users.updates <= 30  # and none from the rehearsal
"""


def test_all_compiling_happens_before_the_first_action():
    result = subprocess.run([sys.executable, "-c", LATE_COMPILING], capture_output=True, text=True)
    assert not result.returncode, result.stderr[-2000:]


def test_the_default_racing_step_is_two_compiled_calls_that_allocate_nothing():
    env, steps = gym.make("RandomTrack-v0"), []
    agent, allocating = SRFGPAgent(env).learn(300, steps.append), numba.njit(lambda: np.ones(3))
    assert all(call.compiled for call in agent._loop.bind())
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats().alloc
        for step in steps:
            agent.predict(step.observation)
            agent.observe(step.observation, step.action, step.reward, step.next_observation)
        assert rtsys.get_allocation_stats().alloc == before
        allocating()
        assert rtsys.get_allocation_stats().alloc > before
    finally:
        _nrt_python.memsys_disable_stats()
