"""Commands lose nothing: not a user's files, and not what a stopped run has learned."""

import errno
import json
import os
import signal
import stat
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

from srfgp.agents.models import SRFGP
from srfgp.cli import main
from srfgp.envs.render import window
from srfgp.support.files import atomic_path, kind_of, read_archive, save_figure, write_archive

TOY = "drive --env Toy-v0 --steps 5"


class Toy(gym.Env):
    """Calls `at_step_3` there."""

    observation_space = action_space = gym.spaces.Box(-1.0, 1.0, (1,))
    at_step_3 = staticmethod(lambda: None)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == 3:
            self.at_step_3()
        return action.copy(), 0.0, False, False, {}


gym.register("Toy-v0", Toy)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    angles = np.linspace(0, 2 * np.pi, 100)
    ring = np.column_stack([50 * np.cos(angles), 50 * np.sin(angles), np.full((100, 2), 5)])
    for name in ("ring.csv", "other.csv"):
        np.savetxt(name, ring, delimiter=",", header="x_m,y_m,w_tr_right_m,w_tr_left_m")
    os.link("ring.csv", "twin.csv")
    np.savez("data.npz", index=np.arange(3))
    for name in ("photo.png", "demo.gif"):
        Image.new("RGB", (4, 4)).save(name)
    write_archive("agent.npz", "agent", {})
    SRFGP(1, 1, 2).save("model.npz")
    os.mkfifo("pipe")


def run(arguments):
    return CliRunner().invoke(main, arguments.split())


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}


def steps_saved(path):
    return read_archive(path, "agent")[1]["num_timesteps"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("drive --env-option track=ring.csv --save ring.csv --force", "already in use"),
        ("drive --track ring.csv --save twin.csv", "already in use"),
        ("drive --save new.png --plot ./new.png", "already in use"),
        ("drive --save other.csv --force", "not written by srfgp"),
        ("drive --save data.npz", "not written by srfgp"),
        ("drive --video demo.gif", "not written by srfgp"),
        ("drive --save agent.npz", "--force"),
        ("drive --save model.npz", "--force"),
        ("drive --load model.npz --save agent.npz", "--force"),
        ("drive --save pipe --force", "not a plain file"),
        ("drive --save ring.csv/agent.npz", "cannot write"),
        ("demo", "not written by srfgp"),
        ("fit ring.csv --state x_m --out other.csv", "not written by srfgp"),
        ("fit ring.csv --state x_m --out agent.npz", "holds a saved agent"),
        ("track ring.csv --plot photo.png", "not written by srfgp"),
        ("export model.npz --out ring.csv", "cannot write"),
    ],
)
def test_a_command_refuses_to_lose_a_file(arguments, cause):
    before, result = contents(), run(arguments)
    assert result.exit_code and cause in result.output and contents() == before


def test_a_command_replaces_what_it_loaded_remakes_or_is_forced_to():
    Path("empty").touch()
    for arguments, path, steps in [
        ("--force", "agent.npz", 5),
        ("--load agent.npz", "agent.npz", 10),
        ("", "empty", 5),
    ]:
        assert run(f"{TOY} --save {path} {arguments}").exit_code == 0 and steps_saved(path) == steps
    assert run("fit ring.csv --state x_m,y_m --out model.npz").exit_code == 0
    assert SRFGP.load("model.npz").output_dim == 2


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg", "jpg"])
def test_our_figures_are_told_from_others(suffix):
    save_figure(Figure(), f"ours.{suffix}")
    Figure().savefig(f"theirs.{suffix}")
    assert (kind_of(f"ours.{suffix}"), kind_of(f"theirs.{suffix}")) == ("picture", None)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("ignored", [False, True])
def test_a_signal_saves_and_stops_unless_it_was_being_ignored(monkeypatch, number, ignored):
    def send():
        for _ in range(1 if number == signal.SIGINT else 2):
            signal.raise_signal(number)

    monkeypatch.setattr(Toy, "at_step_3", staticmethod(send))
    handler = signal.SIG_IGN if ignored else lambda *_: None
    usual = signal.signal(number, handler)
    result = run(f"{TOY} --save new.npz --json")
    assert signal.signal(number, usual) is handler
    assert (result.exit_code, steps_saved("new.npz")) == ((0, 5) if ignored else (128 + number, 3))
    assert json.loads(result.stdout)["interrupted"] != ignored


def test_a_signal_ends_a_paused_run(monkeypatch):
    def pause(self):
        self.paused = True
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(window.Window, "_caption", lambda self: pause(self) or "")
    assert run("drive --render --steps 50 --save new.npz").exit_code == 143 and steps_saved("new.npz") == 1


def test_a_track_can_come_through_a_pipe():
    text = Path("ring.csv").read_text()
    threading.Thread(target=lambda: Path("pipe").write_text(text), daemon=True).start()
    assert run("drive --track pipe --steps 2").exit_code == 0


def test_an_early_end_of_file_is_explained(monkeypatch):
    monkeypatch.setattr(Toy, "at_step_3", staticmethod(lambda: np.load(os.devnull)))
    output = run(TOY).output
    assert "ended early" in output and "No data left" in output and "Aborted" not in output


@given(st.integers(0, 0o777))
def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(tmp_path_factory, mode):
    path = tmp_path_factory.mktemp("modes") / "file"
    path.touch()
    path.chmod(mode := mode | 0o600)
    with atomic_path(path) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert stat.S_IMODE(path.stat().st_mode) == mode and path.read_text() == "new"


def test_saving_keeps_a_pipe_and_follows_a_link():
    with pytest.raises(OSError, match="pipe"):
        SRFGP(1, 1, 2).save("pipe")
    Path("link").symlink_to("model.npz")
    SRFGP(3, 1, 2).save("link")
    assert Path("pipe").is_fifo() and Path("link").is_symlink() and SRFGP.load("model.npz").input_dim == 3


def test_a_failed_write_names_the_file_and_leaves_it():
    before = contents()
    with pytest.raises(OSError, match=r"No space.*model\.npz") as failure, atomic_path("model.npz"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert failure.value.errno == errno.ENOSPC and contents() == before


@pytest.mark.parametrize(
    "arguments", ["track ring.csv", "fit ring.csv --state x_m --out agent.npz --force", TOY]
)
def test_a_command_replaces_its_own_plot(arguments):
    assert [run(f"{arguments} --plot plot.png").exit_code for _ in range(2)] == [0, 0]
