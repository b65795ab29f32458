"""Driver's checks, logs, copies and files."""

import copy
import pickle

import numpy as np
import pytest

from benchmarks.driver import dry, new_driver
from benchmarks.exported import recorded
from srfgp.agents import Driver


@pytest.fixture(scope="module")
def log():
    poses, commands = recorded(env := dry(3), new_driver(env), 300)
    return np.array(poses), commands


def commands_of(driver):
    return recorded(dry(3), driver, 40)[1]


@pytest.mark.parametrize(
    "wrong", [{"steering_rate": 0}, {"rear_axle": 0}, {"max_speed": True}, {"max_steering": 24}, {"dt": 50}]
)
def test_a_wrong_figure_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} must be"):
        new_driver(dry(3), **wrong)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda poses, sent: (poses * [1e9, 1, 1, 1, 1, 1], sent), "time in s"),
        (lambda poses, sent: (poses[::-1], sent), "rises"),
        (lambda poses, sent: (poses + 1e4 * np.outer(poses[:, 0] > 6, np.eye(6)[1]), sent), "off track"),
        (lambda poses, sent: (poses, sent * [57.3, 1]), "steer by up to"),
        (lambda poses, sent: (poses, sent * [1, 100]), "control='pedal'"),
        (lambda poses, sent: ([[1, 2], [3]], sent), "rows of numbers"),
    ],
)
def test_a_wrong_log_is_refused_and_changes_nothing(log, spoil, cause):
    driver = new_driver(dry(3))
    with pytest.raises(ValueError, match=cause):
        driver.warm(*spoil(*log))
    assert np.array_equal(commands_of(driver), commands_of(new_driver(dry(3))))


def test_a_log_teaches_it_and_is_not_part_of_its_run(log):
    driver = new_driver(dry(3))
    before = driver.identified
    assert driver.warm(*log).identified != before
    with pytest.raises(ValueError, match="0 of"):
        driver.save_raceline("never written")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_drives_on_its_own_memory_as_a_loaded_one_does(log, tmp_path, duplicate):
    driver = new_driver(dry(3)).warm(*log)
    driver.save(tmp_path / "driver.npz")
    known, expected = driver.identified, commands_of(Driver.load(tmp_path / "driver.npz"))
    assert np.array_equal(commands_of(duplicate(driver)), expected) and expected.any()
    assert driver.identified == known


def test_load_takes_the_same_car_and_refuses_another(tmp_path):
    new_driver(env := dry(3)).save(path := tmp_path / "driver.npz")
    wheelbase = env.car.front_axle + env.car.rear_axle
    assert Driver.load(path, rear_axle=wheelbase / 2, max_speed=5).max_speed == 5
    with pytest.raises(ValueError, match=r"driver\.npz.*wheelbase="):
        Driver.load(path, wheelbase=2 * wheelbase)
