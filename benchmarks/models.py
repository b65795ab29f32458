"""How well the default SRFGP predicts, beside a linear model and a network trained offline.

    python -m benchmarks.models [--tuning | --stresses | --scale SAMPLES] [--cache FOLDER]

It needs dm_control, scikit-learn, statsmodels and torch. Errors are the root mean square on new data, in
units of each output's deviation, averaged over outputs. Settings were chosen on the tuning sets alone.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from srfgp.agents.models import SRFGP

TRAIN, TEST = 5000, 3000
TUNING = (
    "cartpole swingup",
    "acrobot swingup",
    "finger spin",
    "cheetah run",
    "Hopper-v5",
    "arm",
    "friedman1",
    "diabetes",
)
REPORTING = (
    "pendulum swingup",
    "reacher hard",
    "ball_in_cup catch",
    "hopper hop",
    "walker walk",
    "fish swim",
    "InvertedDoublePendulum-v5",
    "Swimmer-v5",
    "HalfCheetah-v5",
    "Walker2d-v5",
    "friedman2",
    "friedman3",
    "randhie",
    "fair",
    "digits",
)


def transitions(name):
    """Random actions. Inputs are the observation and action, and outputs the observation's change."""
    os.environ.setdefault("MUJOCO_GL", "disable")
    if " " in name:
        from dm_control import suite

        env = suite.load(*name.split(), task_kwargs={"random": 0})
        low, high = env.action_spec().minimum, env.action_spec().maximum

        def read(step):
            return np.concatenate(list(step.observation.values()), axis=None), step.last()

        reset, step = lambda: read(env.reset())[0], lambda action: read(env.step(action))
    else:
        import gymnasium as gym

        env = gym.make(name)
        env.reset(seed=0)
        low, high = env.action_space.low, env.action_space.high

        def step(action):
            observation, _, terminated, truncated, _ = env.step(action)
            return observation, terminated or truncated

        def reset():
            return env.reset()[0]

    rng, state, X, Y = np.random.default_rng(0), reset(), [], []
    for _ in range(TRAIN + TEST):
        action = rng.uniform(low, high)
        after, ended = step(action)
        X.append(np.append(state, action))
        Y.append(after - state)
        state = reset() if ended else after
    return np.array(X), np.array(Y)


def table(name):
    from sklearn import datasets

    rng = np.random.default_rng(0)
    if name == "arm":  # the distance from a point to the tip of an arm with eight joints, on alternating axes
        from scipy.spatial.transform import Rotation

        X, tip = rng.uniform(-np.pi / 2, np.pi / 2, (TRAIN + TEST, 8)), np.zeros(3)
        for joint, angles in enumerate(X.T):
            tip = Rotation.from_euler("yz"[joint % 2], angles[:, None]).apply(tip + np.array([0.25, 0, 0]))
        y = np.linalg.norm(tip - 0.5, axis=1) + rng.normal(0, 0.02, len(X))
    elif name.startswith("friedman"):
        noise = {"friedman1": 1.0, "friedman2": 125.0, "friedman3": 0.1}[name]  # as in Friedman's paper
        X, y = getattr(datasets, f"make_{name}")(TRAIN + TEST, noise=noise, random_state=0)
    elif name in ("diabetes", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    else:
        import statsmodels.api as sm

        data = getattr(sm.datasets, name).load_pandas()
        X, y = data.exog.to_numpy(), data.endog.to_numpy()
    order = rng.permutation(len(X))[: TRAIN + TEST]
    return X[order].astype(float), y[order, None].astype(float)


def score(predicted, Y):
    varies = Y.std(axis=0) > 1e-9
    return float(np.mean(np.sqrt(np.mean((predicted - Y) ** 2, axis=0))[varies] / Y.std(axis=0)[varies]))


def network(X, Y, test):
    """2 x 128 SiLU, 4,000 AdamW steps of 256 rows, cosine schedule. A tenth of the rows pick the step."""
    import torch

    torch.manual_seed(0)
    torch.set_num_threads(1)
    (centre, spread), (offset, scale) = (
        (A.mean(axis=0), np.where(A.std(0) > 1e-9, A.std(0), 1)) for A in (X, Y)
    )
    x, y, test = (
        torch.tensor(A).float()
        for A in ((X - centre) / spread, (Y - offset) / scale, (test - centre) / spread)
    )
    nn, order = torch.nn, torch.randperm(len(x))
    net = nn.Sequential(
        nn.Linear(x.shape[1], 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, y.shape[1])
    )
    optimiser = torch.optim.AdamW(net.parameters(), 5e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 4000)
    held, kept, best = order[: len(x) // 10], order[len(x) // 10 :], (np.inf, None)
    for step in range(1, 4001):
        rows = kept[torch.randint(len(kept), (256,))]
        optimiser.zero_grad()
        nn.functional.mse_loss(net(x[rows]), y[rows]).backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0 or step in (10, 20, 50):
            with torch.no_grad():
                if (loss := nn.functional.mse_loss(net(x[held]), y[held])) < best[0]:
                    best = loss, net(test).numpy()
    return best[1] * scale + offset


def load(name, cache):
    """The training rows, the test rows, and the errors of the linear model and the network."""
    path = Path(cache, f"{name}.npz")
    if not path.exists():
        X, Y = transitions(name) if " " in name or "-v" in name else table(name)
        count = len(X) * TRAIN // (TRAIN + TEST)
        design = np.column_stack([X, np.ones(len(X))])
        linear = design[count:] @ np.linalg.lstsq(design[:count], Y[:count], rcond=1e-8)[0]
        rivals = [score(each, Y[count:]) for each in (linear, network(X[:count], Y[:count], X[count:]))]
        np.savez(path, X[:count], Y[:count], X[count:], Y[count:], rivals)
    return list(np.load(path).values())


def streamed(*batches):
    model = SRFGP(batches[0][0].shape[1], batches[0][1].shape[1], adapt=True)
    for batch in batches:
        model.stream(*batch)
    return model


def stresses(cache):
    """Idle starts, a region left long ago, and intervals far from the data."""
    print("| Data | After 5,000 idle samples | After 20 times as many elsewhere | 95% interval, far out |")
    print("|---" * 4 + "|")
    for name in ("pendulum swingup", "InvertedDoublePendulum-v5", "HalfCheetah-v5", "friedman2"):
        X, Y, test, truth, _ = load(name, cache)
        idle = np.tile(X[0], (5000, 1)), np.tile(Y[0], (5000, 1))
        fresh, woken = (
            score(streamed(*first, (X[:1000], Y[:1000])).mean(test), truth) for first in ([], [idle])
        )
        low, inside = X[:, -1] < np.median(X[:, -1]), test[:, -1] < np.median(X[:, -1])
        first, later = (X[low][:125], Y[low][:125]), (X[~low], Y[~low])
        before, after = (
            score(streamed(first, *more).mean(test[inside]), truth[inside]) for more in ([], [later])
        )
        # Learn the samples nearest the centre, and test on the furthest.
        order = np.argsort(np.abs((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-12)).max(axis=1))
        model, far = streamed((X[np.sort(order[:1500])], Y[np.sort(order[:1500])])), order[-250:]
        mean, variance = model.predict(X[far])
        covered = np.mean((mean - Y[far]) ** 2 < 1.96**2 * (variance + model.noise_variance))
        print(f"| {name} | {woken / fresh:.2f} | {after / before:.2f} | {covered:.0%} |")


def scale(count):
    """The time of an update and a prediction along a long stream, and the memory of a wide model."""
    rng, model = np.random.default_rng(0), SRFGP(5, 3, adapt=True)
    for part in range(1, 6):
        X = rng.normal(size=(count // 5, 5))
        times = timed(model, X, np.sin(X[:, :3] + X[:, 2:]) + rng.normal(0, 0.05, (len(X), 3)))
        print(f"{part * len(X):,} samples: mean {times.mean():.2f} ms, 99% {np.quantile(times, 0.99):.2f} ms")
    wide, X = SRFGP(1000, 1000, adapt=True), rng.normal(size=(40, 1000))
    times = timed(wide, X, np.sin(X))
    wide.linearize(X[:2])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"1,000 inputs and outputs: mean {times.mean():.0f} ms, peak memory {peak:.0f} MB")


def timed(model, X, Y):
    """CPU milliseconds for each sample's update and prediction."""
    times = np.empty(len(X))
    for row, (x, y) in enumerate(zip(X, Y, strict=True)):
        began = time.thread_time()
        model.update(x, y)
        model.predict(x)
        times[row] = 1e3 * (time.thread_time() - began)
    return times


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--stresses", action="store_true")
    parser.add_argument("--scale", type=int)
    parser.add_argument("--cache", default=tempfile.mkdtemp())
    options = parser.parse_args()
    timed(SRFGP(1, 1), [[0.0]], [[0.0]])  # compile
    if options.scale or options.stresses:
        scale(options.scale) if options.scale else stresses(options.cache)
        return
    print("| Data | Linear | Network | SRFGP | Over the network's | In the 95% interval | Mean ms | 99% ms |")
    print("|---" * 8 + "|")
    for name in TUNING if options.tuning else REPORTING:
        X, Y, test, truth, (linear, net) = load(name, options.cache)
        model = SRFGP(X.shape[1], Y.shape[1], adapt=True)
        times = timed(model, X, Y)
        mean, variance = model.predict(test)
        error, inside = (
            score(mean, truth),
            np.mean((mean - truth) ** 2 < 1.96**2 * (variance + model.noise_variance)),
        )
        print(
            f"| {name} | {linear:.3f} | {net:.3f} | {error:.3f} | {error / net:.2f} | {inside:.0%} "
            f"| {np.mean(times):.2f} | {np.quantile(times, 0.99):.2f} |"
        )


if __name__ == "__main__":
    main()
