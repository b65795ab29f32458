"""The quick way in for the plain float vectors that most envs give.

After a compiled step has had the caches, each NumPy call costs a few microseconds. So these are copied
straight to the step's arrays, and one compiled call looks them over. Whatever it does not accept goes to
`Spaces`, which converts it or says what is wrong.
"""

from typing import Any

import numpy as np

from srfgp.agents.spaces import Spaces
from srfgp.agents.step import Acting, Learning
from srfgp.support.binding import Bound
from srfgp.support.jit import hot

LARGEST = 1e100  # of an observation's numbers


class Intake:
    """For spaces that are `vectors`."""

    def __init__(self, spaces: Spaces, acting: Acting, learning: Learning) -> None:
        self._observation, self._action, self._transition = acting.observation, acting.action, learning[:3]
        self._seen, self._done = spaces.vectors
        far = np.full(spaces.size, LARGEST)
        seen, done = np.array([-far, far]), np.array([spaces.actions.low, spaces.actions.high], np.float64)
        before, action, after = self._transition
        self._observation_fits = Bound(_within, ((self._observation, seen),))
        self._action_fits = Bound(_within, ((self._action, done),))
        self._transition_fits = Bound(_within, ((before, seen), (action, done), (after, seen)))

    def observation(self, values: Any) -> bool:
        if type(values) is not np.ndarray or (values.shape, values.dtype) != self._seen:
            return False
        self._observation[...] = values
        return self._observation_fits.call(0)

    def action(self) -> np.ndarray | None:
        """The step's, unless it needs clipping."""
        return self._action.astype(self._done[1]) if self._action_fits.call(0) else None

    def transition(self, before: Any, action: Any, after: Any) -> bool:
        if not (
            type(before) is type(action) is type(after) is np.ndarray
            and (before.shape, before.dtype) == (after.shape, after.dtype) == self._seen
            and (action.shape, action.dtype) == self._done
        ):
            return False
        targets = self._transition
        targets[0][...], targets[1][...], targets[2][...] = before, action, after
        return self._transition_fits.call(0)


@hot
def _within(_: int, pairs: tuple[tuple[np.ndarray, np.ndarray], ...]) -> bool:
    """Each pair is a vector and its bounds, (2, size). NaN is within none."""
    within = True
    for values, bounds in pairs:
        for i in range(len(values)):
            within &= (bounds[0, i] <= values[i]) & (values[i] <= bounds[1, i])
    return within
