"""Making the parts of an SRFGP that learns its features or hyperparameters."""

from typing import Any

import numpy as np

from srfgp.agents.models.fitting.hyperparameters import MAX_GROUPS
from srfgp.agents.models.gp.adaptation import TUNING
from srfgp.agents.models.gp.features import Basis
from srfgp.agents.models.gp.posterior import NOISE, SIGNAL, make_prior
from srfgp.agents.models.gp.region import BOXES
from srfgp.agents.models.gp.snapshot import make_snapshot
from srfgp.agents.models.learning.belief import Belief, Caution, Rules, make_belief
from srfgp.agents.models.learning.learner import FeatureLearner
from srfgp.agents.models.learning.network import Training, make_network
from srfgp.agents.models.learning.refit import LENGTH, Refit, Schedule, make_progress
from srfgp.agents.models.learning.solver import make_solver
from srfgp.agents.models.learning.store import ISOLATION, WEIGHT, make_store
from srfgp.support.simd import aligned_zeros

SCHEDULE, TRAINING, CAUTION = Schedule(), Training(), Caution()
CALM = TUNING._replace(alarm_threshold=1e300, drift_threshold=0.4)


def units(n_features: int) -> int:
    """The width of the learned layer."""
    return 0 if not n_features else 32 if n_features <= 128 else 64


def _twin(array: np.ndarray) -> np.ndarray:
    twin = aligned_zeros(array.shape, array.dtype.type)
    twin[...] = array
    return twin


def make_learner(model: Any, outputs: np.ndarray, group: np.ndarray) -> FeatureLearner:
    """For an SRFGP that has its settings and its basis. `outputs` and `group` are its first prior's."""
    basis, given, inputs, count = model.basis, model.given, model.input_dim, model.output_dim

    def belief(own: Basis) -> Belief:
        posterior = make_prior(own, outputs.copy(), group.copy(), min(count, MAX_GROUPS), BOXES)
        return make_belief(own, posterior, model.buffer)

    current, candidate = belief(basis), belief(Basis(*map(_twin, basis)))
    levels, lengths = np.zeros_like(outputs), np.zeros((4, inputs))
    levels[SIGNAL], levels[NOISE] = (
        outputs[SIGNAL] * (given.signal_std is not None),
        outputs[NOISE] * (given.noise_std is not None),
    )
    lengths[LENGTH], store = -np.log(basis.inverse_length), make_store(inputs, count, model.seed)
    refit = Refit(
        candidate,
        store,
        make_solver(candidate.posterior, levels),
        make_network(basis, count, TRAINING, np.random.default_rng([model.seed, 1])),
        basis.frequencies.copy(),
        lengths,
        np.full((2, count), 0.01),
        np.ones((2, count)),
        np.ones(count),
        np.zeros((3, count)),
        aligned_zeros(current.anchor.shape),
        np.zeros((len(store.rows), count)),
        make_progress(),
        SCHEDULE,
        TRAINING,
        model.least_noise,
        given.length_scale is None,
        given.signal_std is None or given.noise_std is None,
    )
    rules = Rules(CAUTION, CALM, TUNING, model.update_scale, model.adapt)
    return FeatureLearner(make_snapshot(basis, current.posterior), current, rules, refit)


def refits_after(learner: FeatureLearner, rows: int) -> int:
    """A batch that is much of the data ends the refit under way, and has two more of its own."""
    refit = learner.refit
    return 3 if rows >= 0.2 * refit.store.count.seen and not refit.now.frozen else 0


def samples(learner: FeatureLearner) -> np.ndarray:
    """The stored rows that are neither repeats nor faults."""
    store = learner.refit.store
    rows = store.rows[(store.notes[:, ISOLATION] > 0) & (store.notes[:, WEIGHT] > 0.01)]
    centre, spread = store.scales
    return rows[np.all(np.abs(rows - centre) < learner.rules.caution.remote * spread, axis=1)]
