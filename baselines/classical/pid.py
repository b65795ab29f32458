"""The actuator layer."""

from typing import NamedTuple


class PID(NamedTuple):
    """A loop's gains and its memory. It never changes: `step` returns the loop to use next."""

    proportional: float
    integral: float  # 1/s
    derivative: float = 0.0  # s
    limit: float = 1.0  # of the integral's part, so that it cannot wind up
    total: float = 0.0
    last_error: float | None = None

    def step(self, error: float, dt: float) -> tuple[float, "PID"]:
        total = min(max(self.total + self.integral * error * dt, -self.limit), self.limit)
        rate = 0.0 if self.last_error is None else (error - self.last_error) / dt
        output = self.proportional * error + total + self.derivative * rate
        return output, self._replace(total=total, last_error=error)
