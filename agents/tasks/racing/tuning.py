"""The racing task's constants. `python -m benchmarks.tune_racing` scores changes to them.

Lengths and speeds are those of a full-size car. The task works in units of the wheelbase and of gravity, in
which a model car is the same problem, so one tuning serves every car. A `_scale` is the excess that costs as
much as half a metre of progress at one stage.
"""

from typing import Any, NamedTuple

WHEELBASE = 2.7  # m, of the car that the figures below describe
STEERING_RATE = 1.35  # rad/s
PERIOD = 0.05  # s, of a stage. A slower control rate makes it longer, and a faster one divides it.


class Weights(NamedTuple):
    """The part of the tuning that the compiled equations read."""

    near_margin: float = 0.29  # m from the edges at the first stage
    far_margin: float = 0.64  # m at the last, where predictions are worse
    stride_margin: float = 0.01  # m more per m² of a step's length, since an apex can fall between stages
    edge_scale: float = 0.15  # m
    slip_scale: float = 0.02  # rad, also of the steering's range
    pedal_scale: float = 0.04  # of its travel
    speed_scale: float = 1.0  # m/s
    steering_change_scale: float = 0.11  # rad per step at rest; it narrows with speed,
    steering_stiffening: float = 0.002  # s²/m², since high gains at speed oscillate against the rate limit
    pedal_change_scale: float = 2.3  # per step
    speed_allowance: float = 1.14  # times the speed profile, before the last stage
    allowance_speed: float = 32.0  # m/s, past which that excess stops growing, since it must be braked away
    crawl: float = 4.0  # m/s; the car cannot reverse, so it must not stop
    end_line_scale: float = 1.2  # m from the racing line at the last stage, and m/s across it
    end_turn_scale: float = 20.0  # m/s² of cornering that the line there does not ask for
    end_speed_value: float = 0.45  # m per m/s: speed at the last stage is progress beyond the horizon

    def adapted(self, ratio: float, agility: float) -> "Weights":
        """The same cost per second, for stages `ratio` times as long. Longer ones also predict less well.

        With `agility` times the steering rate, feedback must ask for that much less of it, or it saturates.
        """
        root = ratio**0.5
        changes = {name: getattr(self, name) / root for name in ("edge_scale", "slip_scale", "speed_scale")}
        for name in ("steering_change_scale", "pedal_change_scale", "near_margin", "far_margin"):
            changes[name] = getattr(self, name) * root
        changes["steering_change_scale"] *= agility
        return self._replace(**changes)


class Tuning(NamedTuple):
    look_ahead: float = 3.2  # s that a plan covers,
    least_horizon: float = 32  # in no fewer stages than this
    risk_stride: float = 4  # stages that share one look at the model's uncertainty
    risk_weight: float = 0.65  # m per stage, at the prior's uncertainty
    worst_cost: float = 1500.0  # m; the cautious guess replaces a plan that costs more
    rescue: float = 1  # `ILQR`'s. At a learner's pace, more saves no car and makes the slowest step slower.
    front_slip: float = 0.15  # rad; past these a tyre gains little and a spin is near
    rear_slip: float = 0.1  # rad
    slip_taper: float = 0.05  # share of those that the last stage keeps in reserve
    slip_gain: float = 0.26  # the limits move to where their second half adds this share of the force
    # When not learning. Past its data the model expects too much grip, and gets no correction.
    careful_slip: float = 0.8  # share of the slip limits
    careful_risk: float = 3.0  # times the risk weight
    # The speed profile
    line_margin: float = 0.65  # m that the racing line keeps from the edges
    cornering_share: float = 0.95  # of the grip
    braking_share: float = 0.93  # of full braking
    first_grip: float = 6.0  # m/s², until the model knows better
    first_slip: float = 0.06  # rad. Tyres that give less than `first_grip` by then may be on ice.
    confidence: float = 2.0  # deviations by which the model must differ from `first_grip` to be believed
    first_seen: float = 4.5  # m/s² that any car is taken to have shown
    grip_leap: float = 1.3  # times the episode's hardest acceleration, past which the model is doubted
    unproven_share: float = 0.72  # of the grip, in corners faster than any that it has taken hard
    foresight: float = 0.12  # power of a low grip by which speeds fall, since a plan then sees less ahead
    steadiness: float = 8.5  # the most speed² · compliance / wheelbase, for a steering lag of 0.08 s
    # Caution, from 0 to 1, while the model's errors do not average out
    bias_rate: float = 0.13  # per stage
    harmless_bias: float = 0.24  # m/s²
    alarming_bias: float = 0.5  # m/s² more, for full caution
    harmless_fade: float = 0.005  # share by which the cornering force has lately fallen short of predictions
    alarming_fade: float = 0.014  # more, for full caution
    caution_time: float = 3.0  # s, over which it fades
    wariness_time: float = 8.0  # s, over which wariness is its mean
    # Doubt, from 0 to 1, is all that a plan heeds. Wariness counts squared, so one surprise costs little.
    caution_share: float = 0.25  # of the doubt; the rest is wariness
    doubt_lag: float = 1.3  # more per s that the steering takes to answer, since a slide is then caught late
    noise_lag: float = 0.1  # s of that, at least, with the usual noise on a measured sideways speed
    doubt_speed: float = 0.5  # share more at 40 m/s, where a slide grows faster
    doubt_grip: float = 0.55  # share taken off the speed profile's grip
    doubt_slip: float = 0.4  # share taken off the slip limits, and off the pedal's travel
    doubt_margin: float = 0.65  # m added to the near margin, and twice that to the far one
    doubt_smoothing: float = 6.0  # added weight on changes of the controls, which stir up hidden states
    doubt_trail: float = 1.5  # share of the pedal's travel given up at the rear's slip limit
    # The pedal's travel in use. Wheels that lock or spin are not observed, so no model foresees them.
    first_travel: float = 0.52
    travel_rate: float = 0.35  # 1/s, at which it widens while in full use and well predicted
    slipping_error: float = 0.9  # m/s² of bias forward, at which it is cut back
    # The first seconds
    dither_steps: float = 12  # samples, while which the cautious guess steers
    first_cap: float = 10.0  # m/s
    cap_rise: float = 3.5  # m/s²
    slide_rate: float = 0.5  # 1/√s: how fast the estimator lets the rear's slip leave its linear share
    # The model
    speed_warp: float = 0.04  # s/m. It sees v / (1 + warp v), since forces change little at high speed.
    n_features: float = 192
    # The front's is shorter than predicts best, or plans count on grip past its peak.
    length_scale: tuple[float, ...] = (45.0, 0.12, 0.08, 0.7, 1.15)  # warped m/s, rad, rad, rad, pedal
    signal_std: float = 3.4  # m/s²
    noise_std: float = 0.22  # m/s²; mostly misfit, and less lets one sample shake the whole plan
    linear: float = True


def tuned(changes: dict[str, Any]) -> tuple[Tuning, Weights]:
    """The defaults with those changes, all as floats, so that one compiled form serves every tuning."""
    names = Tuning._fields + Weights._fields
    if unknown := sorted(set(changes) - set(names)):
        raise ValueError(f"unknown tuning {', '.join(unknown)}; choose from {', '.join(names)}")
    values = Tuning._field_defaults | Weights._field_defaults | changes
    lengths = tuple(map(float, values.pop("length_scale")))
    numbers: dict[str, Any] = {name: float(value) for name, value in values.items()} | {
        "length_scale": lengths
    }
    return Tuning(*map(numbers.get, Tuning._fields)), Weights(*map(numbers.get, Weights._fields))  # type: ignore[arg-type]
