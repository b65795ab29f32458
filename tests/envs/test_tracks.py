import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srfgp.envs import Track


def ellipse(count=240, a=120.0, b=60.0):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([a * np.cos(angles), b * np.sin(angles)])


def write(path, rows, header="# x_m,y_m,w_tr_right_m,w_tr_left_m", spell=str, **options):
    path.write_text(
        spell("\n".join([header, *(",".join(f"{v:.4f}" for v in row) for row in rows)])), **options
    )
    return path


ROWS = np.column_stack([ellipse(), np.full(240, 4.0), np.full(240, 6.0)])
PERIMETER = np.pi * (3 * 180 - np.sqrt(420 * 300))  # Ramanujan's


def test_an_ellipse_has_its_length_radius_and_widths(tmp_path):
    track = Track.load(write(tmp_path / "t.csv", ROWS))
    assert track.length == pytest.approx(PERIMETER, rel=1e-3)
    assert track.tightest_radius == pytest.approx(60**2 / 120, rel=0.02)
    np.testing.assert_allclose(np.transpose(track.widths(track.distances)) - [6, 4], 0, atol=0.03)


@given(st.integers(0, 1000), st.sampled_from([60, 500, 5000]), st.booleans(), st.sampled_from([0, 5e6]))
def test_noise_spacing_repeats_and_map_coordinates_leave_the_edges_in_place(seed, count, closed, origin):
    rng = np.random.default_rng(seed)
    angles = (np.arange(count) + rng.uniform(0, 0.7, count)) * 2 * np.pi / count
    points = 80 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.05, (count, 2))
    track = Track(np.vstack([points, points[: int(closed)]]) + origin, 10)
    assert track.tightest_radius > 30
    for edge, radius in ((track.left_edge, 75), (track.right_edge, 85)):
        assert np.abs(np.linalg.norm(edge - origin, axis=1) - radius).max() < 0.25


def test_a_hairpin_tighter_than_the_track_is_wide_gets_regular_coordinates():
    half = np.linspace(-np.pi / 2, np.pi / 2, 12)
    end = np.column_stack([150 + 4 * np.cos(half), 4 * np.sin(half)])
    x = np.linspace(148, -148, 100)
    side = np.column_stack([x, 4 + 20 * np.cos(x * np.pi / 300) ** 2])
    track = Track(np.vstack([end, side, -end, -side]), 10)
    curvature, (left, right) = track.curvature(track.distances), track.widths(track.distances)
    assert np.max(np.maximum(curvature * left, -curvature * right)) < 0.9
    assert track.right_edge[:, 0].max() == pytest.approx(159, abs=0.3)


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "\ufeff" + text.replace("# ", "").replace("\n", "\r\n"),
        lambda text: "My circuit, 2024\n\n" + text.replace("\n", "\n\n"),
        lambda text: "\n".join(",".join(["7", *line.split(",")[::-1]]) for line in text[2:].split("\n")),
    ],
)
def test_files_as_people_save_them_give_the_same_track(tmp_path, spell):
    clean = Track.load(write(tmp_path / "a.csv", ROWS))
    np.testing.assert_array_equal(
        Track.load(write(tmp_path / "b.csv", ROWS, spell=spell, encoding="utf-8")).table, clean.table
    )


def test_a_centre_line_alone_needs_a_width(tmp_path):
    path = write(tmp_path / "t.csv", ROWS[:, :2], "x_m,y_m")
    assert Track.load(path, width=8).widths(10.0) == pytest.approx((4, 4), abs=0.02)
    with pytest.raises(ValueError, match="--width"):
        Track.load(path)


@pytest.mark.parametrize(
    ("rows", "spell", "cause"),
    [
        (ROWS[:121], str, r"open: a gap of 240\.0 m"),
        (ROWS[:3], str, "from 5 to"),
        (
            ROWS * np.where(np.arange(240) == 9, -1, 1)[:, None] ** [0, 0, 1, 0],
            str,
            "line 11: the right width is negative",
        ),
        (ROWS, lambda text: text.replace("120.0000", "abc", 1), "line 2.*'abc' is not a number"),
        (ROWS, lambda text: text.replace("y_m", "z_m"), "no column 'y'; its columns are x_m, z_m"),
        (ROWS, lambda text: text.replace("120.0000", "#DIV/0!", 1), "line 2: the x is missing"),
        (ROWS, lambda text: "", "empty"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, rows, spell, cause):
    with pytest.raises(ValueError, match=cause):
        Track.load(write(tmp_path / "t.csv", rows, spell=spell))


def test_the_limit_is_a_million_points():
    with pytest.raises(ValueError, match="1,000,000"):
        Track(np.zeros((1_000_001, 2)), 10)
