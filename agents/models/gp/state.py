"""What a saved SRFGP holds, and how it goes back in place."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from srfgp.agents.models.fitting.hyperparameters import Hyperparameters, standardise
from srfgp.agents.models.gp.adaptation import CHANGES
from srfgp.agents.models.learning.belief import LEVERAGE
from srfgp.agents.models.learning.refit import LENGTH, NEITHER, STEP
from srfgp.agents.models.learning.store import ARRIVAL, BACKED, ISOLATION
from srfgp.agents.models.records import copy_into

if TYPE_CHECKING:
    from srfgp.agents.models.gp.model import SRFGP

# Fields that hold nothing between calls, or are made from others. Some shapes depend on the machine.
UNSAVED = {"snapshot", "block", "lifted", "bends", "product", "back", "pulls", "tile", "work", "partial"}


def _leaves(parts: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, part in parts._asdict().items():
        if name in UNSAVED:
            continue
        if hasattr(part, "_asdict"):
            yield from _leaves(part, f"{prefix}{name}.")
        elif isinstance(part, np.ndarray | np.void):
            yield prefix + name, part


def _fixed_arrays(model: "SRFGP") -> dict[str, np.ndarray]:
    posterior = {name: getattr(model.posterior, name) for name in ("weights", "covariances", "outputs")}
    return posterior | model.watch._asdict() | {"frequencies": model.basis.frequencies[: model.input_dim]}


def save(model: "SRFGP") -> dict[str, Any]:
    if model.given.complete:
        return {"arrays": {name: array.copy() for name, array in _fixed_arrays(model).items()}}
    saved: dict[str, Any] = {}
    for name, leaf in _leaves(model.learner):
        if isinstance(leaf, np.void):
            saved[name] = {field: float(leaf[field]) for field in leaf.dtype.names or ()}
        else:  # without the trailing rows of zeros, such as the store's empty slots
            used = np.flatnonzero(leaf.any(axis=tuple(range(1, leaf.ndim))))
            saved[name] = leaf[: used.max(initial=-1) + 1].copy()
    return {"learner": saved}


def restore(model: "SRFGP", state: dict[str, Any]) -> None:
    if "learner" in state:
        leaves, saved = dict(_leaves(model.learner)), state["learner"]
        arrays = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
        copy_into({name: leaf[: len(saved[name])] for name, leaf in arrays.items()}, saved)
        for name, leaf in leaves.items():
            if name in arrays:
                leaf[len(saved[name]) :] = 0
            else:
                for field in leaf.dtype.names:
                    leaf[field] = saved[name][field]
        return
    arrays, saved = _fixed_arrays(model), dict(state["arrays"])
    saved["evidence"] = saved["evidence"][: len(model.watch.evidence)]  # format 1 has one more row
    if not model.given.complete:
        arrays["covariances"] = arrays["covariances"][: len(saved["covariances"])]
    copy_into(arrays, saved)
    if not model.given.complete:
        _upgrade(model, Hyperparameters(*map(np.array, state["hyperparameters"])), state["tuner"])


def _upgrade(model: "SRFGP", fitted: Hyperparameters, tuner: dict[str, Any] | None) -> None:
    """Format 1 has plain features and a reservoir. Its posterior stays in use until a candidate beats it."""
    belief, refit, posterior = model.learner.belief, model.learner.refit, model.posterior
    model.basis.centre[:], model.basis.inverse_length[:] = fitted.centre, 1 / fitted.length_scale
    posterior.group[:] = fitted.groups
    posterior.shares[:] = np.bincount(posterior.group, minlength=len(posterior.shares)) / model.output_dim
    belief.anchor[:], belief.known[:] = posterior.weights, posterior.covariances[posterior.group[0]]
    belief.usual[LEVERAGE], refit.now.frozen = 1e100, tuner is None
    if tuner is None or not (reservoir := tuner["reservoir"])["seen"]:
        return
    store, count = refit.store, min(reservoir["seen"], len(reservoir["targets"]))
    targets = reservoir["targets"] + reservoir["shifts"] * (model.watch.counters[CHANGES] > 0)
    store.rows[:count] = np.hstack([reservoir["inputs"].T, targets])[
        np.argsort(reservoir["arrivals"][:count])
    ]
    store.notes[:count] = 1.0
    store.notes[:count, ARRIVAL], store.notes[:count, BACKED], store.notes[:count, ISOLATION] = (
        range(count),
        0,
        np.inf,
    )
    store.scales[:] = standardise(store.rows[:count])[:2]
    store.count.seen = refit.now.anchored = count
    refit.lengths[LENGTH], refit.lengths[STEP] = np.log(fitted.length_scale), 0.1
    refit.ratios[:], refit.now.champion = (fitted.noise_std / fitted.signal_std) ** 2, NEITHER
    refit.frequencies[:] = model.basis.frequencies
