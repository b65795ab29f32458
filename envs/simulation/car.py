"""The dynamic single-track car: its figures and its equations.

The equations use NumPy ufuncs only, so Numba compiles them, NumPy broadcasts them and CasADi traces them.
Body axes point forward (x) and left (y), and angles grow to the left.
"""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from srfgp.support.jit import formula

GRAVITY = 9.81  # m/s²
DT = 0.05  # s: the default control step, and the longest that `advance` takes
SUBSTEPS = 2  # of fourth-order Runge-Kutta in `advance`
TYRE_SHAPE = 1.4  # C in sin(C atan(B slip))
LENGTHWISE_SHARE = 0.95  # of an axle's friction that driving or braking can take
STABLE_DECAY = 2.0  # the fastest decay rate times the substep; Runge-Kutta diverges past 2.78
TRANSFER_ROUNDS = 3  # loads and lengthwise forces depend on each other; a round cuts the error threefold
MOST_TRANSFER = 0.95  # of an axle's weight, since the model has no pitch with which to lift a wheel


class Car(NamedTuple):
    """A car's figures in SI units. The defaults are `"gt"`, so name only what differs: `Car(mass=900)`."""

    mass: float = 1200.0  # kg
    inertia: float = 1800.0  # kg m², in yaw
    front_axle: float = 1.3  # m from the centre of mass
    rear_axle: float = 1.4  # m from the centre of mass
    max_steering: float = 0.45  # rad
    max_steering_rate: float = 1.35  # rad/s
    friction: float = 1.1  # μ
    power: float = 150e3  # W
    max_drive: float = 6e3  # N
    drive_front: float = 0.4  # the front axle's share
    max_brake: float = 10e3  # N
    brake_front: float = 0.65  # the front axle's share
    drag: float = 0.45  # N per (m/s)²
    front_stiffness: float = 10.0  # B, 1/rad
    rear_stiffness: float = 12.0  # B, 1/rad
    front_grip: float = 1.0  # k, multiplies μ sideways
    rear_grip: float = 1.08  # k, multiplies μ sideways
    length: float = 4.5  # m, of the body
    width: float = 1.9  # m, of the body
    steering_gain: float = 1.0  # the wheels turn by gain × steering + offset
    steering_offset: float = 0.0  # rad
    height: float = 0.0  # m, of the centre of mass: driving and braking move load between the axles
    steering_lag: float = 0.0  # s, first-order
    pedal_lag: float = 0.0  # s, first-order

    @classmethod
    def random(cls, seed: int | np.random.Generator | None = None) -> "Car":
        """Draw a full-size car, with lags and load transfer. docs/environment.md gives the ranges."""
        rng = np.random.default_rng(seed)
        draw = rng.uniform
        mass, friction, wheelbase, height = draw(700, 2000), draw(0.6, 1.5), draw(2.3, 3.0), draw(0.3, 0.6)
        drive_front = (1.0, 0.0, draw(0.3, 0.5))[rng.integers(3)]
        on_front = draw(0.43, 0.53) + 0.1 * drive_front  # of the weight: the engine sits by the driven wheels
        front_axle, rear_axle = (1 - on_front) * wheelbase, on_front * wheelbase
        drag, weight = draw(0.3, 0.6), mass * GRAVITY
        # The share of each axle's friction that a newton of drive takes. Top speed takes at most 0.6.
        front_use = drive_front / (friction * weight * on_front)
        rear_use = (1 - drive_front) / (friction * weight * (1 - on_front))
        power = min(mass * draw(60, 200), (0.6 / max(front_use, rear_use)) ** 1.5 / math.sqrt(drag))
        rear_left = math.sqrt(1 - (rear_use * (power**2 * drag) ** (1 / 3)) ** 2)  # sideways, at top speed
        front_stiffness = draw(7, 13)
        return cls(
            mass=mass,
            inertia=mass * front_axle * rear_axle * draw(0.8, 1.15),
            front_axle=front_axle,
            rear_axle=rear_axle,
            max_steering=draw(0.42, 0.6),
            max_steering_rate=draw(0.8, 2.0),
            friction=friction,
            power=power,
            max_drive=weight * draw(0.3, 0.6),
            drive_front=drive_front,
            max_brake=weight * friction * draw(0.85, 1.2),
            # About the front's share of the load in a hard stop, so that the rear does not let go first.
            brake_front=min(on_front + 0.8 * friction * height / wheelbase + draw(0.0, 0.06), 0.9),
            drag=drag,
            front_stiffness=front_stiffness,
            rear_stiffness=front_stiffness * draw(1.05, 1.35) / rear_left,  # it understeers at any speed
            rear_grip=draw(1.03, 1.15),
            length=wheelbase * draw(1.5, 1.7),
            width=draw(1.65, 2.0),
            height=height,
            steering_lag=draw(0.02, 0.1),
            pedal_lag=draw(0.03, 0.15),
        )

    @property
    def top_speed(self) -> float:
        """Where drag equals the engine's force, m/s."""
        return min((self.power / self.drag) ** (1 / 3), math.sqrt(self.max_drive / self.drag))

    @property
    def scale(self) -> float:
        """Size against `"gt"`, by the body or the turning circle, whichever needs more room."""
        gt = Car()
        return max(self.width / gt.width, self.turning_radius / gt.turning_radius)

    @property
    def turning_radius(self) -> float:
        """At walking pace and full lock, m."""
        return (self.front_axle + self.rear_axle) / math.tan(self.max_steering)


CARS = {
    "gt": Car(),
    # f1tenth_gym's mass, inertia, size, steering limits and tyre slopes (B is the slope over C), in this
    # file's equations. It is not the same car: there, tyres never saturate, load shifts between the axles,
    # and the 9.51 m/s² asked for is delivered. Here the friction limit and a drag that sets the 20 m/s top
    # speed leave 7.2 m/s² at 3 m/s, and 0.9 against 3.9 at 18 m/s. docs/tracks-and-cars.md lists the rest.
    "f1tenth": Car(
        mass=3.74,
        inertia=0.04712,
        front_axle=0.15875,
        rear_axle=0.17145,
        max_steering=0.4189,
        max_steering_rate=3.2,
        friction=1.0489,
        power=3.74 * 9.51 * 7.319,
        max_drive=3.74 * 9.51,
        drive_front=0.5,
        max_brake=3.74 * 9.51,
        brake_front=0.5,
        drag=3.74 * 9.51 * 7.319 / 20.0**3,
        front_stiffness=4.718 / TYRE_SHAPE,
        rear_stiffness=5.4562 / TYRE_SHAPE,
        rear_grip=1.0,
        length=0.58,
        width=0.31,
    ),
}

_RANGES = {
    "drive_front": (0.0, 1.0),
    "brake_front": (0.0, 1.0),
    "max_steering": (0.01, 1.5),
    "steering_offset": (-1.0, 1.0),
    "front_grip": (LENGTHWISE_SHARE, 10.0),  # below that, braking would leave less than no grip sideways
    "rear_grip": (LENGTHWISE_SHARE, 10.0),
    "height": (0.0, 10.0),
    "steering_lag": (0.0, 10.0),
    "pedal_lag": (0.0, 10.0),
}


def as_car(car: "str | Car") -> Car:
    """Return the named car, or a user's own with its figures checked and made floats."""
    if isinstance(car, str) and car in CARS:
        return CARS[car]
    if not isinstance(car, Car):
        raise ValueError(f"car must be {', '.join(map(repr, CARS))} or a Car, not {car!r}")
    for name, value in car._asdict().items():
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise ValueError(f"the car's {name} must be a finite number, not {value!r}")
        if name in _RANGES:
            low, high = _RANGES[name]
            if not low <= float(value) <= high:
                raise ValueError(f"the car's {name} must lie between {low:g} and {high:g}, not {value}")
        elif value <= 0:
            raise ValueError(f"the car's {name} must be positive, not {value}")
    return Car(*map(float, car))


@formula
def axle_loads(car: Car) -> tuple[Any, Any]:
    """Weight on the front and rear axles, N."""
    per_metre = car.mass * GRAVITY / (car.front_axle + car.rear_axle)
    return per_metre * car.rear_axle, per_metre * car.front_axle


@formula
def creep_speed(car: Car) -> Any:
    """Speed, m/s, below which tyres act as dampers. True slip angles get infinitely stiff at rest."""
    front_load, rear_load = axle_loads(car)
    front = TYRE_SHAPE * car.front_stiffness * car.front_grip * car.friction * front_load  # N/rad
    rear = TYRE_SHAPE * car.rear_stiffness * car.rear_grip * car.friction * rear_load
    sideways = (front + rear) / car.mass
    turning = (front * car.front_axle**2 + rear * car.rear_axle**2) / car.inertia
    return np.fmax(sideways, turning) * (DT / SUBSTEPS / STABLE_DECAY)


@formula
def slip_angles(car: Car, vx: Any, vy: Any, yaw_rate: Any, steering: Any) -> tuple[Any, Any]:
    """Front and rear slip, rad, positive when the tyre pushes left."""
    wheel = car.steering_gain * steering + car.steering_offset
    cos, sin = np.cos(wheel), np.sin(wheel)
    front_vy = vy + car.front_axle * yaw_rate
    creep = creep_speed(car)
    front = _slip(vx * cos + front_vy * sin, front_vy * cos - vx * sin, creep)
    return front, _slip(vx, vy - car.rear_axle * yaw_rate, creep)


@formula
def _slip(rolling: Any, sliding: Any, creep: Any) -> Any:
    return -np.arctan(sliding / np.sqrt(np.sqrt(rolling**4 + creep**4)))


@formula
def pedal_forces(car: Car, vx: Any, pedal: Any) -> tuple[Any, Any]:
    """Drive and brake forces asked of the tyres, N. Brakes fade at rest, so they never reverse the car."""
    drive = np.fmax(pedal, 0.0) * car.power / np.fmax(vx, car.power / car.max_drive)
    fade_speed = car.max_brake / car.mass * (DT / SUBSTEPS)
    return drive, np.fmax(-pedal, 0.0) * car.max_brake * vx / np.sqrt(vx * vx + fade_speed * fade_speed)


@formula
def _lengthwise(asked: Any, friction: Any) -> Any:
    limit = LENGTHWISE_SHARE * friction
    return limit * np.tanh(asked / limit)


@formula
def _shifted_loads(car: Car, front_asked: Any, rear_asked: Any) -> tuple[Any, Any]:
    """`axle_loads`, after the lengthwise forces that the tyres can pass have moved some weight."""
    front_weight, rear_weight = axle_loads(car)
    front, rear = front_weight + 0.0 * front_asked, rear_weight + 0.0 * rear_asked  # vectors, if those are
    for _ in range(TRANSFER_ROUNDS):
        push = _lengthwise(front_asked, car.friction * front) + _lengthwise(rear_asked, car.friction * rear)
        moved = push * (car.height / (car.front_axle + car.rear_axle))
        moved = -np.fmax(-np.fmax(moved, -MOST_TRANSFER * rear_weight), -MOST_TRANSFER * front_weight)
        front, rear = front_weight - moved, rear_weight + moved
    return front, rear


@formula
def _axle_forces(asked: Any, slip: Any, friction: Any, stiffness: Any, grip: Any) -> tuple[Any, Any]:
    """Lengthwise and sideways force, N, of an axle whose μFz is `friction`."""
    lengthwise = _lengthwise(asked, friction)
    left_over = np.sqrt(np.fmax((grip * friction) ** 2 - lengthwise**2, 0.0))
    return lengthwise, left_over * np.sin(TYRE_SHAPE * np.arctan(stiffness * slip))


@formula
def forced_accelerations(
    car: Car, vx: Any, vy: Any, yaw_rate: Any, steering: Any, drive: Any, brake: Any
) -> tuple[Any, Any, Any]:
    """`accelerations` for given drive and brake forces in N. It is smooth where the pedal has a kink."""
    front_asked = car.drive_front * drive - car.brake_front * brake
    asked = front_asked, drive - brake - front_asked
    if car.height:
        return _loaded_accelerations(car, vx, vy, yaw_rate, steering, asked, _shifted_loads(car, *asked))
    return _loaded_accelerations(car, vx, vy, yaw_rate, steering, asked, axle_loads(car))


@formula
def _loaded_accelerations(
    car: Car, vx: Any, vy: Any, yaw_rate: Any, steering: Any, asked: tuple[Any, Any], loads: tuple[Any, Any]
) -> tuple[Any, Any, Any]:
    (front_asked, rear_asked), (front_load, rear_load) = asked, loads
    front_slip, rear_slip = slip_angles(car, vx, vy, yaw_rate, steering)
    along, across = _axle_forces(
        front_asked, front_slip, car.friction * front_load, car.front_stiffness, car.front_grip
    )
    rear_x, rear_y = _axle_forces(
        rear_asked, rear_slip, car.friction * rear_load, car.rear_stiffness, car.rear_grip
    )
    wheel = car.steering_gain * steering + car.steering_offset
    cos, sin = np.cos(wheel), np.sin(wheel)
    front_x, front_y = along * cos - across * sin, along * sin + across * cos
    drag = car.drag * np.sqrt(vx * vx + vy * vy + 1e-12)  # N per m/s; the constant keeps its slope finite
    return (
        (front_x + rear_x - drag * vx) / car.mass,
        (front_y + rear_y - drag * vy) / car.mass,
        (car.front_axle * front_y - car.rear_axle * rear_y) / car.inertia,
    )


@formula
def accelerations(
    car: Car, vx: Any, vy: Any, yaw_rate: Any, steering: Any, pedal: Any
) -> tuple[Any, Any, Any]:
    """Force over mass, forward and left (m/s²), and yaw acceleration (rad/s²), without Coriolis terms.

    So d(vx)/dt = forward + vy yaw_rate, and d(vy)/dt = left − vx yaw_rate. `steering` is in radians.
    """
    drive, brake = pedal_forces(car, vx, pedal)
    return forced_accelerations(car, vx, vy, yaw_rate, steering, drive, brake)


@formula
def _rates(car: Car, state: Any, steering: Any, pedal: Any) -> tuple[Any, ...]:
    _, _, yaw, vx, vy, yaw_rate = state
    forward, left, turning = accelerations(car, vx, vy, yaw_rate, steering, pedal)
    cos, sin = np.cos(yaw), np.sin(yaw)
    return (
        vx * cos - vy * sin,
        vx * sin + vy * cos,
        yaw_rate,
        forward + vy * yaw_rate,
        left - vx * yaw_rate,
        turning,
    )


@formula
def _moved(state: Any, rates: Any, time: Any) -> tuple[Any, ...]:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
        state[4] + time * rates[4],
        state[5] + time * rates[5],
    )


@formula
def advance(car: Car, state: Any, steering: Any, pedal: Any, dt: Any) -> tuple[Any, ...]:
    """The tuple (x, y, yaw, vx, vy, yaw_rate) after `dt` ≤ `DT` seconds of this steering (rad) and pedal.

    Those are what reaches the wheels, after any lag.
    """
    substep = dt / SUBSTEPS
    for _ in range(SUBSTEPS):
        start = probe = state
        for weight, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0)):
            rates = _rates(car, probe, steering, pedal)
            state = _moved(state, rates, weight * substep)
            probe = _moved(start, rates, reach * substep)
    return state
