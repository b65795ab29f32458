import json

import numpy as np
import pytest
from click.testing import CliRunner

from srfgp.agents.logs import fit_log
from srfgp.agents.models import SRFGP
from srfgp.cli import main


def swing(count=330):
    """Rows of time, angle, rate and torque."""
    rng, rows, angle, rate = np.random.default_rng(0), [], 0.5, 0.0
    for step in range(count):
        rows.append([step / 20, angle, rate, torque := rng.uniform(-8, 8) + 4 * np.sin(step / 7)])
        angle, rate = angle + rate / 20, rate + (torque - 9 * np.sin(angle) - rate) / 20
    return np.round(rows, 6)


def write(path, rows, spell=str):
    path.write_text(
        spell("t,angle,rate,torque\n" + "\n".join(",".join(f"{v:f}" for v in row) for row in rows))
    )
    return path


def fit(path, **options):
    return fit_log(path, ["angle", "rate"], ["torque"], **{"time": "t", "n_features": 32} | options)


def test_the_command_scores_saves_and_plots(tmp_path):
    rows = swing()
    arguments = [write(tmp_path / "log.csv", rows), "--out", tmp_path / "m.npz", "--plot", tmp_path / "p.png"]
    flags = ["--state", "angle,rate", "--action", "torque", "--time", "t", "--features", "64", "--json"]
    arguments += ["--slices", tmp_path / "s.png"]
    summary = json.loads(CliRunner().invoke(main, ["fit", *map(str, arguments), *flags]).stdout)
    changes = np.diff(rows[:, 1:3], axis=0)
    assert list(summary["rmse_no_change"].values()) == pytest.approx(np.sqrt(np.mean(changes**2, axis=0)))
    ahead = (rows[276:330:8, 2] - rows[256:310:8, 2]) ** 2
    assert summary["horizon"] == 20 and summary["horizon_rmse_no_change"]["rate"] == pytest.approx(
        np.sqrt(ahead.mean())
    )
    assert summary["rmse"]["rate"] < 0.2 * summary["rmse_no_change"]["rate"]
    assert summary["horizon_rmse"]["rate"] < 0.3 * summary["horizon_rmse_linear"]["rate"]
    np.testing.assert_allclose(SRFGP.load(tmp_path / "m.npz").mean(rows[:-1, 1:]), changes, atol=0.01)
    assert all((tmp_path / name).stat().st_size > 10_000 for name in ("p.png", "s.png"))


def test_gaps_restarts_and_missing_values_are_counted_and_never_learned_across(tmp_path):
    rows = swing(90)
    rows[30:] += [5, 100, 0, 0]
    rows[60:] -= [8, 100, 0, 0]
    rows[10, 2] = np.nan
    summary = fit(write(tmp_path / "log.csv", rows)).summary()
    assert [summary[name] for name in ("rows", "gaps", "skipped", "samples")] == [90, 2, 1, 85]
    assert summary["rmse_no_change"]["angle"] < 1
    assert fit(tmp_path / "log.csv", above={"angle": 50}).summary()["samples"] == 29


def test_history_is_used_only_where_a_state_was_not_logged(tmp_path):
    path = write(tmp_path / "log.csv", swing(300))
    hidden, without = (fit_log(path, ["angle"], history=n, n_features=32).summary() for n in (None, 0))
    assert hidden["history"] == 2 and hidden["rmse"]["angle"] < 0.5 * without["rmse"]["angle"]
    assert fit(path).history == 0


@pytest.mark.parametrize(("turn", "low"), [(2 * np.pi, -np.pi), (360, 0)])
def test_an_angle_that_wraps_is_predicted_the_short_way_round(tmp_path, turn, low):
    rows = swing(600)
    rows[:, 1] = (np.cumsum(np.append(0, rows[:-1, 3] + 3)) * turn / 200 - low) % turn + low
    summary = fit(write(tmp_path / "log.csv", rows), history=0).summary()
    assert summary["angles"] == ["angle"] and summary["rmse_no_change"]["angle"] < turn / 20
    assert summary["horizon_rmse"]["angle"] < 0.1 * summary["horizon_rmse_no_change"]["angle"]


def test_long_predictions_hold_where_rollouts_diverge(tmp_path):
    """Feedback steadies an unstable system against disturbances that the log does not show."""
    rng, rows, x = np.random.default_rng(0), [], 0.0
    for step in range(1500):
        rows.append([step / 50, x, 0, u := -3 * x + rng.normal(0, 0.02)])
        x += 0.1 * (x + u) + rng.normal(0, 0.002)
    result = fit_log(write(tmp_path / "log.csv", rows), ["angle"], ["torque"], time="t", n_features=32)
    errors = {name: values["angle"] for name, values in result.summary().items() if "horizon_" in name}
    assert errors["horizon_rmse"] < errors["horizon_rmse_no_change"] < 0.5 * errors["horizon_rmse_rollout"]
    assert abs(result.predict_ahead([0.0, 0.0], np.zeros((1, 50, 1)))) < 0.01
    with pytest.raises(ValueError, match=r"shape \(1, 50, 1\)"):
        result.predict_ahead([0.0, 0.0], np.zeros(3))


def test_a_spreadsheets_spelling_gives_the_same_result(tmp_path):
    def spell(text):
        return "Run 4\n\n" + text.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n")

    rows = swing(40)
    assert (
        fit(write(tmp_path / "a.csv", rows)).summary()
        == fit(write(tmp_path / "b.csv", rows, spell)).summary()
    )


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (swing(9), {"time": "clock"}, "no column 'clock'; its columns are t, angle, rate, torque"),
        (swing(9)[::-1], {}, "does not rise"),
        (swing(1), {}, "no two usable rows"),
        (swing(9), {"horizon": 0}, "horizon"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(tmp_path, rows, options, cause):
    with pytest.raises(ValueError, match=cause):
        fit(write(tmp_path / "log.csv", rows), **options)
