"""The generic task's one set of constants."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import NamedTuple


class Tuning(NamedTuple):
    """A decision is one action, held for some env steps. Levers are actions scaled to ±1."""

    discount: float = 0.98  # per decision
    # Exploring. A decision's novelty is the share of the model's variance there that data would remove.
    curiosity: float = 0.5  # reward deviations for a novelty of 1
    early_curiosity: float = 10.0  # added at first,
    curious_steps: float = 300.0  # and halved after this many env steps
    restlessness: float = 200.0  # times as much, while no state pays more than another
    distrust: float = 0.3  # share of an unusually high return that is doubted at a novelty of 1
    ridge: float = 0.1  # the last layer's prior precision, in samples
    # Time scale
    pace: float = 0.55  # deviations by which a typical coordinate should move in one decision
    longest_hold: float = 4  # env steps
    least_decisions: float = 100  # in an episode that lasts to its time limit
    drift: float = 0.5  # deviations of error that the model may gather along a plan
    least_depth: float = 3  # decisions in a plan
    most_depth: float = 12
    # Work for each env step, in millions of multiplications
    fitting_work: float = 14.0
    practice_work: float = 44.0
    early_work: float = 15.0  # times as much again at first,
    early_steps: float = 150.0  # and half of that after this many env steps
    # Fitting the model. Rates and decays are AdamW's.
    width: float = 128  # of the dynamics' and the value's two layers; half of it for a small system
    model_rate: float = 4e-3
    model_decay: float = 0.15
    model_sparsity: float = 0.01  # drops the inputs that do not help
    prior_steps: float = 4000.0  # env steps, after which those two fall as the root of the steps
    outcome_rate: float = 5e-3
    outcome_decay: float = 0.1
    outcome_sparsity: float = 0.03  # which lets a reward carry to new goals
    limit: float = 5.0  # an error pulls no harder than one of this many times the usual size
    averaging: float = 0.02  # share by which the weights in use follow those in training, per step of Adam
    recent: float = 0.15  # share of the samples whose age is log-uniform, so that news is learned at once
    final: float = 0.15  # share that lead up to an ending, which is rare and matters most
    # Practice inside the model
    practice_depth: float = 6  # decisions
    trace: float = 0.9  # TD(λ)
    value_rate: float = 1e-3
    policy_rate: float = 1e-3
    practice_decay: float = 0.01
    practice_noise: float = 0.25  # on the levers
    shocks: float = 1.7  # noise on a large imagined change, in the model's usual errors
    jitter: float = 0.2  # deviations, on some of the states that practice starts from
    jittered: float = 0.25  # their share
    carried: float = 0.3  # share of the rollouts that go on from where the last ended
    restraint: float = 0.01  # pull of the policy's logits toward 0, lest they saturate


DEEPEST = 64  # decisions in a rollout
WHOLE = {
    "longest_hold": range(1, 65),
    "least_depth": range(1, DEEPEST + 1),
    "most_depth": range(1, DEEPEST + 1),
    "practice_depth": range(2, DEEPEST + 1),
    "width": range(32, 1025, 32),
}
SHARES = "discount", "distrust", "averaging", "recent", "final", "trace", "jittered", "carried"
POSITIVE = "curious_steps", "ridge", "least_decisions", "early_steps"


def tuned(changes: Mapping[str, float], time_limit: float) -> Tuning:
    """The defaults with those changes, which are checked, for episodes of at most that many steps."""
    for name, value in changes.items():
        if name not in Tuning._fields:
            raise ValueError(f"tuning has no {name!r}; choose from {', '.join(Tuning._fields)}")
        if name in WHOLE and value not in (span := WHOLE[name]):
            raise ValueError(
                f"{name} must be one of {span[0]}, {span[1]} and so on to {span[-1]}, not {value!r}"
            )
        most = 1 if name in SHARES else math.inf
        if not isinstance(value, Real) or not 0 <= value < most or (name in POSITIVE and not value):
            least = "above 0" if name in POSITIVE else "at least 0"
            raise ValueError(f"{name} must be a number {least} and below {most}, not {value!r}")
    tuning = Tuning(**changes)
    hold = min(tuning.longest_hold, max(time_limit / tuning.least_decisions, 1))
    return Tuning._make(map(float, tuning._replace(longest_hold=int(hold))))
