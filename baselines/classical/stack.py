"""The layers put together, each at its own rate."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.agents.planners import ILQR, Plan, Planner, Problem
from srfgp.agents.planners.base import shift
from srfgp.agents.planners.stages import Course
from srfgp.agents.tasks.racing import corridor, observer
from srfgp.agents.tasks.racing.chassis import (
    HEADING,
    OFFSET,
    PEDAL,
    STEERING,
    STEERING_CHANGE,
    VX,
    VY,
    YAW_RATE,
)
from srfgp.agents.tasks.racing.guide import LOOK_AHEAD
from srfgp.agents.tasks.racing.tuning import WHEELBASE
from srfgp.baselines.classical.pid import PID
from srfgp.baselines.classical.tracking import Tracker
from srfgp.baselines.oracle import OracleAgent

DECIDE_EVERY, OPTIMISE_EVERY, TRACK_EVERY = 20, 4, 2  # steps: 1, 5 and 10 Hz. The PID loops run at every one.
OPTIMISER = ILQR(iterations=6, tolerance=0.002)
LOOK_AHEAD_TIME = 4.0  # s that a trajectory covers
ASTRAY = 0.15  # m from the trajectory, past which the next starts from the car and not from the last
SPEED_LEAD = 5  # stages: the cautious guess starts at the car's own speed, so the loop looks further on
SPEED_LOOP = PID(0.3, 0.1, limit=0.3)  # pedal per m/s
YAW_LOOP = PID(0.05, 0.1, 0.002, limit=0.05)  # rad of steering per rad/s


@dataclass(frozen=True)
class Stack(Planner):
    """A planner whose plan's memory holds what each layer last decided."""

    corridor: bool = True
    trajectory: bool = True
    mpc: bool = True
    pid: bool = True

    def plan(self, problem: Problem, previous: Plan | None) -> Plan:
        age, memory = (previous.age, dict(previous.memory)) if previous else (0, {})
        if self.corridor:
            memory["sides"] = _decide(problem, memory.get("sides", {}) if age % DECIDE_EVERY else {})
        memory["reference"] = plan = self._optimise(problem, memory.get("reference"), age)
        if self.mpc:
            tracker = memory["tracker"] = memory.get("tracker") or Tracker(problem)
            plan = previous if previous and age % TRACK_EVERY else tracker.follow(problem, plan)
        U = plan.U.copy()
        if self.pid:
            U[0], memory["loops"] = self._actuate(problem, plan, memory.get("loops", (SPEED_LOOP, YAW_LOOP)))
        return Plan(plan.X, U, plan.gains, memory=memory)

    def _optimise(self, problem: Problem, last: Plan | None, age: int) -> Plan:
        """The trajectory layer. It goes on from its own last plan, and leaves errors to the layers below."""
        if not self.trajectory:
            return problem.guess()
        if last is None:
            return OPTIMISER.plan(problem, None)
        last, car = replace(last, **Course(*map(np.copy, last.course))._asdict()), problem.start
        shift(last.course, problem.equations.elapsed())
        problem.equations.carry(last.X, car)
        if age % OPTIMISE_EVERY:
            return last
        astray = abs(last.X[0, OFFSET] - car[OFFSET]) + 0.2 * abs(last.X[0, VX] - car[VX]) > ASTRAY
        problem.start = car if astray and (self.mpc or self.pid) else last.X[0].copy()
        try:
            return OPTIMISER.plan(problem, last)
        finally:
            problem.start = car

    def _actuate(self, problem: Problem, plan: Plan, loops: tuple[PID, PID]) -> tuple[np.ndarray, Any]:
        x, goal, dt = problem.start, plan.X[0], problem.task.chassis.dt
        pursuit = 0.0
        if not self.mpc:  # something must steer back to the path: the curvature that meets it a little ahead
            ahead = LOOK_AHEAD[0] + LOOK_AHEAD[1] * x[VX]
            course = x[HEADING] - goal[HEADING] + (x[VY] - goal[VY]) / (abs(x[VX]) + 1)
            pursuit = -2 * (x[OFFSET] - goal[OFFSET] + ahead * course) / ahead**2
        speed = goal[VX] if self.trajectory else plan.X[SPEED_LEAD, VX]
        pedal, speed_loop = loops[0].step(speed - x[VX], dt)
        steer, yaw_loop = loops[1].step(goal[YAW_RATE] + pursuit * x[VX] - x[YAW_RATE], dt)
        steering = goal[STEERING] + plan.U[0, STEERING_CHANGE] + WHEELBASE * pursuit + steer
        control = steering - x[STEERING], plan.U[0, PEDAL] + pedal
        return np.clip(control, *problem.bounds), (speed_loop, yaw_loop)


def _decide(problem: Problem, sides: dict[float, float]) -> dict[float, float]:
    """The decision layer. It knows each parked car by its offset, and decides anew when it sees a new one."""
    racing = problem.task.observer
    count, lattice = observer.find_parked(racing, problem.observation), racing.lattice
    names = lattice.parked[:count, 1].tolist()
    if not set(names) <= set(sides):
        corridor.choose_sides(problem.equations.road, count, racing.layout.reach, problem.start, lattice)
        sides = dict(zip(names, lattice.sides[:count].tolist(), strict=True))
    if names:
        lattice.sides[:count] = [sides[name] for name in names]
        observer.narrow(racing, count)
    return sides


class ClassicalAgent(OracleAgent):
    """A corridor, an open-loop trajectory through it, a tracking MPC and PID loops, all on the true car.

    Pass False for any layer to switch it off. Without `trajectory` the car follows the corridor's middle.
    """

    _avoids = False  # the stack does, at its own rate

    def __init__(
        self,
        env: gym.Env,
        *,
        corridor: bool = True,
        trajectory: bool = True,
        mpc: bool = True,
        pid: bool = True,
    ) -> None:
        stack = Stack(None, *map(bool, (corridor, trajectory, mpc, pid)))
        super().__init__(env, planner=stack, tuning={"look_ahead": LOOK_AHEAD_TIME})
