"""What a Driver keeps of its run: lap times, the picture and the raceline."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.driver import drive, dry, late, new_driver
from srfgp.agents import Driver
from srfgp.agents.driver import poses, raceline, trail
from srfgp.envs import Track

RADIUS = 50.0
RING = Track(
    RADIUS * np.exp(1j * np.linspace(0, math.tau, 200, endpoint=False)).view(float).reshape(-1, 2), 10.0
)


@pytest.fixture(scope="module")
def raced():
    env = dry(3)
    driver, path = new_driver(env, max_speed=20.0), []
    drive(env, driver, 2, late(0), lambda env, *_: path.append(env.pose))
    return env, driver, np.array(path)


def circled(laps, speed=20.0, radius=RADIUS, start=0.0, noise=0.0, record=None, begin=0.0, dt=0.05):
    """The trail of a car that circles RING, clockwise if `speed` is negative."""
    record = record or trail.make_trail(np.zeros(8), np.zeros(1), np.zeros(8), RING.length, 2.7)
    rng = np.random.default_rng(0)
    for t in np.arange(0, laps * math.tau * radius / abs(speed), dt):
        angle = start + speed * t / radius
        point = radius * np.exp(1j * angle) + noise * complex(*rng.normal(size=2))
        record.pose[[poses.TIME, poses.X, poses.Y, poses.SPEED]] = (
            begin + t,
            point.real,
            point.imag,
            abs(speed),
        )
        record.distance[0] = np.angle(point) % math.tau / math.tau * RING.length
        trail.note(0, record)
    return record


def test_lap_times_are_the_envs(raced):
    env, driver, _ = raced
    assert len(env.lap_times) == 2 and driver.lap_times == pytest.approx(env.lap_times, abs=0.02)


def test_the_raceline_is_the_last_lap_and_its_columns_agree(raced, tmp_path):
    env, driver, path = raced
    driver.save_raceline(tmp_path / "line.csv")
    lines = (tmp_path / "line.csv").read_text().splitlines()
    assert lines[2] == "# s_m; x_m; y_m; psi_rad; kappa_radpm; vx_mps; ax_mps2"
    rows = np.loadtxt(lines[3:], delimiter=";", comments=None)
    (s, x, y, psi, kappa, vx, ax), lap = rows.T, path[path[:, 0] > env.lap_times[0]]
    chords = np.diff(x + 1j * y)
    assert np.array_equal(rows[0, 1:], rows[-1, 1:]) and s[0] == 0
    assert np.allclose(np.abs(chords), s[1], rtol=0.005) and np.allclose(np.diff(s), s[1])
    assert np.abs(np.angle(chords / (np.exp(1j * psi[1:]) + np.exp(1j * psi[:-1])))).max() < 0.01
    assert np.allclose(np.diff(np.unwrap(psi)) / s[1], (kappa[1:] + kappa[:-1]) / 2, atol=0.003)
    assert np.allclose(np.diff(vx**2), 2 * ax[:-1] * s[1], atol=1e-3)
    assert np.trapezoid(1 / vx, s) == pytest.approx(env.lap_times[1], rel=0.01)
    apart = np.abs((x + 1j * y)[:, None] - (lap[:, 1] + 1j * lap[:, 2])).min(axis=1)
    assert apart[s > 50].max() < 0.6  # the poses are up to 1 m apart

    driver.save_raceline(tmp_path / "tum.csv", heading_from="y")
    north = np.loadtxt(tmp_path / "tum.csv", delimiter=";")[:, 3]
    assert np.allclose([-np.sin(north), np.cos(north)], [np.cos(psi), np.sin(psi)], atol=1e-6)


@given(st.floats(10, 40), st.sampled_from([-1, 1]), st.floats(47, 53), st.floats(0, math.tau))
def test_a_noisy_circle_gives_its_time_radius_and_speed(speed, direction, radius, start):
    lap, seconds = circled(1.1, direction * speed, radius, start, noise=0.02).last_lap()
    s, x, y, _, kappa, vx, _ = raceline.raceline(RING, lap, 2.7, 1.8, 1.0).T
    assert seconds == pytest.approx(math.tau * radius / speed, abs=0.02)
    assert s[-1] == pytest.approx(math.tau * radius, rel=1e-3)
    assert np.allclose(np.hypot(x, y), radius, atol=0.1) and np.allclose(vx, speed)
    assert np.allclose(kappa, direction / radius, rtol=0.3)


def test_a_standing_lap_gives_speeds_that_a_tracker_can_follow(tmp_path):
    drive(env := dry(3), driver := new_driver(env), 1)
    driver.save_raceline(tmp_path / "line.csv")
    *_, vx, ax = np.loadtxt(tmp_path / "line.csv", delimiter=";").T
    assert vx.min() > 3 and np.abs(ax).max() < 15


def test_a_lap_is_dropped_if_the_clock_starts_again_or_the_car_is_carried():
    whole = [pytest.approx(math.tau * RADIUS / 20, abs=0.01)]
    assert list(circled(1.2, record=circled(0.7), start=0.7 * math.tau).whole_laps()[:, 1]) == whole
    assert list(circled(1.2, record=circled(0.7), begin=20.0).whole_laps()[:, 1]) == whole


def test_the_record_is_bounded_and_keeps_the_latest():
    record = circled(0.5)
    record.at.rows, record.at.laps = 5 * trail.ROWS - 100, 3 * trail.LAPS - 1  # as after days of driving
    circled(2.3, speed=40.0, record=record)
    lap, seconds = record.last_lap()
    assert len(record.kept("rows")) == trail.ROWS and len(record.whole_laps()) == trail.LAPS
    assert seconds == pytest.approx(math.tau * RADIUS / 40, abs=0.01)
    assert (np.diff(lap[:, trail.PROGRESS]) > 0).all() and np.ptp(lap[:, trail.PROGRESS]) > 0.99 * RING.length


def test_the_picture_shows_the_line_once_there_is_one(raced, tmp_path):
    def coloured(driver):
        driver.plot(tmp_path / "run.png")
        pixels = np.array(Image.open(tmp_path / "run.png").convert("RGB"), int)
        return (np.ptp(pixels[:, : pixels.shape[1] // 2], axis=2) > 100).sum()

    fresh = copy.copy(raced[1])
    assert coloured(fresh) == 0 and coloured(raced[1]) > 3000
    with pytest.raises(ValueError, match="no whole lap"):
        fresh.save_raceline(tmp_path / "line.csv")
    assert fresh.lap_times == [] and not (tmp_path / "line.csv").exists()


def test_a_track_from_a_map_is_drawn_over_it(tmp_path):
    radii = np.hypot(*np.mgrid[-100:100, -100:100])
    Image.fromarray(np.uint8(255 * (np.abs(radii - 70) < 15))).save(tmp_path / "ring.png")
    (tmp_path / "ring.yaml").write_text(
        "image: ring.png\nresolution: 0.1\norigin: [0, 0, 0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.2\n"
    )
    track = Track.load(tmp_path / "ring.yaml")
    Driver(track, wheelbase=0.33, length=0.58, width=0.31, max_steering=0.42, dt=0.02).plot(
        tmp_path / "run.png"
    )
    assert (np.abs(np.array(Image.open(tmp_path / "run.png").convert("L"), int) - 127) < 3).mean() > 0.1
