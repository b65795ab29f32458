"""The rules that keep a racing plan within what the car has shown, each on its own."""

import numpy as np
import pytest

from srfgp.agents.tasks import RacingTask
from srfgp.agents.tasks.racing import envelope, probe, road
from srfgp.agents.tasks.racing.chassis import PEDAL, VX
from srfgp.agents.tasks.racing.equations import RESIDUAL_NAMES
from srfgp.envs import RandomTrackEnv


@pytest.fixture
def racer():
    racer = RacingTask(RandomTrackEnv()).racer
    racer.equations.road[:, [road.LEFT, road.RIGHT]] = 5.0
    return racer


def believed(racer, deviation):
    """The cornering that it counts on, from a model that predicts no force at all."""
    mean, variance = np.zeros((probe.PROBES, 3)), np.full((probe.PROBES, 3), deviation**2)
    probe._read_probes(racer.known, racer.tuning, racer.equations.chassis, mean, variance)
    return racer.known.cornering


def test_soft_tyres_are_taken_for_ice_until_the_model_knows_better(racer):
    assert believed(racer, 5.0) == racer.tuning.first_grip
    racer.known.compliance *= 3.3  # as on a third of the grip
    assert 2 < believed(racer, 5.0) < 0.3 * 1.1 * 9.81


def test_a_model_that_is_wrong_at_the_limit_cannot_hold_the_car_at_a_crawl(racer):
    assert believed(racer, 0.01) == 1.0
    run = RacingTask(RandomTrackEnv())._runs[0]
    gentle, predicted = np.array([10.0, 0.02, 0.015, 0.05, 0.0]), np.array([0.0, 2.5, 0.0])
    envelope.note_sample(racer.known, racer.tuning, 0.05, run, gentle, predicted)
    assert believed(racer, 0.01) > 1.2 * 2.5


def test_only_soft_tyres_behind_slow_steering_limit_the_top_speed(racer):
    def top(compliance, lag):
        known = racer.known
        known.samples, known.wariness, known.compliance, known.lag = 1e4, 0.0, compliance, lag
        return envelope.profile_limits(known, racer.tuning, 0.05, 10.0, 0.0)[2]

    assert top(0.0065, 0.0) > 100 and top(0.02, 0.0) > 70 and top(0.0065, 0.08) > 55 > 35 > top(0.02, 0.08)


@pytest.mark.parametrize(("profile", "speed", "charged"), [(20, 22, False), (20, 24, True), (60, 66, True)])
def test_a_plan_may_borrow_only_the_speed_that_it_can_brake_away(racer, profile, speed, charged):
    equations, x = racer.equations, np.zeros(8)
    equations.road[:, road.SPEED], equations.limits.allowance, x[VX] = profile, 1.13, speed
    assert (equations.residuals(x, np.zeros(2), 3)[RESIDUAL_NAMES.index("speed limit")] > 0.5) == charged


@pytest.mark.parametrize(("speed", "pedal"), [(40.0, -0.6), (50.0, -0.9)])
def test_the_guide_takes_all_of_the_brake_when_far_too_fast(racer, speed, pedal):
    equations, x = racer.equations, np.zeros(8)
    equations.road[:, road.SPEED], equations.limits.most_brake, x[VX] = 40.0, 0.9, speed
    equations.guess(x, *racer.guess)
    assert racer.guess.U[0, PEDAL] == pytest.approx(pedal)


@pytest.mark.parametrize("tip", np.linspace(20, 21.5, 7))
def test_a_corner_that_juts_into_the_road_is_not_averaged_away(tip):
    edges = np.linspace(0, 1.5 * 40, 41)
    fine = np.linspace(edges[:-1], edges[1:], 200)
    means = (6 - np.maximum(1 - 0.3 * np.abs(fine - tip), 0)).mean(axis=0)
    chassis, table = RacingTask(RandomTrackEnv()).chassis, np.zeros((39, road.COLUMNS))
    road.write_shape(np.concatenate([0 * means, means, means]), 40, np.arange(39.0), 1.0, chassis, table)
    assert 4.75 < table[:, road.LEFT].min() <= 5.01 < means.min() and table[2, road.LEFT] == 6
