"""Judging a belief by its errors on samples that it had not seen."""

from typing import TYPE_CHECKING

import numpy as np

from srfgp.agents.models.base import DEVIATION, ERROR
from srfgp.agents.models.gp.adaptation import BACKLOG, NOISE_AGE, NOISE_FLOOR
from srfgp.agents.models.gp.function import take_basis
from srfgp.agents.models.gp.posterior import (
    NOISE,
)
from srfgp.agents.models.gp.snapshot import refresh
from srfgp.agents.models.learning.arrays import fill
from srfgp.agents.models.learning.belief import (
    OPTIMISM,
    Belief,
    copy_belief,
    follow,
)
from srfgp.agents.models.learning.refit import Refit
from srfgp.support.jit import hot

if TYPE_CHECKING:
    from srfgp.agents.models.learning.learner import FeatureLearner


@hot
def weigh_optimism(refit: Refit, belief: Belief, kind: int, report: np.ndarray) -> None:
    """Track by how much errors on new samples exceed what features fitted to the old ones claim."""
    schedule, optimism = refit.schedule, refit.optimism[kind]
    rate = max(schedule.optimism_rate, 1 / (refit.store.count.listed + 20))
    for o in range(len(optimism)):
        floor = belief.watch.evidence[NOISE_FLOOR, o]
        claimed = max(report[DEVIATION, o] ** 2 - belief.posterior.outputs[NOISE, o], 0.0) + floor
        seen = belief.usual[OPTIMISM, o] * min(report[ERROR, o] ** 2 / claimed, schedule.worst_surprise)
        say = floor / claimed  # small where the model itself was unsure
        optimism[o] = max(optimism[o] + rate * say * (seen - optimism[o]), 0.5)


@hot
def examine(learner: "FeatureLearner", slot: int) -> None:
    """The candidate predicts a sample that it has not seen, and then learns it."""
    refit, report = learner.refit, learner.refit.solver.report
    now, candidate, row = refit.now, refit.candidate, refit.store.rows[slot]
    inputs, cap, lead = len(candidate.basis.centre), refit.schedule.worst_surprise, 0.0
    follow(candidate, learner.rules, row[:inputs], row[inputs:], report, slot >= 0)
    if now.kind != now.champion:
        weigh_optimism(refit, candidate, int(now.kind), report)
    for o in range(len(row) - inputs):
        size = max(report[DEVIATION, o] ** 2, learner.belief.posterior.outputs[NOISE, o])
        gap = min(report[ERROR, o] ** 2, cap * size) - min(refit.errors[slot, o] ** 2, cap * size)
        lead += gap / np.sqrt(size * candidate.posterior.region.variance[o])
    now.lead, now.scatter = now.lead + lead, now.scatter + lead**2


@hot
def judge(learner: "FeatureLearner") -> None:
    """Put the candidate to use, unless the belief in use is to be preferred."""
    refit, belief, now = learner.refit, learner.belief, learner.refit.now
    challenges = now.kind != now.champion or now.changed > now.cutoff - refit.schedule.settling
    allowed = (-refit.schedule.margin if challenges else refit.schedule.grace) * np.sqrt(now.scatter)
    if now.lead < allowed or not (challenges or now.scatter):
        copy_belief(belief, refit.candidate)
        fill(belief.watch.counters[NOISE_AGE : BACKLOG + 1], 0.0)
        take_basis(learner.snapshot.function, belief.basis)
        refresh(learner.snapshot)
        now.champion, now.anchored = now.kind, now.cutoff
