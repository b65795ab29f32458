"""Fit the racing model's length scales and `GROUPS` to logs of the tuning cars, driven by `Driver`.

    python -m benchmarks.tune_kernel [MAP.yaml ...] --features 128

The score is the error on as many samples as came before, from each of several points in a run: the geometric
mean of those root mean squares, in m/s². It rewards what a plan needs, which is a model that holds a little
beyond its data. Maps add f1tenth_gym's car. It takes about three minutes.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from benchmarks import driver
from srfgp.agents.models import SRFGP
from srfgp.agents.tasks.racing import Tuning
from srfgp.agents.tasks.racing.task import GROUPS

SPLITS = 30, 60, 120, 240, 480, 960  # samples
NOISE = 0.27  # m/s², typical of what the model settles on
STEPS, RATE = 130, 0.08  # of Adam


def recorder(car, rows):
    def note(*_):
        if car.task.racer.known.samples > len(rows):
            rows.append(np.append(car._loop.learning.z, car._loop.learning.y))

    return note


def logs(maps, seeds):
    """For each kind of car, the (samples, 8) inputs and outputs of each run."""
    kinds = {}
    for name in "dry", "ice", "random_car", "multi_body":
        for seed in seeds:
            env, rows = getattr(driver, name)(seed), []
            car = driver.new_driver(env, seed)
            driver.drive(env, car, 2, watch=recorder(car, rows))
            kinds.setdefault(name, []).append(rows)
    for path in maps:
        from benchmarks import f1tenth

        for seed in seeds:
            car, rows = f1tenth.new_driver(path, seed), []
            f1tenth.drive(path, car, seed, watch=recorder(car, rows))
            kinds.setdefault(path.stem, []).append(rows)
    return [[torch.tensor(np.array(rows)) for rows in runs] for runs in kinds.values()]


def log_error(rows, features, seed, logarithms):
    lengths, signal, scales = (each.exp() for each in logarithms)
    pairs = features // 2
    plain = SRFGP(5, 3, features, 1.0, 1.0, 1.0, seed, groups=list(GROUPS)).basis.frequencies[:, :pairs]
    shares = np.array_split(np.arange(pairs), len(GROUPS))
    group = np.repeat(np.arange(len(GROUPS)), list(map(len, shares)))
    x, y = rows[:, :5] / lengths, rows[:, 5:]
    angles = x @ (torch.tensor(plain) / scales[group, 0])
    sizes = scales[group, 1] / (pairs * scales[:, 1].square().mean()).sqrt()
    basis = signal * torch.cat([angles.cos() * sizes, angles.sin() * sizes, x, torch.ones(len(x), 1)], 1)
    errors = []
    for n in (n for n in SPLITS if n < len(rows)):
        gram = basis[:n].T @ basis[:n] + NOISE**2 * torch.eye(basis.shape[1])
        misses = basis[n : 2 * n] @ torch.linalg.solve(gram, basis[:n].T @ y[:n]) - y[n : 2 * n]
        errors.append(misses.square().mean().log() / 2)
    return torch.stack(errors).mean()


def show(name, kinds, features, logarithms):
    with torch.no_grad():
        errors = [
            np.mean([log_error(rows, features, seed, logarithms) for seed, rows in enumerate(runs)])
            for runs in kinds
        ]
        values = [each.exp().numpy().round(3).tolist() for each in logarithms]
    print(f"{name}: {np.exp(np.mean(errors)):.3f}, by kind {np.exp(errors).round(2)}", *values, sep="\n  ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("maps", type=Path, nargs="*")
    parser.add_argument("--features", type=int, default=int(Tuning().n_features))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    kinds, rng = logs(options.maps, range(options.seeds)), np.random.default_rng(0)
    present = Tuning().length_scale, Tuning().signal_std, list(GROUPS.values())
    logarithms = [torch.tensor(each, dtype=torch.float64).log().requires_grad_() for each in present]
    show("Present", kinds, options.features, logarithms)
    adam = torch.optim.Adam(logarithms)
    for step in range(STEPS):
        adam.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        adam.zero_grad()
        for runs in kinds:
            log_error(runs[rng.integers(len(runs))], options.features, step, logarithms).backward()
        adam.step()
    show("Fitted", kinds, options.features, logarithms)
