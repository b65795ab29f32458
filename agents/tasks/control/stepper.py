"""A `ControlTask`'s part of the compiled step."""

from typing import Any, NamedTuple

import numpy as np

from srfgp.agents.models.gp.posterior import NOISE
from srfgp.agents.tasks.control.equations import AWAITED, STEP, ControlEquations, write_inputs
from srfgp.agents.tasks.control.record import UNIT, Record, note, write_noise
from srfgp.support.arrays import put
from srfgp.support.jit import kernel
from srfgp.support.programs import Program, update


@kernel
class Sampler(NamedTuple):
    """Its type does not depend on any size, so every task shares one compiled form of learning."""

    physics: Program
    record: Record
    clock: np.ndarray
    error: np.ndarray  # (nx,), of the physics at the last sample
    levels: np.ndarray  # the `Posterior.outputs` of the task's own model, or else scratch

    def sample(
        self,
        before: np.ndarray,
        action: np.ndarray,
        after: np.ndarray,
        model: Any,
        z: np.ndarray,
        y: np.ndarray,
    ) -> bool:
        update(self.physics, before, action, action[:0])
        values, size = self.physics.values[:, 0], 0.0
        extras = len(values) - (len(z) - len(before) - len(action))
        write_inputs(self.record.scales, before, action, values[extras:], z)
        for o in range(len(y)):
            y[o] = self.error[o] = (after[o] - values[extras - len(y) + o]) / self.record.outputs[UNIT, o]
            size += abs(y[o])
        return size < 1e100

    def observe(self, model: Any, report: np.ndarray, sampled: bool, changed: bool, learning: bool) -> None:
        self.clock[STEP] += 1
        self.clock[AWAITED] = 0.0
        if sampled and learning:
            note(self.record, self.error, report)
            write_noise(self.record, self.levels[NOISE])


@kernel
class Stepper(NamedTuple):
    equations: ControlEquations
    sampler: Sampler
    probes: np.ndarray  # (n, nu), the first controls where there is no physics to plan by

    def pose(self, observation: np.ndarray, model: Any, exploring: bool, start: np.ndarray) -> float:
        clock = self.sampler.clock
        clock[STEP] += clock[AWAITED]  # the last action's outcome was never observed
        clock[AWAITED] = 1.0
        put(start, 0, observation)
        return 1.0

    def override(self, start: np.ndarray, exploring: bool, control: np.ndarray) -> bool:
        count = int(self.sampler.record.samples[0])
        probing = exploring and count < len(self.probes)
        if probing:
            put(control, 0, self.probes[count])
        return probing

    def command(self, start: np.ndarray, control: np.ndarray, action: np.ndarray) -> None:
        put(action, 0, control)
