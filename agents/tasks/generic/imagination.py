"""Owns the generic agent's networks and memory, and shares out the work of training them."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtri

from srfgp.agents.models.base import one_thread
from srfgp.agents.models.learning import perceptron as nets
from srfgp.agents.models.learning.perceptron import LANES, Perceptron, make_perceptron
from srfgp.agents.models.records import copy_into
from srfgp.agents.tasks.generic import scaling, training
from srfgp.agents.tasks.generic import world as w
from srfgp.agents.tasks.generic.experience import Experience
from srfgp.agents.tasks.generic.training import BATCH, GRAM_MEMORY, STARTS, Trainer
from srfgp.agents.tasks.generic.tuning import DEEPEST, Tuning
from srfgp.agents.tasks.generic.world import Rollouts, World
from srfgp.support.binding import Bound
from srfgp.support.jit import record
from srfgp.support.simd import aligned_zeros

BLOCK = 64  # rollouts at a time
FIRST_LESSON = 8  # transitions before any training
GROWTH = 1.1  # of the transitions, between surveys of them
REDRAW = 10  # transitions between draws from the last layer's posterior
NARROW = 64  # units in each layer of the outcomes and the policy
SMALL = 8  # observations and levers
OVERHEAD = 4000  # a row's cost beside its products, in multiplications


class Imagination:
    """declared: the bounds of the observation space, (2, size). kinds: `World.levers`."""

    def __init__(self, declared: np.ndarray, kinds: np.ndarray, tuning: Tuning, effort: float, seed: int):
        self.arguments, self.tuning, self.effort = (declared, kinds, tuning, effort, seed), tuning, effort
        size, levers, width = declared.shape[1], kinds.shape[1], int(tuning.width)
        width //= 2 if size + levers <= SMALL else 1  # the same work then buys more steps
        rows, self.experience = STARTS * int(tuning.practice_depth + 1), Experience(declared, levers)

        def network(number: int, *sizes: int) -> Perceptron:
            return make_perceptron(sizes, max(rows, BLOCK), np.random.default_rng((seed, number)))

        dynamics = functools.partial(network, 0, size + 2 * levers, width, width, size)
        outcomes = functools.partial(network, 1, 2 * size + levers, NARROW, NARROW, 3)
        self.world = world = World(
            dynamics(),
            outcomes(),
            network(2, size, NARROW, NARROW, levers),
            network(3, size, width, width, 2),
            aligned_zeros((width, LANES), np.float32),
            np.zeros((w.ERROR + 1, size)),
            np.zeros((2, 4)),
            np.zeros((2, 4)),
            np.ascontiguousarray(kinds),
            record(hold=1.0, endings=0.0, novelty=0.0, usual=0.0, pull=0.1),
            record(**tuning._asdict()),
            np.random.SeedSequence(seed).generate_state(1, np.uint64),
            ndtri((np.arange(w.QUANTILES) + 0.5) / w.QUANTILES),
        )
        world.scales[w.ERROR], world.worths[:, w.SPREAD] = 1.0, 1e-12
        self.trainer = Trainer(
            self.experience.table,
            np.zeros(4, np.int64),
            dynamics(),
            outcomes(),
            np.zeros((2, BATCH, 3)),
            np.zeros((BATCH, size)),
            aligned_zeros((width, width), np.float32),
            _rollouts(rows, size, levers),
            np.zeros((STARTS, size + 1)),
            np.zeros(rows),
            np.zeros((STARTS, size)),
        )
        self.rollouts, self._extent = _rollouts(BLOCK * (DEEPEST + 1), size, levers), np.zeros(2, np.int64)
        self._noise = np.random.default_rng((seed, 4)).standard_normal((width, LANES))
        self.foreseen = np.array([np.inf, -np.inf])  # what a given reward function has paid in the model
        self._owed, self._surveyed = np.zeros(2), 0  # steps of fitting and of practice; transitions
        model, policy, value = _cost(world.dynamics) + _cost(world.outcomes), *map(_cost, world[2:4])
        practice = (rows - STARTS) * (2 * model + 3 * policy + 3 * value) + 2 * STARTS * value
        self._rates = 1e6 * np.array(
            [tuning.fitting_work / (3 * BATCH * model), tuning.practice_work / practice]
        )

    @functools.cached_property
    def _calls(self) -> tuple[Bound, Bound]:
        parts = self.world, self.rollouts, self._extent
        return Bound(training.train, self.world, self.trainer), Bound(w.imagine, *parts)

    def compile(self) -> None:
        self._calls  # noqa: B018

    @property
    def hold(self) -> int:
        """Env steps in a decision."""
        return int(self.world.now.hold)

    @property
    def depth(self) -> int:
        """Decisions for which the model can be trusted."""
        scales, tuning = self.world.scales, self.tuning
        error = scales[w.ERROR] @ scales[w.GAIN] / scales.shape[1]
        return int(min(max(tuning.drift / (error + 1e-9), tuning.least_depth), tuning.most_depth))

    def learn(
        self, before: np.ndarray, levers: np.ndarray, reward: float, after: np.ndarray, ended: bool
    ) -> None:
        """Remember a transition, and do the training that it pays for."""
        experience, world, tuning = self.experience, self.world, self.tuning
        experience.add(before, levers, reward, after, ended)
        if experience.count < FIRST_LESSON:
            return
        state, (least, most) = self.states(after), world.payoffs[int(ended), w.LEAST :]
        strange = (state < world.scales[w.LOW] - 1e-6) | (state > world.scales[w.HIGH] + 1e-6)
        woken = (
            not world.scales[w.INVERSE].all() and ((before != after) & (world.scales[w.INVERSE] == 0)).any()
        )
        if experience.count >= GROWTH * self._surveyed or strange.any() or woken:
            self.survey()
        elif ended or not least <= reward <= most:
            scaling.scale_rewards(world, self.trainer, experience, self.foreseen)
        self.train(self.effort * (1 + tuning.early_work / (1 + (experience.count / tuning.early_steps) ** 2)))
        if experience.count % REDRAW == 0:
            self.redraw()

    def study(self, transitions: Iterable[tuple[Any, ...]], effort: int) -> None:
        """Remember many transitions, and then do that many env steps' usual work."""
        for transition in transitions:
            self.experience.add(*transition)
        self.survey()
        for _ in range(0, effort, REDRAW):
            self.train(REDRAW)
            self.redraw()

    def survey(self) -> None:
        self._surveyed = self.experience.count
        scaling.choose_hold(self.world, self.experience)
        scaling.scale_states(self.world, self.trainer, self.experience)
        scaling.scale_rewards(self.world, self.trainer, self.experience, self.foreseen)

    def train(self, effort: float) -> None:
        """Do that many env steps' usual work. It is counted, never timed, so it repeats exactly."""
        self._owed, steps = np.modf(self._owed + effort * self._rates)
        self.trainer.counts[:3] = self.experience.count, *steps
        self._calls[0].call(training.FIT_AND_PRACTISE)

    def fit_labels(self) -> None:
        """Take a step on the inputs and labels that have been written for the trainer's outcomes."""
        self._calls[0].call(training.FIT_LABELS)

    def redraw(self) -> None:
        """Bayesian regression on the dynamics' last features, of noise variance 1."""
        if batches := self.trainer.counts[3]:
            rows = BATCH * GRAM_MEMORY * (1 - (1 - 1 / GRAM_MEMORY) ** batches)
            precision = self.trainer.gram.astype(np.float64) * (len(self.experience.rows) / rows)
            precision.flat[:: len(precision) + 1] += self.tuning.ridge + 1e-6 * np.trace(precision)
            with one_thread():
                root = cholesky(precision, check_finite=False)
                self.world.draws[:] = solve_triangular(root, self._noise, check_finite=False)

    def states(self, observations: np.ndarray) -> np.ndarray:
        return (observations - self.world.scales[w.CENTRE]) * self.world.scales[w.INVERSE]

    def observations(self, states: np.ndarray) -> np.ndarray:
        centre, inverse = self.world.scales[: w.INVERSE + 1]
        return centre + states / np.where(inverse > 0, inverse, np.inf)

    def act(self, observation: np.ndarray) -> np.ndarray:
        """The policy's levers."""
        self.rollouts.states[0], self.rollouts.nudges[0] = self.states(observation), 0.0
        self.run(w.ACT, 1)
        return self.rollouts.levers[0].copy()

    def run(self, job: int, count: int, depth: int = 1) -> int:
        """Do one of `imagine`'s jobs on `rollouts`. Return the rows in a decision, which come in fours."""
        self._extent[0], self._extent[1] = (rows := count + -count % nets.ROWS), depth
        self._calls[1].call(job)
        return rows

    def _arrays(self) -> dict[str, np.ndarray]:
        world, trainer = self.world, self.trainer
        arrays = {name: getattr(world, name) for name in ("draws", "scales", "payoffs", "worths", "seed")}
        arrays |= {name: getattr(trainer, name) for name in ("counts", "gram", "carried")}
        arrays |= {
            "mean_dynamics": world.dynamics.parameters[0],
            "mean_outcomes": world.outcomes.parameters[0],
        }
        trained = trainer.dynamics, trainer.outcomes, world.policy, world.value
        for name, net in zip(("dynamics", "outcomes", "policy", "value"), trained, strict=True):
            arrays |= {name: net.parameters[: nets.GRADIENT], f"{name}_steps": net.steps}
        arrays |= {"now": world.now.base.view(np.float64), "noise": self._noise}
        return arrays | {"owed": self._owed, "foreseen": self.foreseen}

    def state(self) -> dict[str, Any]:
        arrays = {name: array.copy() for name, array in self._arrays().items()}
        return arrays | {"experience": self.experience.state(), "surveyed": self._surveyed}

    def restore(self, state: dict[str, Any]) -> None:
        copy_into(self._arrays(), state)
        self.experience.restore(state["experience"])
        self._surveyed = state["surveyed"]

    def __reduce__(self) -> tuple[Any, ...]:
        """Through its state, so that aligned and shared arrays are made anew."""
        return type(self), self.arguments, self.state()

    __setstate__ = restore


def _cost(net: Perceptron) -> int:
    sizes = net.layers[:, : nets.START]
    return OVERHEAD + sum(int(inputs) * nets.padded(int(outputs)) for inputs, outputs in sizes)


def _rollouts(rows: int, size: int, levers: int) -> Rollouts:
    columns = size, levers, levers, 4, 2, 2
    return Rollouts._make(
        [*(np.zeros((rows, each)) for each in columns), aligned_zeros((BLOCK, LANES), np.float32)]
    )
