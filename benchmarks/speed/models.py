"""The SRFGP in Python, on a log and exported, beside torch and river."""

import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from river.linear_model import BayesianLinearRegression

from benchmarks.speed.timing import Row, command_seconds, side_by_side, timed
from srfgp.agents.export import export_cpp
from srfgp.agents.models import SRFGP, Ensemble, ExactGP

PEER = "in-place torch"
LOOP = """
#include <chrono>
#include <cstdio>
#include "srfgp_model.hpp"
static srfgp_model::Model model;
int main() {
  const auto began = std::chrono::steady_clock::now();
  double total = 0;
  for (int k = 0; k < 10000; ++k) {
    const srfgp_model::Input x{std::sin(k), std::cos(k), std::sin(2.1 * k), 0.3, -0.2};
    model.update(x, {x[0], x[1], x[2]});
    total += model.predict(x).variance[0];
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  std::printf("%g %g", taken.count() / 10000, total);
}
"""


def torch_step(features, outputs):
    """A rank-1 update, then a prediction. The outputs share one covariance, as ours do."""
    options = {"dtype": torch.float64}
    W, b, x = torch.randn(5, features, **options), torch.rand(features, **options), torch.randn(5, **options)
    P, m = torch.eye(features, **options), torch.zeros(outputs, features, **options)
    y = torch.ones(outputs, **options)

    @torch.inference_mode()
    def step():
        phi = math.sqrt(2 / features) * torch.cos(x @ W + b)
        gain = P @ phi
        scale = 1 / float(phi @ gain + 0.01)
        m.addr_(y - m @ phi, gain, alpha=scale)
        P.addr_(gain, gain, alpha=-scale)
        phi = math.sqrt(2 / features) * torch.cos(x @ W + b)
        return m @ phi, P @ phi @ phi

    return step


def our_step(model):
    rng = np.random.default_rng(0)

    def step():
        x = rng.standard_normal(5)
        model.update(x, np.full(model.output_dim, math.sin(x[0])))
        return model.predict(x)

    return step


def write_log(path, count):
    """A noisy, damped, driven system with three states and two actions."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(0)
    actions = lfilter([0.2], [1, -0.98], rng.standard_normal((count, 2)), axis=0)
    forces = np.column_stack([np.tanh(actions), actions.prod(axis=1)]) + rng.normal(0, 0.05, (count, 3))
    rows = np.column_stack([np.arange(count) / 25, lfilter([0, 0.1], [1, -0.9], forces, axis=0), actions])
    np.savetxt(path, rows, "%.5f", ",", header="t,a,b,c,u,v")


def measure():
    torch.set_num_threads(1)
    for features, outputs in ((256, 3), (2560, 3), (256, 30)):
        model = SRFGP(5, outputs, features, 1.0, 1.0, 0.1)
        ours, theirs = side_by_side(our_step(model), torch_step(features, outputs), seconds=0.6)
        yield Row(
            f"`SRFGP` update plus predict, {features:,} features, {outputs} outputs", ours, PEER, theirs
        )
    for inputs in (5, 50):
        X = np.random.default_rng(0).standard_normal((3000, inputs))
        model = SRFGP(inputs, 3, adapt=True)
        model.update(X[:1000], np.sin(X[:1000, :3]))
        yield Row(
            f"Learning its features too, {inputs} inputs, per sample",
            timed(lambda model=model, X=X[1000:]: model.stream(X, np.sin(X[:, :3]))) / 2000,
        )
    model = SRFGP(5, 3, 256, 1.0, 1.0, 0.1)
    for count in (1000, 10_000):
        X = np.random.default_rng(0).standard_normal((count, 5))
        update, predict = side_by_side(
            lambda X=X: model.update(X, X[:, :3]), lambda X=X: model.predict(X), seconds=0.3
        )
        yield Row(f"A batch of {count:,}: update", update)
        yield Row(f"A batch of {count:,}: predict", predict)
    for other in (ExactGP(5, 3, 1.0, 1.0, 0.1), Ensemble(5, 3, steps=1)):
        other.update(X[:500], X[:500, :3])
        yield Row(
            f"`{type(other).__name__}` update plus predict, after 500 samples",
            *side_by_side(our_step(other), seconds=0.2),
        )
    with tempfile.TemporaryDirectory() as folder:
        model = SRFGP(5, 3, 256, 1.0, 1.0, 0.1, adapt=True)
        yield Row("`export_cpp`", *side_by_side(lambda: export_cpp(model, folder), seconds=0.1))
        Path(folder, "loop.cpp").write_text(LOOP)
        subprocess.run(
            ["c++", "-std=c++17", "-O3", "-march=native", "-o", "loop", "loop.cpp"], cwd=folder, check=True
        )
        ours = float(subprocess.check_output([Path(folder, "loop")]).split()[0])
        yield Row(
            "Exported update plus predict, `-O3 -march=native`",
            ours,
            PEER,
            *side_by_side(torch_step(256, 3), seconds=0.3),
        )
        river, row = BayesianLinearRegression(), dict(enumerate(np.cos(np.arange(256.0)).tolist()))
        (theirs,) = side_by_side(lambda: (river.predict_one(row), river.learn_one(row, 1.0)), seconds=0.5)
        for count in (100_000, 1_000_000):
            write_log(log := f"{folder}/log.csv", count)
            ours = command_seconds(
                "fit", log, "--state", "a,b,c", "--action", "u,v", "--time", "t", repeats=1
            )
            yield Row(
                f"`srfgp fit`, {count:,} rows of three states, per row",
                ours / count,
                "river, one output",
                theirs,
            )
