"""One sample's way into an SRFGP whose hyperparameters stand still."""

from typing import NamedTuple

import numpy as np

from srfgp.agents.models.gp.adaptation import Tuning, Watch, adapt
from srfgp.agents.models.gp.posterior import absorb, compare
from srfgp.agents.models.gp.snapshot import FourierSnapshot
from srfgp.support.jit import hot, kernel


@kernel
class FourierLearner(NamedTuple):
    snapshot: FourierSnapshot
    watch: Watch
    tuning: Tuning
    update_scale: float
    adapts: bool

    def learn(self, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
        return _learn(self, z, y, report, learning)


@hot
def _learn(learner: FourierLearner, z: np.ndarray, y: np.ndarray, report: np.ndarray, learning: bool) -> bool:
    basis, posterior, changed = learner.snapshot.basis, learner.snapshot.posterior, False
    compare(basis, posterior, z, y, report)
    if learning:
        if learner.adapts:
            changed = adapt(
                basis, posterior, learner.watch, learner.tuning, z, y, learner.update_scale, report
            )
        else:
            absorb(posterior, report, learner.update_scale, np.inf)
        learner.snapshot.refresh()
    return changed


@hot
def learn_rows(learner: FourierLearner, X: np.ndarray, Y: np.ndarray, reports: np.ndarray) -> None:
    for row in range(len(X)):
        _learn(learner, X[row], Y[row], reports[row], len(X) > 0)
