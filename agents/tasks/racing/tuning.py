"""The racing task's constants.

Lengths and speeds are those of a full-size car. The task works in units of the wheelbase and of gravity, in
which a model car is the same problem, so one tuning serves every car. A `_scale` is the excess that costs as
much as half a metre of progress at one stage.
"""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

WHEELBASE = 2.7  # m, of the car that the figures below describe
STEERING_RATE = 1.35  # rad/s
PERIOD = 0.05  # s, its control step. A smaller car at the same rate has, in its own units, a longer one.


class Weights(NamedTuple):
    """The part of the tuning that the compiled equations read."""

    near_margin: float = 0.29  # m from the edges at the first stage
    far_margin: float = 0.64  # m at the last, where predictions are worse
    stride_margin: float = 0.01  # m more per m² of a step's length, since an apex can fall between stages
    edge_scale: float = 0.15  # m
    slip_scale: float = 0.02  # rad
    steering_scale: float = 0.02  # rad
    pedal_scale: float = 0.04  # of its travel
    speed_scale: float = 1.0  # m/s
    steering_change_scale: float = 0.11  # rad per step at rest; it narrows with speed
    steering_stiffening: float = (
        0.002  # s²/m²; high gains at speed oscillate against the steering's rate limit
    )
    pedal_change_scale: float = 1.7  # per step
    speed_allowance: float = 1.12  # times the speed profile, before the last stage
    crawl: float = 4.0  # m/s; the car cannot reverse, so it must not stop
    end_course_scale: float = 1.2  # m/s across the racing line at the last stage
    end_offset_scale: float = 1.2  # m from it
    end_turn_scale: float = 20.0  # m/s² of cornering that the line there does not ask for
    end_speed_value: float = 0.45  # m per m/s: speed at the last stage is progress beyond the horizon

    def adapted(self, ratio: float, rack: float) -> "Weights":
        """The same cost per second, for steps `ratio` times as long. Longer steps also predict less well.

        With `rack` times the steering rate, feedback must ask for that much less of it, or it saturates.
        """
        root = ratio**0.5
        changes = {name: getattr(self, name) / root for name in ("edge_scale", "slip_scale", "speed_scale")}
        for name in ("steering_change_scale", "pedal_change_scale", "near_margin", "far_margin"):
            changes[name] = getattr(self, name) * root
        changes["steering_change_scale"] *= rack
        return self._replace(**changes)


@dataclass(frozen=True)
class Tuning:
    weights: Weights = field(default_factory=Weights)
    look_ahead: float = 3.2  # s that a plan covers,
    least_horizon: int = 32  # in no fewer steps than this
    risk_stride: int = 2  # stages that share one look at the model's uncertainty
    risk_weight: float = 0.6  # m per stage, at the prior's uncertainty
    front_slip: float = 0.15  # rad; past these a tyre gains little and a spin is near
    rear_slip: float = 0.1  # rad
    slip_taper: float = 0.05  # share of those that the last stage keeps in reserve
    # With `deterministic=True`. Past its data the model expects too much grip, and may get no correction.
    careful_slip: float = 0.8  # share of the slip limits
    careful_risk: float = 3.0  # times the risk weight
    # The speed profile
    line_margin: float = 0.65  # m that the racing line keeps from the edges
    cornering_share: float = 0.96  # of the grip
    braking_share: float = 0.85  # of full braking
    first_grip: float = 6.0  # m/s², until the model knows better
    confidence: float = 2.0  # deviations by which the model must differ from `first_grip` to be believed
    grip_leap: float = 1.2  # times the hardest cornering so far, past which the model is not believed
    harmless_loss: float = 1.1  # best cornering over present, past which braking is cut back too,
    loss_power: float = 0.9  # by this power of the loss
    probe_every: int = 5  # steps between asking the model for the car's limits
    slip_gain: float = 0.22  # share of the cornering force that the second half of the slip must add
    softness_rate: float = 1.0  # 1/s, at which the slip limits move to where it does
    # Caution, from 0 to 1, while the model's errors do not average out
    bias_rate: float = 0.15  # per step
    harmless_bias: float = 0.18  # m/s²
    alarming_bias: float = 0.5  # m/s² more, for full caution
    harmless_fade: float = 0.005  # share by which the cornering force has lately fallen short of predictions
    alarming_fade: float = 0.014  # more, for full caution
    caution_time: float = 3.0  # s, over which it fades
    caution_grip: float = 0.17  # share taken off the speed profile's grip
    caution_slip: float = 0.15  # share taken off the slip limits
    caution_taper: float = 0.3  # and more at the last stage
    caution_margin: float = 0.4  # m added to the near margin, and twice that to the far one
    caution_smoothing: float = 1.0  # added weight on changes of the controls, which stir up hidden states
    # Wariness, the long-run mean of caution. Its square counts, so that one surprise costs little.
    wariness_time: float = 9.0  # s
    noise_patience: float = 3.0  # times longer again if errors are all noise, through which learning is slow
    wariness_grip: float = 0.45  # share taken off the speed profile's grip
    wariness_slip: float = 0.35  # share taken off the slip limits
    wariness_travel: float = 0.45  # share taken off the pedal's travel
    wariness_smoothing: float = 3.0  # added weight on changes of the controls
    harmless_changes: float = 1.5  # sudden changes of late. More point to states that the model cannot see,
    alarming_changes: float = 2.0  # and this many more keep wariness at 1
    rack_power: float = 0.85  # rear slip goes with this power of a slower steering rate: it catches no slides
    # The pedal's travel in use. Wheels that lock or spin are not observed, so no model foresees them.
    first_travel: float = 0.45
    travel_rate: float = 0.35  # 1/s, at which it widens while in full use and well predicted
    slipping_error: float = 1.2  # m/s² forward, at which it is cut back
    travel_cut: float = 0.25  # share taken off the travel that slipped
    travel_patience: float = 0.3  # multiplies the rate at each cut
    worst_price: float = 1500.0  # m; the cautious guess replaces a plan that costs more
    # The first seconds
    dither_steps: int = 12  # steered by the cautious guess, while the model has nothing to plan with
    first_cap: float = 10.0  # m/s
    cap_rise: float = 3.5  # m/s²
    # The model
    n_features: int = 256
    length_scale: tuple[float, ...] = (29.0, 0.09, 0.095, 0.4, 0.85)  # m/s, rad, rad, rad, pedal
    signal_std: float = 5.0  # m/s²
    noise_std: float = 0.15  # m/s²
    linear: bool = True

    @classmethod
    def changed(cls, changes: dict[str, Any]) -> "Tuning":
        names = [each.name for each in fields(cls)[1:]] + list(Weights._fields)
        if unknown := sorted(set(changes) - set(names)):
            raise ValueError(f"unknown tuning {', '.join(unknown)}; choose from {', '.join(names)}")
        weights = {name: float(value) for name, value in changes.items() if name in Weights._fields}
        return cls(Weights(**weights), **{name: changes[name] for name in changes if name not in weights})
