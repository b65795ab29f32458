"""The env, its pictures and its tracks, beside Gymnasium's own envs."""

import itertools
import tempfile

import gymnasium as gym
import numpy as np

from benchmarks.speed.timing import Row, command_seconds, side_by_side
from srfgp.envs import Track
from srfgp.envs.video import VideoWriter


def stepper(name, action, **options):
    """Steps for ever: past a time limit or an edge, a step costs the same."""
    env = gym.make(name, **options)
    env.reset(seed=0)
    action = np.array(action, np.float32)
    return env, lambda: env.step(action)


def measure():
    env, step = stepper("RandomTrack-v0", [0.05, 0.1], render_mode="rgb_array")
    ours, pendulum = side_by_side(step, stepper("Pendulum-v1", [0.1])[1], seconds=0.6)
    yield Row("`env.step`", ours, "Pendulum-v1", pendulum)
    racing, race = stepper("CarRacing-v3", [0, 0.1, 0], render_mode="rgb_array")
    ours, theirs = side_by_side(env.reset, racing.reset, seconds=0.6)
    yield Row("`env.reset`, with a new track", ours, "CarRacing-v3", theirs)
    for _ in range(50):
        step(), race()
    ours, theirs = side_by_side(env.render, racing.render, seconds=0.6)
    yield Row("A 600×400 frame", ours, "CarRacing-v3", theirs)
    for cars in (1024, 10_240):
        envs = gym.make_vec("RandomTrack-v0", cars, max_episode_steps=-1)
        envs.reset(seed=0, options={"heading": 0.0})
        braking = np.tile([0.0, -1.0], (cars, 1))
        (ours,) = side_by_side(lambda envs=envs, braking=braking: envs.step(braking), seconds=3)
        yield Row(
            f"Vector env of {cars:,}, two threads, between resets, per car",
            ours / cars,
            "Pendulum-v1",
            pendulum,
        )
    envs, rng = gym.make_vec("RandomTrack-v0", 1024), np.random.default_rng(0)
    envs.reset(seed=0)
    (ours,) = side_by_side(lambda: envs.step(rng.uniform(-1, 1, (1024, 2))), seconds=1.5)
    yield Row(
        "Vector env of 1,024, random actions and new tracks, per car", ours / 1024, "Pendulum-v1", pendulum
    )
    with tempfile.TemporaryDirectory() as folder:
        env.reset(seed=0)
        frames = itertools.cycle([(step(), env.render())[1] for _ in range(30)])
        for suffix in ("gif", "mp4"):
            with VideoWriter(f"{folder}/lap.{suffix}", 20) as video:
                yield Row(
                    f"Writing a frame of {suffix.upper()}",
                    *side_by_side(lambda video=video: video.add(next(frames)), seconds=0.4),
                )
        for points, scale in ((1200, 5), (12_000, 50), (1_000_000, 50)):
            track, path = Track.random(0, scale), f"{folder}/track.csv"
            line = track.points(np.linspace(0, track.length, points, endpoint=False))
            np.savetxt(
                path,
                np.column_stack([line, np.full((points, 2), 5.0)]),
                "%.3f",
                ",",
                header="x_m,y_m,w_tr_right_m,w_tr_left_m",
            )
            what = f"`Track.load`, {points:,} points over {track.length / 1000:.0f} km"
            yield Row(what, *side_by_side(lambda path=path: Track.load(path), seconds=0.1, rounds=1))
            if points == 1200:
                yield Row("`srfgp track` on that file", command_seconds("track", path, repeats=1))
