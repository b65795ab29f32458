"""Takes sensor noise out of the measured velocities, by blending each with the model's prediction of it.

Raw noise sits in both the input and the target of a sample, which teaches the model that the tyres are
stiffer than they are. The blend is a Kalman filter whose gain moves until its errors are uncorrelated from
step to step. With clean sensors they never alternate, so the gain stays at 1 and nothing changes.
"""

from srfgp.agents.tasks.racing.equations import YAW_ARM
from srfgp.agents.tasks.racing.learned import Learned

LEAST_GAIN = 0.25
GAIN_RATE = 0.1  # per step, at errors that alternate perfectly
SIZE_RATE = 0.1  # per step, of the errors' mean square
QUIET = 0.1  # m/s²: errors below this are not worth filtering
ARMS = 1.0, 1.0, YAW_ARM  # from each velocity to the model's output


class Smoother(Learned):
    learned = ("gains", "errors", "sizes", "measured", "estimate")

    def __init__(self, dt: float) -> None:
        self.dt = dt
        self.gains, self.errors, self.sizes = [1.0] * 3, [0.0] * 3, [0.0] * 3  # one for each velocity
        self.measured: list[float] = []  # the last state observed, and what it probably was
        self.estimate: list[float] = []

    def best(self, measured: list[float]) -> list[float]:
        """The estimate, if `measured` is the state last observed. Any other has no history to go by."""
        return self.estimate if measured == self.measured else measured

    def observe(self, measured: list[float], errors: list[float]) -> list[float]:
        """Take the state that the model missed by `errors`, and return those less their noise."""
        self.measured, self.estimate = measured, measured.copy()
        for i, error in enumerate(errors):
            self.sizes[i] += SIZE_RATE * (error * error - self.sizes[i])
            correlation = (error * self.errors[i] + 0.3 * QUIET**2) / (self.sizes[i] + QUIET**2)
            self.gains[i] = min(max(self.gains[i] + GAIN_RATE * correlation, LEAST_GAIN), 1.0)
            self.estimate[i] -= (1 - self.gains[i]) * error * self.dt / ARMS[i]
        self.errors = errors
        return [gain * error for gain, error in zip(self.gains, errors, strict=True)]
