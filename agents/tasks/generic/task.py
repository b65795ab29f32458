"""Any env with vector observations: the model predicts how each changes, and the plan collects reward."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from srfgp.agents.models import SRFGP, Model, Surprise
from srfgp.agents.models.snapshots import mean_of
from srfgp.agents.planners import CEM, Equations, Planner
from srfgp.agents.planners.problem import uncertainties
from srfgp.agents.risk import Mean
from srfgp.agents.tasks.base import Task, Transition
from srfgp.agents.tasks.generic.controls import Controls
from srfgp.agents.tasks.generic.dynamics import MAX_INPUTS, TURN, Dynamics
from srfgp.agents.tasks.generic.endings import Endings
from srfgp.agents.tasks.wrappers import real_actions

Function = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]  # of rows (obs, action, next_obs)

MAX_OBSERVATIONS = 1000
HORIZON = 20  # steps
# Once an ending has proved costly, so that one is seen coming. Random plans cannot hold an unstable system
# for longer, though they can for more steps when there are only a few actions to choose from.
HAZARD_HORIZON, DISCRETE_HAZARD_HORIZON = 28, 40
GOAL_HORIZON = 100  # once ending the episode is known to pay: such rewards are sparse and far off
RANDOM_STEPS = 10  # before there is anything to plan with
FEATURES = 128  # of the model; twice as many for more than six inputs
REWARD_FEATURES = 128
REWARD_NOISE = 0.1  # of its deviation: rewards have kinks, and only their broad shape matters
CURIOSITY = 0.3  # reward deviations per nat that a step would teach the model
MOST_NATS = 1.0  # that a step counts for beside a reward, or plans would chase what is furthest from the data
SPARSE_CURIOSITY = 1e4  # while no state pays more than another, there is nothing to do but look
UNKNOWN_LIMITS = 0.3  # hazard at a whole range from the usual state, once an ending has proved costly
RISK_WEIGHT = 1.0  # reward deviations, at the prior's uncertainty
OPTIMISM = 0.1  # reward deviations by which a predicted reward may beat the best seen
PROBES, PROBE_EVERY = 32, 20  # states at which, and steps between which, the reward is tested for flatness
FLAT = 0.02  # reward deviations
REACH = 1.0  # ranges beyond the states seen, past which predictions are held


@dataclass
class Averages:
    """Running means over the transitions observed."""

    steps: int = 0
    endings: int = 0
    reward: float = 0.0  # of the steps that went on
    reward_variance: float = 0.0
    ending_bonus: float = 0.0  # what a last step pays beyond that
    best_reward: float = 0.0
    sparse: bool = False  # whether the state has so far made no difference to the reward
    state: Any = 0.0
    at_bound: Any = 0.0  # for each coordinate, the share of the time that it sat on a bound of its space
    wraps: Any = False  # for each coordinate, whether it is an angle that was seen to wrap

    def observe(self, transition: Transition, at_bound: np.ndarray, wraps: np.ndarray) -> None:
        self.steps, self.wraps = self.steps + 1, self.wraps | wraps
        self.at_bound = self.at_bound + (at_bound - self.at_bound) / self.steps
        self.state = self.state + (transition.observation - self.state) / self.steps
        surprise = transition.reward - self.reward
        if transition.terminated:
            self.endings += 1
            self.ending_bonus += (surprise - self.ending_bonus) / self.endings
        else:
            share = 1 / (self.steps - self.endings)
            self.best_reward = max(self.best_reward, transition.reward) if share < 1 else transition.reward
            self.reward += share * surprise
            self.reward_variance += share * ((1 - share) * surprise**2 - self.reward_variance)


class GenericTask(Task):
    """Learns the reward, with a GP of its own, and where episodes end, unless functions for them are given.

    reward, terminated: NumPy functions of rows (obs, action, next_obs) that return shape (n,).
    """

    constrained, default_risk = False, Mean()

    def __init__(
        self, env: gym.Env, reward: Function | None = None, terminated: Function | None = None
    ) -> None:
        space: Any = env.observation_space
        self.functions = {"reward": reward, "terminated": terminated}
        for name, function in self.functions.items():
            if function is not None and not callable(function):
                raise ValueError(
                    f"{name} must be a function of rows (obs, action, next_obs), not {function!r}"
                )
        if space.shape[0] > MAX_OBSERVATIONS:
            raise ValueError(
                f"observations of size {space.shape[0]:,} are over the limit, {MAX_OBSERVATIONS:,}"
            )
        self.controls = Controls(real_actions(env))
        self.low, self.high = self.controls.low, self.controls.high
        self.output_dim = space.shape[0]
        self.input_dim = self.output_dim + self.controls.input_size
        self.default_planner = CEM(colour=0.5, finest=0.3) if self.controls.rounded else CEM()
        self.declared, self.precise = np.array([space.low, space.high], np.float64), False
        self.averages, self.endings = Averages(), Endings(self.output_dim)
        self.rewards = SRFGP(self.input_dim, 1, REWARD_FEATURES, linear=True, least_noise=REWARD_NOISE)
        self._settle()

    def _settle(self) -> None:
        """Work out what follows from the averages."""
        averages, (low, high) = self.averages, self.endings.range
        self.unlearned = averages.steps < RANDOM_STEPS
        passed = np.array([low < self.declared[0], high > self.declared[1]]) | averages.wraps
        self.bounds = np.where(passed, [[-np.inf], [np.inf]], self.declared)  # those that the env keeps to
        self.reward_scale = np.sqrt(averages.reward_variance) or 0.01 * abs(averages.reward) or 1.0
        self.risk_weight = RISK_WEIGHT * self.reward_scale
        hazard = DISCRETE_HAZARD_HORIZON if self.controls.rounded else HAZARD_HORIZON
        self.ending_loss = HORIZON * averages.reward - averages.ending_bonus
        self.horizon = HORIZON if not averages.endings else GOAL_HORIZON if self.ending_loss < 0 else hazard

    def known(self, name: str, *rows: np.ndarray) -> np.ndarray:
        """What the user's function of that name says."""
        values = np.asarray(self.functions[name](*rows))  # type: ignore[misc]
        if values.shape != (len(rows[0]),) or values.dtype.kind not in "biuf":
            raise ValueError(
                f"the {name} function must return one number per row, shape {(len(rows[0]),)}, not "
                f"{values.dtype} {values.shape}: its arguments are rows, so index them as obs[:, 0]"
            )
        if not np.isfinite(values).all():
            row = np.argmin(np.isfinite(values))
            raise ValueError(
                f"the {name} function returned NaN or infinity at {rows[0][row]}, action {rows[1][row]}: "
                "it must be finite for any state that a plan might imagine, so clip its arguments"
            )
        return values

    def check(self, model: Model, planner: Planner) -> None:
        self.precise = planner.derivatives  # float32 is too coarse to be differenced
        if planner.derivatives and self.controls.rounded:
            raise ValueError(
                f"{type(planner).__name__} needs derivatives, which Discrete and integer actions lack: "
                "use CEM"
            )
        if planner.derivatives and self.functions["terminated"]:
            raise ValueError(
                f"{type(planner).__name__} cannot see a terminated function's jump: use CEM or MPPI"
            )

    def pose(
        self, observation: np.ndarray, model: Model, horizon: int, exploring: bool
    ) -> tuple[Any, np.ndarray]:
        return _Equations(self, model, exploring), observation

    def sample(self, transition: Transition) -> tuple[np.ndarray, np.ndarray] | None:
        """None for a step that a bound cut short: plans are clipped anyway, and a kink spoils a model."""
        before, action, _, after, _ = transition
        for name, function in self.functions.items():
            if function and self.averages.steps < RANDOM_STEPS:  # a mistake should show at the first step
                self.known(name, *(np.array([row] * 2) for row in (before, action, after)))
        if (self._at_bound(transition) & (self.averages.at_bound < 0.5)).any():
            return None
        change = after - before
        return self._inputs(transition), change - TURN * np.sign(change) * self._wraps(transition)

    def _wraps(self, transition: Transition) -> np.ndarray:
        """Which coordinates span one turn, and have jumped from one end to the other."""
        jump = np.abs(transition.next_observation - transition.observation)
        return (np.abs(self.declared[1] - self.declared[0] - TURN) < 0.01) & (jump > 0.75 * TURN)

    def _at_bound(self, transition: Transition) -> np.ndarray:
        return (transition.next_observation == self.bounds).any(axis=0)

    def _inputs(self, transition: Transition) -> np.ndarray:
        return np.append(
            transition.observation, self.controls.inputs(self.controls.control(transition.action))
        )

    def observe(self, transition: Transition, surprise: Surprise | None, learning: bool) -> None:
        if not learning:
            return
        if self.functions["reward"] is None and not transition.terminated:
            self.rewards.update(self._inputs(transition), [transition.reward])
        self.averages.observe(transition, self._at_bound(transition), self._wraps(transition))
        self.endings.observe(transition.observation, False)
        self.endings.observe(transition.next_observation, transition.terminated)
        if self.averages.endings or self.averages.steps % PROBE_EVERY == 0:
            self.averages.sparse = not self.averages.endings and self._is_flat()
        self._settle()

    def _is_flat(self) -> bool:
        """Whether the reward is the same, for one action, all over the range of the states seen."""
        low, high = self.endings.range
        states = np.random.default_rng(0).uniform(low, high, (PROBES, self.output_dim)).T
        controls = np.repeat((self.low + self.high)[:, None] / 2, PROBES, axis=1)
        return bool(self.reward(states, controls, states).std() < FLAT * self.reward_scale)

    def reward(self, x: np.ndarray, u: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Known or predicted, for columns of states and controls."""
        if self.functions["reward"]:
            return self.known("reward", x.T, self.controls.actions(u), after.T).astype(np.float64)
        inputs = np.concatenate((x, self.controls.inputs(u))).T
        predicted = self.rewards.mean(inputs) if self.precise else mean_of(self.rewards.snapshot, inputs, 1)
        return np.minimum(predicted[:, 0], self.averages.best_reward + OPTIMISM * self.reward_scale)

    def action(self, start: np.ndarray, control: np.ndarray) -> Any:
        return self.controls.actions(control)

    def default_model(self, seed: int) -> Model:
        features = FEATURES if self.input_dim <= 6 else 2 * FEATURES
        return SRFGP(self.input_dim, self.output_dim, features, seed=seed, linear=True, adapt=True)

    def state(self) -> dict[str, Any]:
        return {
            "given": [name for name, function in self.functions.items() if function],
            "bounds": self.controls.bounds,
            "averages": dict(vars(self.averages)),
            "endings": self.endings.state(),
            "rewards": self.rewards.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        if missing := [name for name in state["given"] if self.functions[name] is None]:
            raise ValueError(
                f"it was given a {missing[0]} function, which files do not hold: pass {missing[0]}="
            )
        same_actions = np.array_equal(state["bounds"], self.controls.bounds)
        if not same_actions or state["endings"]["range"].shape != self.bounds.shape:
            raise ValueError("it learned an env with other observations or actions than this one's")
        self.averages = Averages(**state["averages"])
        self.endings.restore(state["endings"])
        self.rewards.restore(state["rewards"])
        self._settle()


class _Equations(Equations):
    """An ending is charged at every stage past it, so a plan needs no memory of having ended."""

    linear_cost = True  # rewards have kinks, and may be undefined past the bounds: their curvature misleads

    def __init__(self, task: GenericTask, model: Model, exploring: bool) -> None:
        self.task, self.model, self.exploring = task, model, exploring
        (low, high), reach = task.endings.range, REACH * task.endings.span
        known, self.wraps = low < high, np.flatnonzero(task.averages.wraps)
        self.low = np.fmax(task.bounds[0], np.where(known, low, 0.0) - reach)
        self.high = np.fmin(task.bounds[1], np.where(known, high, 0.0) + reach)
        if task.input_dim <= MAX_INPUTS:
            limits = self.low, self.high, self.wraps, task.declared[0]
            sizes = (0,) * task.input_dim, (0,) * task.output_dim, np.empty((task.input_dim, 1))
            self.step_kernel = Dynamics(*limits, task.controls.choices, task.controls.rounded, *sizes)

    def inputs(self, x: Any, u: Any) -> Any:
        return np.concatenate((x, self.task.controls.inputs(u)))

    def advance(self, x: Any, u: Any, y: Any) -> Any:
        after = (x + y).T
        for i in self.wraps:
            first = self.task.declared[0, i]
            after[..., i] = first + (after[..., i] - first) % TURN
        return np.minimum(np.maximum(after, self.low), self.high).T

    def cost(self, x: Any, u: Any, y: Any, after: Any) -> Any:
        task, loss, single = self.task, self.task.ending_loss, x.ndim == 1
        if single:
            x, u, after = x[:, None], u[:, None], after[:, None]
        cost = -task.reward(x, u, after)
        if task.functions["reward"]:
            loss += task.averages.ending_bonus  # the function pays it
        if task.functions["terminated"]:
            cost += loss * task.known("terminated", x.T, task.controls.actions(u), after.T).astype(bool)
        else:
            cost += loss * task.endings.hazard(after)
        if task.averages.endings and loss > 0:
            cost += loss * UNKNOWN_LIMITS * task.endings.remoteness(after, task.averages.state)
        return cost[0] if single else cost

    def bonus(self, Z: np.ndarray) -> Any:
        if not self.exploring:
            return 0.0
        deviations, stages = uncertainties(self.model.snapshot, Z)
        noise = np.mean(self.model.noise_variance / self.model.output_scale**2) + 1e-8
        weight, most = (SPARSE_CURIOSITY, np.inf) if self.task.averages.sparse else (CURIOSITY, MOST_NATS)
        nats = np.minimum(0.5 * np.log1p(deviations**2 / noise), most)
        return weight * self.task.reward_scale * stages * nats.sum(axis=0)
