"""`Driver` and `ControlTask` through Python, the command line and C, at usual and tenfold sizes."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import driver
from benchmarks.common import FIRST_SEED, tenfold
from benchmarks.exported import Library, loaded
from benchmarks.speed.timing import Row, command_seconds, side_by_side, timed
from examples import reactor
from srfgp.agents import Driver, SRFGPAgent
from srfgp.agents.export.controller import export_controller
from srfgp.agents.tasks import ControlTask
from srfgp.envs import Track


def racing(folder, track):
    """One lap of the default car at 20 Hz, from no data."""

    def env():
        return driver.dry(FIRST_SEED, track=track)

    path, there = folder / "driver.npz", env()
    yield Row(
        f"Building a `Driver` for {track.length / 1000:.1f} km",
        *side_by_side(lambda: driver.new_driver(there)),
    )
    (ours := driver.new_driver(there)).save(path)
    yield Row("`srfgp export` of it", command_seconds("export", str(path), "--out", str(folder), repeats=1))
    python, c = (np.median(driver.drive(env(), each, 1).seconds) for each in (ours, Library(folder)))
    yield Row("Its step in Python, median", python)
    yield Row("Its step in C, median", c, "Python's", python)
    yield Row("`save` and `load`", *side_by_side(lambda: (ours.save(path), Driver.load(path, track))))
    yield Row("`plot` after a lap", timed(lambda: ours.plot(folder / "run.png")))


def reactor_times(step):
    """The median CPU time of `step(k, x)`, which returns the control."""
    x, rng, seconds = reactor.START, np.random.default_rng(FIRST_SEED), []
    for k in range(reactor.STEPS):
        began = time.thread_time()
        u = step(k, x)
        seconds.append(time.thread_time() - began)
        x = reactor.plant(x, u, rng)
    return np.median(seconds)


def controlling(folder, horizon):
    def build():
        task = ControlTask.from_bounds(states=2, low=[250], high=[350], horizon=horizon, **reactor.PROBLEM)
        return SRFGPAgent(task.env, task=task)

    yield Row(f"Building the reactor's agent, horizon {horizon}", *side_by_side(build))
    agent, last = build(), []
    yield Row(
        "`export_controller`", timed(lambda: export_controller(agent, folder, observation=reactor.START))
    )
    (library, state), u = loaded(folder, "controller"), np.zeros(1)
    references = np.array([reactor.PROBLEM["reference"](k) for k in range(reactor.STEPS + horizon)])

    def in_python(k, x):
        if last:
            agent.observe(*last, 0.0, x)
        last[:] = x, agent.predict(x)[0]
        return last[1]

    def in_c(k, x):
        library.srfgp_controller_step(state.ctypes, x.ctypes, None, references[k:].ctypes, u.ctypes)
        return u

    python, c = map(reactor_times, (in_python, in_c))
    yield Row("Its step in Python, median", python)
    yield Row("Its step in C, median", c, "Python's", python)


def measure():
    usual = Track.random(FIRST_SEED)
    for job, size in (racing, usual), (racing, tenfold(usual)), (controlling, 30), (controlling, 300):
        with tempfile.TemporaryDirectory() as folder:
            yield from job(Path(folder), size)
