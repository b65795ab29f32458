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
    assert (tmp_path / "p.png").stat().st_size > 10_000


def test_gaps_restarts_and_missing_values_are_counted_and_never_learned_across(tmp_path):
    rows = swing(90)
    rows[30:] += [5, 100, 0, 0]
    rows[60:] -= [8, 100, 0, 0]
    rows[10, 2] = np.nan
    summary = fit(write(tmp_path / "log.csv", rows)).summary()
    assert [summary[name] for name in ("rows", "gaps", "skipped", "samples")] == [90, 2, 1, 85]
    assert summary["rmse_no_change"]["angle"] < 1
    assert fit(tmp_path / "log.csv", above={"angle": 50}).summary()["samples"] == 29


def test_history_recovers_a_state_that_was_not_logged(tmp_path):
    path = write(tmp_path / "log.csv", swing(300))
    errors = [fit_log(path, ["angle"], history=n, n_features=32).summary()["rmse"]["angle"] for n in (0, 1)]
    assert errors[1] < 0.5 * errors[0]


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
