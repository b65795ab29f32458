import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from srfgp.agents.logs.reader import CHUNK, LogReader
from srfgp.agents.logs.resample import Resampler
from srfgp.agents.logs.timing import Timing
from srfgp.cli import main


def write(path, header, *columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns), strict=True)
    path.write_text(
        header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows).replace("nan", "")
    )
    return path


def read(path, state=("x",), action=(), time="t", **options):
    reader = LogReader(path, state, action, time=time, **options)
    chunks = [(rows[:CHUNK], linked[:CHUNK]) for rows, linked in reader]
    return reader, *map(np.concatenate, zip(*chunks, strict=True))


@pytest.mark.parametrize(
    ("heading", "start", "step", "options", "period"),
    [
        ("t", 0, 0.02, {}, 0.02),
        ("t", 5000, 20, {}, 0.02),
        ("t", 2 * 10**9, 20_000, {}, 0.02),  # microseconds since boot, which look like a date in seconds
        ("t", 17 * 10**11, 1, {}, 0.001),
        ("t", 17 * 10**14, 500, {}, 0.0005),
        ("%t", 17 * 10**17, 2 * 10**7, {"time": "%t"}, 0.02),
        ("t", 17 * 10**8, 60, {}, 60),
        ("t", 45366.5, 0.1 / 86400, {}, 0.1),  # a spreadsheet's dates
        ("t [ms]", 0, 1, {}, 0.001),
        ("t_us", 0, 500, {}, 0.0005),
        ("t (s)", 0, 20, {}, 20),
        ("t", 0, 1, {"time_unit": "ms"}, 0.001),
    ],
)
def test_the_unit_of_time_is_named_or_judged(tmp_path, heading, start, step, options, period):
    k = np.arange(300)
    reader, *_ = read(write(tmp_path / "log.csv", f"{heading},x", start + step * k, k), **options)
    assert (reader.period, reader.gaps, reader.resampled) == (pytest.approx(period, rel=1e-4), 0, False)
    assert reader.horizon == (round(1 / period) if period < 1 else 20)


@pytest.mark.parametrize(("rate", "digits"), [(60, 2), (30, 2), (80, 2), (300, 3), (120, 2), (50, 1)])
def test_rounded_times_leave_the_rows_as_they_are(tmp_path, rate, digits):
    k = np.delete(np.arange(1000), np.s_[600:630])
    x = np.random.default_rng(0).normal(size=len(k))
    reader, rows, linked = read(write(tmp_path / "log.csv", "t,x", np.round(k / rate + 1e-4, digits), x))
    assert (reader.horizon, rows[:, 0].tolist()) == (rate, x.tolist())
    assert np.flatnonzero(~linked).tolist() == [599, len(k) - 1]


@pytest.mark.parametrize("lost", [0.003, 0.05, 0.2])
def test_lost_rows_are_gaps_and_not_rounding(tmp_path, lost):
    k = np.flatnonzero(np.random.default_rng(1).random(1500) > lost)
    reader, _, linked = read(write(tmp_path / "log.csv", "t,x", k / 100, k))
    assert reader.period == 0.01 and not reader.resampled
    assert linked[:-1].tolist() == (np.diff(k) == 1).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("spread", [0.3, 0.95])
def test_uneven_steps_are_resampled_but_not_across_a_pause_or_a_restart(tmp_path, seed, spread):
    t = np.cumsum(0.01 + np.random.default_rng(seed).uniform(-spread, spread, 3000) / 100)
    t[1000:] += 5
    t[2500:] -= 20
    reader, rows, linked = read(write(tmp_path / "log.csv", "t,x,y", t, np.sin(3 * t), t), ("x", "y"))
    assert reader.resampled and reader.gaps == 2 and reader.period == pytest.approx(0.01, rel=0.05)
    np.testing.assert_allclose(np.diff(rows[:, 1])[linked[:-1]], reader.period, rtol=2e-3)
    np.testing.assert_allclose(rows[:, 0], np.sin(3 * rows[:, 1]), atol=1e-3)
    assert len(rows) == pytest.approx(3000, rel=0.05)


@pytest.mark.parametrize("late", [0.004, 0.0099])
def test_even_rows_that_were_stamped_late_are_not_resampled(tmp_path, late):
    t = np.arange(1000) / 100
    stamps = t + np.random.default_rng(0).uniform(0, late, 1000)
    reader, rows, _ = read(write(tmp_path / "log.csv", "t,x", stamps, np.sin(t)))
    assert reader.gaps == 0 and rows[:, 0].tolist() == np.sin(t).tolist()


def test_rows_that_arrive_in_bursts_are_even_and_short_runs_are_not_joined(tmp_path):
    k = np.arange(1000)
    noisy = np.sin(k / 100) + np.random.default_rng(0).normal(0, 0.05, 1000)
    reader, rows, _ = read(write(tmp_path / "log.csv", "t,x", k // 10 / 10 + k % 10 / 1e4, noisy))
    assert (reader.gaps, len(rows)) == (0, 1000) and reader.period == pytest.approx(0.01, rel=0.02)
    pauses, starts = np.random.default_rng(0).uniform(1, 5, (2, 100)).repeat(10, axis=1)
    reader, *_ = read(write(tmp_path / "log.csv", "t,x", k // 10 * 6 + pauses + k / 100, starts + k / 100))
    assert (reader.gaps, reader.period, reader.resampled) == (99, 0.01, False)


@pytest.mark.parametrize(("turn", "low"), [(2 * np.pi, -np.pi), (2 * np.pi, 0), (360, 0), (360, -180)])
def test_an_angle_is_resampled_the_short_way_round(tmp_path, turn, low):
    t = np.cumsum(np.random.default_rng(0).uniform(0.001, 0.02, 2000))
    _, rows, _ = read(write(tmp_path / "log.csv", "t,x,y", t, t * turn % turn + low, t), ("x", "y"))
    np.testing.assert_allclose(rows[:, 0], rows[:, 1] * turn % turn + low, atol=1e-6)


def test_channels_on_rows_of_their_own_are_brought_together(tmp_path):
    k = np.arange(3000)
    x, u = np.where(k % 4 == 0, k, np.nan), np.where(k % 4 == 1, k, np.nan)
    reader, rows, _ = read(write(tmp_path / "log.csv", "t,x,u", k / 100, x, u), action=["u"])
    assert (reader.period, reader.gaps, reader.skipped) == (0.04, 0, 0) and rows[:, 0].tolist() == k[
        4::4
    ].tolist()
    np.testing.assert_allclose(rows[:, 1], 0.25 * (rows[:, 0] - 3) + 0.75 * (rows[:, 0] + 1))


def test_a_period_is_kept_to_and_commands_are_averaged_over_it(tmp_path):
    k = np.arange(1000)
    path = write(tmp_path / "log.csv", "t,x,u", k / 100, k, k % 5)
    reader, rows, _ = read(path, action=["u"], period=0.05)
    assert reader.horizon == 20
    np.testing.assert_allclose(rows, np.column_stack([k[::5], np.full(200, 2)]), atol=1e-9)
    with pytest.raises(ValueError, match="period is too short"):
        read(path, period=1e-9)


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_resampling_does_not_depend_on_where_blocks_end(seed, even):
    rng = np.random.default_rng(seed)
    steps = rng.choice([0.01, 1, -3], 2000, p=[0.99, 0.008, 0.002]) * rng.uniform(0.5, 1, 2000)
    rows = np.column_stack(
        [np.where(rng.random((2000, 3)) < 0.5, rng.random((2000, 3)), np.nan), steps.cumsum()]
    )
    whole, pieces = (
        np.vstack(list(Resampler(Timing(0.02, 0, 1, even), 0, 2, [0.06, 0.1, np.inf], 0)(blocks)))
        for blocks in ([rows], np.array_split(rows, 150))
    )
    assert len(whole) > 400
    np.testing.assert_allclose(pieces, whole)


def test_gzip_and_parquet_give_what_csv_does(tmp_path):
    k = np.arange(700)
    plain = write(tmp_path / "log.csv", "t,pose.x,on", k / 50, np.sin(k), k % 2)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    columns = {
        "t": np.datetime64("2024-05-01", "us") + 20_000 * k,
        "pose": [{"x": x, "frame": "map"} for x in np.sin(k)],
        "on": k % 2 == 1,
    }
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "log.parquet", row_group_size=300)
    for name in ("log.csv", "log.csv.gz", "log.parquet"):
        reader, rows, _ = read(tmp_path / name, ["pose.x"], ["on"])
        assert (reader.horizon, reader.gaps, rows.T.tolist()) == (
            50,
            0,
            [np.sin(k).tolist(), (k % 2).tolist()],
        )


def test_the_command_says_what_it_made_of_the_times(tmp_path):
    t = np.cumsum(np.random.default_rng(0).integers(2, 19, 200))
    path = write(tmp_path / "log.csv", "t,x,x", t, t * 0, np.sin(t / 200))
    flags = ["fit", str(path), "--state", "x#2", "--time", "t", "--features", "8", "--period", "0.02"]
    assert "Resampled to 50 Hz, taking the times to be in ms" in CliRunner().invoke(main, flags).output
