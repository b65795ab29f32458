"""The exported C library is Python's Driver: in closed loop, on a car's bad days, and on the way back."""

import copy
import ctypes
import math
import platform
import re
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.driver import drive, dry, new_driver
from benchmarks.exported import COMPILERS, EMULATOR, Library, Piped, recorded
from srfgp.agents import Driver
from srfgp.agents.driver import image
from srfgp.agents.models import SRFGP
from srfgp.cli import main
from srfgp.envs import Track
from srfgp.envs.tracks import geometry

SEED = 3
pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("cc"),
    reason="needs a C compiler on x86-64 Linux",
)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def output(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A driver that has learned for ten seconds, so that the export has something to lose."""
    path, env = tmp_path_factory.mktemp("saved") / "driver.npz", dry(SEED)
    recorded(env, driver := new_driver(env, max_speed=20.0), 200)
    driver.save(path)
    return path


@pytest.fixture(scope="module")
def folder(saved):
    out = saved.parent / "for the car"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")  # no compiler, and no ar
        result = run("export", saved, "--out", out)
    assert result.exit_code == 0, result.output
    return out


@pytest.fixture(scope="module")
def codes(folder):
    found = re.findall(r"SRFGP_DRIVER_(\w+) = (\d+)", (folder / "srfgp_driver.h").read_text())
    return {name.lower().replace("_", " "): int(code) for name, code in found}


@pytest.fixture(scope="module")
def python_lap(saved):
    return drive(dry(SEED), Driver.load(saved), 1)


def test_it_laps_as_python_does_without_touching_the_heap_or_a_global(folder, python_lap):
    lap, archive = drive(dry(SEED), Library(folder), 1), folder / "libsrfgp_driver.a"
    assert lap.ending == python_lap.ending == "finished"
    assert lap.laps == pytest.approx(python_lap.laps, rel=0.01)
    symbols = [line.split()[-2:] for line in output("nm", archive).splitlines() if " " in line]
    needed = {name for kind, name in symbols if kind == "U"}
    assert needed <= {"memcpy", "memmove", "memset", "memcmp", "sincos", *dir(math)}
    declared = set(re.findall(r"(srfgp_driver_\w+)\(.*;\n", (folder / "srfgp_driver.h").read_text()))
    assert {name for kind, name in symbols if kind.isupper()} - needed == declared
    assert not re.search(
        r"^\.t?(data|bss)(?!\.rel\.ro)\S* +[1-9]", output("size", "-A", archive), re.MULTILINE
    )
    assert archive.stat().st_size < 1e6 and len(Library(folder).state) < 2e6


def test_a_long_circuit_fits_in_a_megabyte_and_comes_out_exactly(saved, tmp_path):
    points = Track.random(SEED, scale=6).centre_line[:-1] + np.array([5e5, 5e6])  # in a map's coordinates
    driver = Driver.load(saved, Track(points, 6))
    driver.export(tmp_path)
    assert len(driver.track.table) > 7000 and (tmp_path / "libsrfgp_driver.a").stat().st_size < 1e6
    assert Library(tmp_path).state.tobytes() == copy.copy(driver)._image().data


def test_every_order_and_reading_does_what_it_does_in_python(folder, saved, codes):
    env, driver, library, seen = dry(SEED), Driver.load(saved), Library(folder), set()
    for step in range(400):
        if step == 100:
            driver.max_speed = 9.0
            assert library.call("set_max_speed", ctypes.c_double(9.0)) == 0
            assert all(library.call("set_max_speed", ctypes.c_double(cap)) for cap in (math.nan, 0, -1))
        if order := {220: "stop", 350: "resume"}.get(step):
            getattr(driver, order)(), library.call(order)
        t, x, *rest = env.pose
        pose = t, {150: math.nan, 160: 1e6}.get(step, x), *rest
        measured = {"vy": 0.01, "steering": 0.02} if 170 < step < 190 else {}
        command = driver.step(*pose, **measured)
        assert library.step(*pose, **measured) == pytest.approx(command, abs=1e-6), step
        assert library.status == codes[driver.status]
        seen.add(driver.status)
        env.step((command[0] / env.car.max_steering, command[1]))
    assert seen >= {"driving", "stopping", "stopped", "off track", "not finite"} and codes["driving"] == 0


@pytest.mark.parametrize("column", range(7))
def test_a_pose_that_is_not_finite_brakes_and_changes_no_byte(folder, codes, column):
    recorded(env := dry(SEED), library := Library(folder), 30)
    before = library.state.copy()
    for bad in (math.inf, -math.inf, math.nan)[: 3 - (column == 6)]:
        pose = [*env.pose, 0.0]
        pose[column] = bad
        steering, pedal = library.step(*pose)
        assert math.isfinite(steering) and pedal < 0 and library.status == codes["not finite"]
        assert np.array_equal(library.state, before)


def test_reset_fills_every_byte_and_a_state_can_move(folder):
    one, other = Library(folder), Library(folder)
    other.state[:] = 0xFF
    other.call("reset")
    assert np.array_equal(one.state, other.state)
    recorded(env := dry(SEED), one, 50)
    other.state[:] = one.state
    expected = one.step(*env.pose)
    one.state[:] = 0xFF
    assert other.step(*env.pose) == expected


def other_track(saved):
    """The state of the same export, but on a track that has been moved a metre."""
    driver = Driver.load(saved)
    driver.task.pilot.table[:, geometry.X] += 1
    return driver._image().data


def test_a_cars_state_opens_in_python_and_in_c_with_all_that_it_learned(folder, saved, tmp_path):
    driver, library, again = Driver.load(saved), Library(folder), Library(folder)
    before = driver.identified
    for pose in recorded(dry(SEED), driver, 300)[0]:
        library.step(*pose)
    library.call("set_max_speed", ctypes.c_double(12.0))
    library.call("stop")
    library.state.tofile(tmp_path / "state.bin")
    opened, driver.max_speed = Driver.load(tmp_path / "state.bin"), 12.0
    assert opened.max_speed == 12.0 and opened.identified == pytest.approx(driver.identified) != before
    poses, commands = recorded(dry(SEED), copy.copy(driver), 100)
    assert np.allclose([opened.step(*pose) for pose in poses], commands, atol=1e-6)

    data, fresh = library.state.tobytes(), again.state.copy()
    for wrong in (data[:-1], data.replace(b'"dt": 0.05', b'"dt": 0.04'), other_track(saved)):
        assert again.call("load", wrong, ctypes.c_size_t(len(wrong))) == 1
        assert np.array_equal(again.state, fresh)
    assert again.call("load", data, ctypes.c_size_t(len(data))) == 0
    assert drive(dry(SEED), again, 1).ending == "finished"  # so it is no longer stopped


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:22], "truncated"),
        (lambda data: data[:300], "truncated"),
        (lambda data: data[:-64], "truncated"),
        (lambda data: re.sub(b'"layout": ".', b'"layout": "x', data), "another version"),
    ],
)
def test_a_damaged_state_is_refused(folder, tmp_path, spoil, words):
    (tmp_path / "state.bin").write_bytes(spoil(Library(folder).state.tobytes()))
    with pytest.raises(ValueError, match=f"state.bin.*{words}"):
        Driver.load(tmp_path / "state.bin")


@needs("cmake")
def test_the_example_builds_and_keeps_its_state(folder, tmp_path):
    output("cmake", "-S", folder, "-B", tmp_path, "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror")
    output("cmake", "--build", tmp_path)
    for _ in range(2):
        assert output(tmp_path / "example", tmp_path / "state.bin").count("driving: steering") == 10
    assert Driver.load(tmp_path / "state.bin").max_speed == 20.0


@needs("valgrind")
def test_it_is_clean_under_valgrind_and_needs_little_stack(folder):
    recorded(dry(SEED), car := Piped(folder), 100)
    assert 1000 < int(car.close()) < 64_000
    recorded(dry(SEED), car := Piped(folder, valgrind=True), 30)
    assert car.close() == ""


@needs(COMPILERS["aarch64"], EMULATOR)
def test_the_aarch64_build_drives_as_python_does(saved, tmp_path):
    (tmp_path / "example.c").write_text("mine")
    assert run("export", saved, "--out", tmp_path, "--target", "aarch64").exit_code == 0
    assert (tmp_path / "example.c").read_text() == "mine"
    python, emulated, driver = dry(SEED), dry(SEED), Driver.load(saved)
    recorded(python, driver, 150)
    recorded(emulated, car := Piped(tmp_path, "aarch64"), 150)
    assert int(car.close()) < 64_000
    assert python.scene.progress > 30
    assert emulated.scene.progress == pytest.approx(python.scene.progress, rel=0.01)
    # Rounding differs, so the two have driven differently by now. What it learned must still open in Python.
    returned = Driver.load(car.written)
    assert returned.task.racer.known.samples == driver.task.racer.known.samples
    assert returned.identified == pytest.approx(driver.identified, rel=0.35, abs=0.01)


def test_mistakes_are_refused_before_anything_is_written(saved, tmp_path):
    SRFGP(1, 1).save(model := tmp_path / "model.npz")
    (tmp_path / "srfgp_driver.h").write_text("mine")
    for words, cause in [
        ((saved, "--out", tmp_path), "was not written by srfgp"),
        ((saved, "--out", model), "cannot write"),
        ((saved, "--out", tmp_path, "--name", "car"), "--name is for a model"),
        ((model, "--out", tmp_path, "--target", "aarch64"), "--target is for a saved Driver"),
    ]:
        result = run("export", *words)
        assert result.exit_code and cause in result.output
    with pytest.raises(ValueError, match="target must be one of"):
        Driver.load(saved).export(tmp_path / "new", "arm")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.npz", "srfgp_driver.h"]


def test_a_step_with_plain_python_parts_is_refused():
    with pytest.raises(ValueError, match="plain Python"):
        image.make_image(image.Bound(print, object()), {}, np.zeros(1))
