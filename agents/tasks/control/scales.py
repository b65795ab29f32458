"""What is small and what is large for a plant, as its physics tells, so that no prior depends on units."""

import numpy as np

from srfgp.agents.tasks.control.functions import Functions
from srfgp.support.programs import outputs

ROLLOUTS = 64
RUNAWAY, SETTLING, MEMORY = 5.0, 6, 30  # times the usual change, from this step on, over this many steps
EXPLOSION = 1e9  # times the start and its first change, which no plant reaches while it settles
ROUGHNESS = 0.3  # the physics's error before any data, as a share of the change that it typically predicts


def survey(
    functions: Functions, x: np.ndarray, bounds: np.ndarray, steps: int, settling: int = SETTLING
) -> tuple[np.ndarray, ...]:
    """Follow the physics from `x` under random controls.

    Return the centre and the spread of each of the model's inputs, and the unit of each state's error.
    """
    rng, nx, rows, changes = (
        np.random.default_rng(0),
        len(x),
        [np.zeros((len(x) + len(bounds[0]) + functions.extras, 1))],
        [np.zeros((len(x), 1))],
    )
    physics, extras = functions.physics, functions.extras
    states, usual = np.tile(x[:, None], ROLLOUTS), np.zeros(nx)
    with np.errstate(all="ignore"):
        for step in range(steps):
            controls = rng.uniform(bounds[0], bounds[1], (ROLLOUTS, bounds.shape[1])).T
            after = np.array(outputs(physics, 0, (0,) * (nx + extras), states, controls, ()))
            moved = after[:nx] - states
            # An unstable plant runs away, which says nothing of where it will be held. Those start again.
            most = np.where((step >= settling) & (usual > 0), RUNAWAY * usual, np.inf)
            sound = np.all(np.abs(moved) < most[:, None], axis=0)
            if sound.any():
                rows.append(np.vstack([after[:nx], controls, after[nx:]])[:, sound])
                changes.append(moved[:, sound])
                usual = _typical(np.hstack(changes[-MEMORY:]))
            states = np.where(sound, after[:nx], x[:, None])
        centre = np.concatenate([x, bounds.mean(axis=0), np.zeros(extras)])
        spread, change = _typical(np.hstack(rows) - centre[:, None]), _typical(np.hstack(changes))
    if settling > 1 and change.max() > EXPLOSION * np.abs([*x, *np.hstack(changes[:2]).flat]).max():
        return survey(functions, x, bounds, steps, 1)
    # Of a state that nothing moves, only its size is known.
    spread = np.where(
        spread > 1e-9 * np.abs(centre), spread, np.where(centre, ROUGHNESS * np.abs(centre), 1.0)
    )
    change = np.where(change > 1e-9 * spread[:nx], change, spread[:nx] / steps)
    return centre, spread, ROUGHNESS * change


def _typical(values: np.ndarray) -> np.ndarray:
    return np.quantile(np.where(np.isfinite(values), np.abs(values), 0.0), 0.75, axis=1)
