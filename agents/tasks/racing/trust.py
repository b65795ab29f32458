"""How far the model can be trusted just now, judged by its errors. Both measures run from 0 to 1."""

import math

from srfgp.agents.tasks.racing.equations import SIDEWAYS
from srfgp.agents.tasks.racing.learned import Learned
from srfgp.agents.tasks.racing.tuning import Tuning

FADE_TIME = 2.0  # s over which a shortfall of cornering force is averaged
FIRM_CORNERING = 7.0  # m/s², typical of the corners in which it shows
CHANGE_TIME = 200.0  # s over which a sudden change is forgotten


class Trust(Learned):
    learned = ("bias", "fade", "changes", "caution", "wariness")

    def __init__(self, dt: float, tuning: Tuning) -> None:
        self.dt, self.tuning = dt, tuning
        self.bias = [0.0, 0.0, 0.0]  # m/s², the recent mean error, in which noise cancels
        self.fade = 0.0  # share by which cornering has lately fallen short
        self.changes = 0.0  # sudden ones, of late
        self.caution = 0.0  # jumps when predictions go wrong, and is gone in seconds
        self.wariness = 1.0  # its long-run mean

    def observe(self, errors: list[float], cornering: float, noise: float, changed: bool) -> None:
        """Take a step's errors, acceleration to the left and share of noise, and the model's alarm."""
        tuning, dt = self.tuning, self.dt
        pairs = zip(self.bias, errors, strict=True)
        self.bias = [bias + tuning.bias_rate * (error - bias) for bias, error in pairs]
        self.fade -= (errors[SIDEWAYS] * cornering / FIRM_CORNERING**2 + self.fade) * dt / FADE_TIME
        self.changes += changed - self.changes * dt / CHANGE_TIME
        biased = (math.hypot(*self.bias) - tuning.harmless_bias) / tuning.alarming_bias
        fading = (self.fade - tuning.harmless_fade) / tuning.alarming_fade
        self.caution = min(max(self.caution * (1 - dt / tuning.caution_time), biased, fading), 1.0)
        self.wariness += (
            (self.caution - self.wariness) * dt / (tuning.wariness_time * (1 + tuning.noise_patience * noise))
        )
        restless = (self.changes - tuning.harmless_changes) / tuning.alarming_changes
        self.wariness = min(max(self.wariness, restless), 1.0)
