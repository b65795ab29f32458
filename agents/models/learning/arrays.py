"""`copy` and `fill` as calls. Refits use them in dozens of places, and inlining is slow to compile."""

import numpy as np

from srfgp.support import arrays
from srfgp.support.jit import hot


@hot
def copy(target: np.ndarray, source: np.ndarray) -> None:
    arrays.copy(target, source)


@hot
def fill(target: np.ndarray, value: float) -> None:
    arrays.fill(target, value)
