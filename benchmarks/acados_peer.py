"""acados drives RandomTrack-v0's default car, which it knows exactly, by one real-time iteration a step.

It follows a minimum-curvature line and its speeds, worked out beforehand, within soft limits on the edges and
the rear slip. Only the solve is timed: shifting the plan and setting the references are left out.
It needs a C compiler and the `acados` package of comma-deps-acados. That overwrites CasADi with a build that
lacks IPOPT, so install it with `pip install --target`, and put that folder on PYTHONPATH only for this.
"""

import argparse
import contextlib
import ctypes
import functools
import io
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import acados
import casadi
import numpy as np
from acados.acados_template import AcadosOcp, AcadosOcpSolver

from benchmarks.common import FIRST_SEED, heading, row
from benchmarks.point_mass import (
    SPACING,
    fastest_speeds,
    minimum_curvature_line,
    point_mass_lap,
    turns_and_lengths,
)
from srfgp.envs import Car, RandomTrackEnv, datasheet
from srfgp.envs.simulation.car import DT, accelerations

CAR = Car()
STAGES = 64
DISTANCE, OFFSET, HEADING, VX, VY, YAW_RATE, STEERING, PEDAL, STATES = range(9)
WEIGHTS = np.array([0.0, 0.5, 3.0, 0.5, 1.0, 5.0, 100.0, 0.3, 30.0, 0.5])  # the states', then the two rates'
MARGIN, LINE_MARGIN = 0.3, 0.8  # m from an edge, of the limit and of the line
GRIP_USED = 0.85  # by the speeds that it follows
REACH = 5.0  # m/s²: it asks for no speed that the engine could not reach by then
MAX_SLIP = 0.12  # rad, at the rear
MAX_PEDAL_RATE = 10.0  # 1/s
DAMPING = 0.01  # of each iteration's step
PENALTY = 100.0  # on a soft limit's excess, and on its square
# The fastest that were found, among 4 to 64 blocks and HPIPM's modes. Its warm start gains nothing.
SOLVER = {"qp_solver_cond_N": 16, "hpipm_mode": "SPEED_ABS", "qp_tol": 1e-2}


class Solve(NamedTuple):
    """CPU time, s. The Python between solves empties the caches, which a loop in C would not."""

    in_loop: float  # of the solve that drove the car
    hot: float  # the quicker of two repeats, whose results are dropped: the figure to compare with


def timed(solver: AcadosOcpSolver) -> float:
    began = time.thread_time()
    solver.solve()
    return time.thread_time() - began


def problem(**settings) -> AcadosOcp:
    ocp = AcadosOcp()
    model, cost, limits, options = ocp.model, ocp.cost, ocp.constraints, ocp.solver_options
    model.name, ocp.dims.N = "car", STAGES
    model.x, model.u, model.p = casadi.SX.sym("x", STATES), casadi.SX.sym("u", 2), casadi.SX.sym("curvature")
    _, offset, turned, vx, vy, yaw_rate, steering, pedal = casadi.vertsplit(model.x)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        forward, left, turning = accelerations(CAR, vx, vy, yaw_rate, steering, pedal)
    cos, sin = casadi.cos(turned), casadi.sin(turned)
    along = (vx * cos - vy * sin) / (1 - model.p * offset)
    motion = along, vx * sin + vy * cos, yaw_rate - model.p * along
    rates = casadi.vertcat(*motion, forward + vy * yaw_rate, left - vx * yaw_rate, turning, model.u)
    halfway = casadi.substitute(rates, model.x, model.x + 0.5 * DT * rates)  # quicker than its own integrator
    model.disc_dyn_expr, ocp.parameter_values = casadi.cse(model.x + DT * halfway), np.zeros(1)

    cost.cost_type = cost.cost_type_e = "LINEAR_LS"
    cost.W, cost.W_e = np.diag(WEIGHTS), DT * np.diag(WEIGHTS[:STATES])
    cost.Vx, cost.Vu, cost.Vx_e = np.eye(STATES + 2, STATES), np.eye(STATES + 2, 2, -STATES), np.eye(STATES)
    cost.yref, cost.yref_e = np.zeros(STATES + 2), np.zeros(STATES)
    cost.zl = cost.zu = cost.Zl = cost.Zu = np.full(2, PENALTY)
    limits.x0 = np.zeros(STATES)
    limits.idxbx, limits.idxsbx = np.array([OFFSET, STEERING, PEDAL]), np.array([0])
    limits.ubx = np.array([1.0, CAR.max_steering, 1.0])
    limits.idxbu, limits.ubu = np.arange(2), np.array([CAR.max_steering_rate, MAX_PEDAL_RATE])
    # The rear axle's sideways speed, whose limit follows the last plan's speed: that keeps the slip linear.
    limits.C, limits.D = np.eye(1, STATES, VY) - CAR.rear_axle * np.eye(1, STATES, YAW_RATE), np.zeros((1, 2))
    limits.idxsg, limits.ug = np.array([0]), np.ones(1)
    limits.lbx, limits.lbu, limits.lg = -limits.ubx, -limits.ubu, -limits.ug

    options.tf, options.nlp_solver_type, options.hessian_approx = STAGES * DT, "SQP_RTI", "GAUSS_NEWTON"
    options.integrator_type = "DISCRETE"
    options.qp_solver, options.ext_fun_compile_flags = "PARTIAL_CONDENSING_HPIPM", "-O2 -march=native"
    options.levenberg_marquardt = DAMPING
    for name, value in (SOLVER | settings).items():
        setattr(options, name, value)
    return ocp


@functools.cache
def build(**settings) -> AcadosOcpSolver:
    """Generate and compile the solver, which takes a few seconds."""
    os.environ.update(
        ACADOS_SOURCE_DIR=acados.DIR,
        ACADOS_PYTHON_INTERFACE_PATH=acados.TEMPLATE_DIR,
        TERA_PATH=acados.TERA_PATH,
    )
    for library in ("blasfeo", "hpipm", "qpOASES_e", "acados"):  # in place of LD_LIBRARY_PATH
        ctypes.CDLL(f"{acados.LIB_DIR}/lib{library}.so", ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        ocp = problem(**settings)
        ocp.code_export_directory = folder
        return AcadosOcpSolver(ocp, f"{folder}/problem.json", verbose=False)


def solve_times(seed: int, env: RandomTrackEnv | None = None, **settings) -> Iterator[Solve]:
    """Drive a step for each item, which times that step's solve. It ends only at a crash.

    Each `settings` has one solver, so finish with one run before starting the next.
    """
    env, solver = env or RandomTrackEnv(), build(**settings)
    observation, info = env.reset(seed=seed)
    track, start = env.track, env.scene.distance
    line = minimum_curvature_line(track, LINE_MARGIN, SPACING)
    nodes = np.linspace(0, track.length, len(line), endpoint=False)
    along = np.exp(-1j * track.heading(nodes))
    turns, lengths = turns_and_lengths(line)
    followed = {
        STEERING: (CAR.front_axle + CAR.rear_axle) * turns / lengths,
        OFFSET: ((line - track.points(nodes) @ (1, 1j)) * along).imag,
        HEADING: np.angle((np.roll(line, -1) - np.roll(line, 1)) * along),
        VX: fastest_speeds(line, CAR._replace(friction=GRIP_USED * CAR.friction)),
    }
    measured = [
        getattr(datasheet, name) for name in ("OFFSET", "HEADING", "VX", "VY", "YAW_RATE", "STEERING")
    ]
    X, U, pedal = np.zeros((STAGES + 1, STATES)), np.zeros((STAGES, 2)), 0.0
    X[:, VX] = observation[datasheet.VX]
    X[:, DISTANCE] = start + DT * np.arange(STAGES + 1) * X[:, VX]
    solver.reset()
    terminated = False
    while not terminated:
        X[0] = start + info["progress"], *observation[measured], pedal
        references = np.zeros((STAGES + 1, STATES + 2))
        for state, values in followed.items():
            references[:, state] = np.interp(X[:, DISTANCE], nodes, values, period=track.length)
        references[:, VX] = np.minimum(references[:, VX], X[0, VX] + REACH * DT * np.arange(STAGES + 1))
        references[:, YAW_RATE] = X[:, VX] * references[:, STEERING] / (CAR.front_axle + CAR.rear_axle)
        left, right = track.widths(X[:, DISTANCE])
        curvatures = track.curvature(X[:, DISTANCE] + 0.5 * DT * X[:, VX])
        for stage in range(STAGES):
            low = np.array([MARGIN - right[stage], -CAR.max_steering, -1.0]) if stage else X[0]
            high = np.array([left[stage] - MARGIN, CAR.max_steering, 1.0]) if stage else X[0]
            fields = {"x": X[stage], "u": U[stage], "p": curvatures[stage], "yref": references[stage]}
            for name, value in fields.items():
                solver.set(stage, name, value)
            sliding = MAX_SLIP * X[stage, VX : VX + 1]
            for name, value in {"lbx": low, "ubx": high, "lg": -sliding, "ug": sliding}.items():
                solver.constraints_set(stage, name, value)
        solver.set(STAGES, "x", X[-1])
        solver.set(STAGES, "yref", references[-1, :STATES])

        in_loop = timed(solver)
        X[:-1] = [solver.get(stage + 1, "x") for stage in range(STAGES)]
        U[:-1] = [solver.get(stage + 1, "u") for stage in range(STAGES - 1)]
        X[-1] = X[-2]
        X[-1, DISTANCE] += DT * X[-1, VX]
        pedal = X[0, PEDAL]
        observation, _, terminated, _, info = env.step([X[0, STEERING] / CAR.max_steering, pedal])
        yield Solve(in_loop, min(timed(solver), timed(solver)))


def race(seed: int, laps: int = 2, **settings) -> tuple[RandomTrackEnv, np.ndarray]:
    """The env after `laps` or a crash, and the `Solve` of each step."""
    env, seconds = RandomTrackEnv(), []
    for taken in solve_times(seed, env, **settings):
        seconds.append(taken)
        if len(env.lap_times) == laps or len(seconds) * DT > 120 * laps:
            break
    return env, np.array(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    heading("Seed", "Lap 2 / point mass", "Median solve in the loop, ms of CPU", "With hot caches")
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds):
        env, seconds = race(seed)
        pace = f"{env.lap_times[1] / point_mass_lap(env.track, CAR):.3f}" if env.lap_times[1:] else "failed"
        row(seed, pace, *(f"{1e3 * median:.3f}" for median in np.median(seconds, axis=0)))
