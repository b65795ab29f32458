import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from srfgp.agents.models import SRFGP
from srfgp.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    angles = np.linspace(0, 2 * np.pi, 100)
    np.savetxt(
        "ring.csv", 50 * np.column_stack([np.cos(angles), np.sin(angles)]), delimiter=",", header="x_m,y_m"
    )
    SRFGP(1, 1, 2).save("model.npz")


def run(arguments):
    return CliRunner().invoke(main, arguments.split())


def test_track_measures_and_draws(tmp_path):
    figures = json.loads(run("track ring.csv --width 9 --json --plot").stdout)
    assert [figures[name] for name in ("length", "tightest_radius", "mean_width")] == pytest.approx(
        [100 * np.pi, 50, 9], rel=0.01
    )
    assert (tmp_path / "track.png").stat().st_size > 10_000


def test_export_writes_three_files(tmp_path):
    assert run("export model.npz --out cpp --name tyres").exit_code == 0
    assert "namespace srfgp_tyres" in (tmp_path / "cpp/srfgp_tyres.hpp").read_text()
    assert len(list(tmp_path.glob("cpp/*"))) == 3


@pytest.mark.parametrize(
    "arguments",
    [
        "--env Pendulum-v1 --env-option max_episode_steps=10 --model ExactGP --planner mppi "
        "--risk Monte_Carlo",
        "--agent classical --without mpc --obstacles 2 --action-delay 1 --sensor-noise 1 --scenario rain",
        "--agent oracle --render",
    ],
)
def test_drive_takes_other_envs_parts_and_agents(arguments):
    summary = json.loads(run(f"drive --steps 20 --json {arguments}").stdout)
    assert summary["steps"] == 20 and len(summary["returns"]) == 2 * ("Pendulum" in arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("drive --track missing.csv", "missing.csv"),
        ("drive --track ring.csv", "--width"),
        ("drive --track ring.csv --width 9 --save ring.csv", "already in use"),
        ("drive --load ring.csv", "not an srfgp file"),
        ("drive --load model.npz", "holds a saved model"),
        ("drive --risk reckless", "variance"),
        ("drive --risk monte-carlo", "improves only one"),
        ("drive --video lap.avi", ".gif or .mp4"),
        ("drive --save .", "cannot write"),
        ("drive --plot notes.txt", ".png"),
        ("drive --car bus", "f1tenth"),
        ("drive --agent oracle --save a.npz", "nothing to save"),
        ("drive --env Nowhere-v0", "cannot make"),
        ("drive --env Pendulum-v1 --laps 2", "no laps"),
        ("drive --env Pendulum-v1 --obstacles 2", "obstacles"),
        ("drive --env FrozenLake-v1", "must be a vector"),
        ("track ring.csv --width -1", "positive"),
        ("fit ring.csv --state x_m,z_m", "its columns are x_m, y_m"),
        ("fit ring.csv --state x_m --out ring.csv", "already in use"),
        ("export ring.csv --out cpp", "not an srfgp file"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(tmp_path, arguments, cause):
    result = run(arguments)
    assert isinstance(result.exception, SystemExit) and result.exit_code and cause in result.output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.npz", "ring.csv"]


def test_help_and_registering_the_env_load_nothing_heavy():
    code = """
import sys
from srfgp.cli import main
main(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
import srfgp.envs
assert not {"numba", "scipy", "pygame"} & set(sys.modules)
"""
    assert (
        "drive"
        in subprocess.run([sys.executable, "-c", code], text=True, capture_output=True, check=True).stdout
    )
