"""Tracks from maps, cones, edges and degrees, each against the shape that its file was made from."""

import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

from srfgp.cli import main
from srfgp.envs import Track
from srfgp.envs.tracks.geometry import preview

BLOCK = np.array([(0, 0), (13, 0), (13, 8), (0, 8)], float)
HALL = BLOCK + 1.3 * np.sign(BLOCK - 1)
PIXEL = 0.05
ANGLES = np.linspace(0, 2 * np.pi, 180, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


@pytest.fixture(autouse=True, scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("tracks"))
        yield


def along(loop, distances=None):
    """Points on a closed polygon, by default 20,000 of them."""
    closed = np.vstack([loop, loop[:1]]) @ [1, 1j]
    reached = np.append(0, np.cumsum(np.abs(np.diff(closed))))
    distances = np.linspace(0, reached[-1], 20_000) if distances is None else distances
    points = np.interp(distances[distances < reached[-1]], reached, closed)
    return np.column_stack([points.real, points.imag])


def strays(points, loop):
    return KDTree(along(loop)).query(points)[0].max()


def apart(one, other):
    """The Hausdorff distance between two closed polygons."""
    return max(strays(along(one)[::4], other), strays(along(other)[::4], one))


def table(rows, header="", name="t.csv"):
    np.savetxt(name, rows, "%.9f", ",", header=header, comments="")
    return name


def run(arguments):
    return CliRunner().invoke(main, arguments.split())


# Centre lines


def test_widths_to_the_nearest_wall_give_a_square_inner_corner():
    """The line is a skeleton on pixels, and its widths are a distance transform's."""
    x = np.linspace(0, 1.3 * (np.sqrt(2) - 1), 30)
    bend = np.column_stack([x, 0.65 - x**2 / 2.6]) @ [1, 1j]  # as far from the corner as from the outer wall
    bend = np.concatenate([1j * bend.conj(), bend[::-1]])
    turned = zip(np.roll(BLOCK @ [1, 1j], -2), (1, 1j, -1, -1j), strict=True)
    line = np.concatenate([corner + bend * turn for corner, turn in turned])
    line = along(np.column_stack([line.real, line.imag]), np.arange(0, 50, PIXEL))
    line = np.round(line / PIXEL) * PIXEL
    clearance = KDTree(along(BLOCK)).query(line)[0]
    track = Track(line, 2 * clearance)
    assert apart(track.left_edge, BLOCK) < PIXEL
    assert np.abs(track.right_edge - [6.5, 4]).max(axis=0) == pytest.approx([7.8, 5.3], abs=1.5 * PIXEL)


@pytest.mark.parametrize("chamfer", [10, 50])
@pytest.mark.parametrize("first", range(4))
def test_a_straight_given_by_its_ends_stays_straight(chamfer, first):
    x, y = 300 - chamfer, 100 - chamfer
    half = np.array([(300, -y), (300, y), (x, 100), (-x, 100)])
    outline = np.roll(np.vstack([half, -half]), first, axis=0)
    track = Track(outline, 10)
    assert strays(track.centre_line, outline) < 1
    for edge in (track.left_edge, track.right_edge):
        np.testing.assert_allclose(KDTree(along(outline)).query(edge)[0], 5, atol=0.2)


def test_a_few_even_samples_of_a_curve_stay_a_curve():
    track = Track(80 * CIRCLE[::15], 10)
    np.testing.assert_allclose(np.linalg.norm(track.left_edge, axis=1), 75, atol=0.2)


def test_a_repeated_first_point_closes_a_long_straight():
    arc = 100 * CIRCLE[:91]
    assert Track(np.vstack([arc, arc[:1]]), 10).length == pytest.approx(100 * np.pi + 200, rel=0.02)


@pytest.mark.parametrize("laps", [1.03, 1.5, 2, 3.2])
def test_further_laps_on_the_same_line_are_dropped(laps):
    angles = np.arange(0, 2 * np.pi * laps, 0.037)
    points = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    points += np.random.default_rng(0).normal(0, 0.02, points.shape)
    assert Track(points, 10).length == pytest.approx(200 * np.pi, rel=1e-3)


@pytest.mark.parametrize("radius", [103, 112])
def test_two_laps_on_different_lines_are_refused(radius):
    with pytest.raises(ValueError, match=r"go round 2\.\d times.*line 18\d"):
        Track.load(table(np.vstack([100 * CIRCLE, radius * CIRCLE]), "x,y"), 10)


@pytest.mark.parametrize(
    ("header", "size"),
    [
        ("x,y,w_tr_right,w_tr_left\nft,ft,ft,ft", 0.3048),
        ("x_cm,y_cm,w_tr_right_cm,w_tr_left_cm", 0.01),
        ("X [km],Y [km],w_tr_right (km),w_tr_left (km)", 1000),
    ],
)
def test_units_are_converted(header, size):
    track = Track.load(table(np.column_stack([100 * CIRCLE, np.tile([4, 6], (180, 1))]) / size, header))
    assert (track.length, *track.widths(0.0)) == pytest.approx((200 * np.pi, 6, 4), rel=1e-3)


def test_a_unit_that_is_no_length_is_refused():
    with pytest.raises(ValueError, match="'px'"):
        Track.load(table(100 * CIRCLE, "x (px),y (px)"), 10)


@pytest.mark.parametrize(
    "third",
    [ANGLES, np.roll(ANGLES, 50), np.degrees(-ANGLES) % 360, np.sin(ANGLES), 5 + ANGLES / 9, 0 * ANGLES],
)
def test_unnamed_columns_that_are_not_widths_need_a_header(third):
    path = table(np.column_stack([100 * CIRCLE, third, np.full(180, 6)]))
    with pytest.raises(ValueError, match="Add a header"):
        Track.load(path)
    assert Track.load(path, 10).length == pytest.approx(200 * np.pi, rel=1e-3)


def test_unnamed_widths_are_read():
    path = table(np.column_stack([100 * CIRCLE, 4 + np.sin(ANGLES), np.full(180, 6)]))
    assert Track.load(path).widths(50 * np.pi) == pytest.approx((6, 5), abs=0.02)


def test_a_centre_line_may_come_through_a_pipe():
    text = Path(table(100 * CIRCLE, "x,y")).read_text()
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[text], daemon=True).start()
    assert Track.load("pipe", 10).length == pytest.approx(200 * np.pi, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", b"PK\3\4\0\0", ".xlsx is not a supported"),
        ("a.gpx", b"<?xml version='1.0'?>", ".gpx is not a supported"),
        ("a.png", b"\x89PNG\0", "YAML"),
        ("a.yaml", b"name: config", "not a ROS map"),
        ("a.yaml", b"image: [", "not valid YAML"),
        ("a.geojson", b'{"type": "Line', "not valid GeoJSON"),
        ("a.json", b'{"type": "Point", "coordinates": [1, 2]}', "no GeoJSON LineString"),
    ],
)
def test_another_format_is_named_in_one_line(name, content, cause):
    Path(name).write_bytes(content)
    result = run(f"track {name}")
    assert cause in result.stderr and "UTF-8" not in result.stderr and result.stderr.count("\n") == 1


def test_a_centre_line_imports_no_other_reader():
    code = "import sys, srfgp.envs as e; e.Track.load('t.csv', 9); print(*sys.modules)"
    table(100 * CIRCLE, "x,y")
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"PIL", "contourpy", "pymap3d", "scipy.spatial", "scipy.ndimage"} & set(modules.split())


# Edges


@pytest.mark.parametrize("thickness", [8, 0.08])
def test_edges_keep_their_corners_and_sides(thickness):
    block, hall = BLOCK * [1, thickness / 8], HALL - [0, 8 - thickness] * (BLOCK > 0)
    for left, right in ((block, hall), (hall, block[::-1])):
        track = Track.from_edges(left, right)
        assert max(apart(track.left_edge, left), apart(track.right_edge, right)) < 0.02 * 1.3
        curvature, widths = track.curvature(track.distances), track.widths(track.distances)
        assert np.maximum(curvature * widths[0], -curvature * widths[1]).max() < 0.9


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 3), st.integers(0, 1199), st.sampled_from([1, -1]))
def test_edges_may_differ_in_count_start_and_direction(seed, stride, shift, way):
    true = Track.random(seed)
    left, right = true.left_edge + 5e6, true.right_edge + 5e6
    track = Track.from_edges(left[::-way], np.roll(right[:-1], shift, axis=0)[:: stride * way])
    assert max(apart(track.left_edge, left), apart(track.right_edge, right)) < 0.16
    assert np.linalg.norm(track.centre_line[0] - 5e6 - true.centre_line[0]) < 3


def test_edges_may_be_noisier_than_their_points_are_apart():
    rng, circle = np.random.default_rng(0), along(CIRCLE)[::5]
    track = Track.from_edges(*(radius * circle + rng.normal(0, 0.3, circle.shape) for radius in (50, 60)))
    np.testing.assert_allclose(np.linalg.norm(track.left_edge, axis=1), 50, atol=0.9)


def test_edges_may_cross_over_a_bridge():
    true = Track(np.column_stack([200 * np.sin(ANGLES), 80 * np.sin(2 * ANGLES)]), 10)
    track = Track.from_edges(true.left_edge, true.right_edge[::-3])
    assert track.length == pytest.approx(true.length, rel=1e-3)
    np.testing.assert_allclose(np.add(*track.widths(track.distances)), 10, atol=0.2)


def test_edges_come_in_two_files_or_one():
    table(np.column_stack([50 * CIRCLE, ANGLES]), name="in.csv")
    table(60 * CIRCLE, "x,y", "out.csv")
    table(np.hstack([50 * CIRCLE, 60 * CIRCLE]), "left_x,left_y,right_x,right_y")
    for files in ("in.csv out.csv", "in.csv,out.csv", "t.csv"):
        figures = json.loads(run(f"track {files} --json").stdout)
        assert (figures["length"], figures["mean_width"]) == pytest.approx((110 * np.pi, 10), rel=2e-3)


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        (50 * CIRCLE, "on top of each other"),
        (50 * CIRCLE + [8, 0], "cross near"),
        (50 * CIRCLE + [500, 0], "cross near|not the two sides"),
        (60 * CIRCLE[:120], "right edge.*open"),
        (np.where(ANGLES[:, None] == 0, np.nan, 60 * CIRCLE), "right edge, point 0: the x is missing"),
        (np.ones(5), "right edge: points must be rows"),
    ],
)
def test_edges_of_no_road_are_refused(right, cause):
    with pytest.raises(ValueError, match=cause):
        Track.from_edges(50 * CIRCLE, right)


# Maps


def hall():
    """`HALL` round `BLOCK`, with half a metre of wall outside. Row 0 is the bottom."""
    pixels = np.zeros((232, 332), np.uint8)
    pixels[10:-10, 10:-10], pixels[36:-36, 36:-36] = 254, 0
    return pixels


def ros_map(pixels, image="m.png", **changes):
    Image.fromarray(pixels[::-1]).save(image)
    fields = {"image": image, "resolution": PIXEL, "origin": [-1.8, -1.8, 0], "negate": 0}
    fields |= {"occupied_thresh": 0.65, "free_thresh": 0.196} | changes
    Path("m.yaml").write_text("".join(f"{key}: {value}\n" for key, value in fields.items()))
    return "m.yaml"


def drawn_in_lines():
    pixels = np.pad(np.pad(hall()[10:-10, 10:-10], 2), 8, constant_values=254)
    pixels[38:-38, 38:-38] = 254
    return pixels


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (hall(), {"image": "m.pgm"}),
        (hall() > 0, {}),
        (hall().astype(np.uint16) * 257, {}),
        (255 - hall(), {"negate": "true"}),
        (np.maximum(hall(), 205), {}),  # unknown is not free
        (np.dstack([hall(), 255 + 0 * hall(), 255 + 0 * hall()]), {}),  # channels are averaged
        (np.dstack([254 + 0 * hall(), hall() // 254 * 255]), {"mode": "scale"}),
        (100 - hall() // 254 * 100, {"mode": "raw"}),
        (drawn_in_lines(), {}),
    ],
)
def test_a_map_is_read_by_map_servers_rules(pixels, options):
    track = Track.load(ros_map(pixels, **options))
    assert max(apart(track.left_edge, BLOCK), apart(track.right_edge, HALL)) < PIXEL


@settings(max_examples=6)
@given(st.integers(0, 1000), st.floats(-3, 3))
def test_a_curved_map_lands_where_its_origin_says(seed, yaw):
    true, origin = Track.random(seed, 0.1), 3 - 4j
    corner = true.centre_line.min(axis=0) - 2
    pixels = np.zeros(np.ceil((np.ptp(true.centre_line, axis=0) + 4) / PIXEL).astype(int)[::-1], np.uint8)
    distances = np.arange(0, true.length, PIXEL / 6)[:, None]
    points = true.points(distances, true.widths(distances)[0] * np.linspace(-1, 1, 100)) - corner
    near = np.abs(points / PIXEL % 1 - 0.5).max(axis=-1) < 0.25  # to a pixel's centre
    pixels[tuple((points[near] // PIXEL).astype(int).T[::-1])] = 254
    track = Track.load(ros_map(pixels, origin=[origin.real, origin.imag, f"{yaw:.6f}"]))
    back = (np.vstack([track.left_edge, track.right_edge]) @ [1, 1j] - origin) * np.exp(-1j * yaw)
    walls = KDTree(np.vstack([along(true.left_edge), along(true.right_edge)]) - corner)
    assert walls.query(np.column_stack([back.real, back.imag]))[0].max() < 1.1 * PIXEL


def test_the_road_avoids_obstacles_and_side_passages_but_not_specks():
    pixels = hall()
    pixels[13:19, 100:106], pixels[210, 200], pixels[36:120, 150:165] = 0, 205, 254
    track = Track.load(ros_map(pixels))
    left, right = track.widths(track.distances)
    road = track.points(track.distances[:, None], np.linspace(PIXEL - right, left - PIXEL, 40).T)
    pixels[210, 200] = 254
    assert pixels[tuple(((road + 1.8) // PIXEL).astype(int).T[::-1])].all()
    assert (left + right).min() == pytest.approx(17 * PIXEL, abs=PIXEL)
    assert strays(track.left_edge, BLOCK) < 0.5


def test_a_hall_that_opens_into_a_room_keeps_its_walls():
    pixels = hall()
    pixels[36:-36, 160:-36] = 254
    track = Track.load(ros_map(pixels))
    assert max(apart(track.left_edge, BLOCK * [6.2 / 13, 1]), apart(track.right_edge, HALL)) < PIXEL


def test_the_preview_does_not_blend_a_corner_with_the_room_behind_it():
    pixels = np.pad(hall(), ((0, 150), (0, 150)))
    pixels[10:-10, 10:-10] = 254
    pixels[36:196, 36:196] = 0
    track, edges, means = Track.load(ros_map(pixels)), np.array([0, 0.3]), np.empty(3)
    for distance in track.distances[::3]:
        preview(track.table, distance, edges, means)
        assert (means[1:] < np.min(track.widths(distance + np.linspace(*edges)), axis=1) + PIXEL).all()


def test_the_lap_starts_at_the_hint_or_else_at_the_origin():
    path = ros_map(hall(), origin=[-8, -10.4, 0])  # the origin is on the top straight
    for start, x, heading in ((None, 0, 0), ((3, 0), 3, np.pi), ((3, 0, 0.4), 3, 0)):
        track = Track.load(path, start=start)
        assert track.centre_line[0] == pytest.approx((x, 0), abs=0.2)
        assert np.cos(track.heading(0.0) - heading) > 0.99


def test_several_loops_need_a_hint_and_the_message_offers_one_for_each():
    pixels = np.hstack([hall(), np.delete(hall(), np.s_[100:200], axis=1)])
    message = run(f"track {ros_map(pixels)}").stderr
    assert "2 loops" in message and "--start" in message
    starts = [part.partition(")")[0].replace(" ", "") for part in message.split("(")[1:3]]
    lengths = [json.loads(run(f"track m.yaml --start {start} --json").stdout)["length"] for start in starts]
    assert lengths[0] - lengths[1] == pytest.approx(10, abs=0.2)
    assert Track.load(ros_map(pixels, start=f"[{starts[1]}]")).length == lengths[1]


def test_a_hint_chooses_between_a_short_cut_and_the_way_round():
    pixels = hall()
    pixels[36:-36, 210:236] = 254
    with pytest.raises(ValueError, match="2 loops"):
        Track.load(ros_map(pixels))
    assert apart(Track.load("m.yaml", start=(2, -0.6)).right_edge, HALL) < PIXEL
    assert apart(Track.load("m.yaml", start=(9.3, 4)).left_edge, BLOCK * [8.7 / 13, 1]) < PIXEL


def changed(pixels, where, value):
    pixels[where] = value
    return pixels


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (changed(hall(), np.s_[:40, 100], 0), {}, "no closed loop"),
        (changed(drawn_in_lines(), np.s_[:20, 100:110], 254), {}, "no closed loop"),
        (0 * hall(), {}, "no closed loop"),
        (254 + 0 * hall(), {}, "no closed loop"),
        (hall(), {"start": [5, 4]}, "not on a free pixel"),
        (hall(), {"resolution": -1}, "resolution must be positive"),
        (hall(), {"origin": [0, 0]}, "origin must be 3 numbers"),
        (hall(), {"mode": "binary"}, "mode must be"),
    ],
)
def test_a_map_of_no_track_is_refused(pixels, options, cause):
    with pytest.raises(ValueError, match=cause):
        Track.load(ros_map(pixels, **options))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5 8001 8000 255\n", "64 million pixels"),
        (b"P5 90000 90000 255\n", "64 million pixels"),
        (b"P5 100 100 255\n\0\0", "m.pgm cannot be read"),
        (b"", "m.pgm cannot be read"),
    ],
)
def test_a_huge_or_damaged_image_is_refused(content, cause):
    ros_map(hall(), "m.pgm")
    Path("m.pgm").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        Track.load("m.yaml")


def test_the_command_draws_and_converts_a_map():
    assert run(f"track {ros_map(hall())} --plot p.png --out o.csv").exit_code == 0
    assert (np.abs(np.asarray(Image.open("p.png").convert("L")) - 127.5) < 2).mean() > 0.3  # the walls
    assert Path("o.csv").read_text().startswith("# x_m,y_m,w_tr_right_m,w_tr_left_m\n")
    for path in ("m.yaml", "o.csv"):
        track = Track.load(path)
        assert max(apart(track.left_edge, BLOCK), apart(track.right_edge, HALL)) < PIXEL
    assert "already in use" in run("track m.yaml --plot m.png").stderr


# Cones


def cones(rows, spell="{},{:.3f},{:.3f},0.0", header=()):
    lines = [spell.format(colour, *point) for colour, points in rows.items() for point in points]
    Path("c.csv").write_text("\n".join([*header, *np.random.default_rng(0).permutation(lines)]))
    return "c.csv"


RING = {"blue": 20 * CIRCLE[::5], "yellow": 24 * CIRCLE[::4]}


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_shuffled_cones_lie_on_their_edges(seed):
    true, rng = Track.random(seed, 0.35), np.random.default_rng(seed)
    edges = {"blue": true.left_edge, "yellow": true.right_edge}
    rows = {colour: along(edge, np.cumsum(rng.uniform(2, 4, 300))) for colour, edge in edges.items()}
    track = Track.load(cones(rows))
    assert max(strays(rows["blue"], track.left_edge), strays(rows["yellow"], track.right_edge)) < 0.07
    assert track.length == pytest.approx(true.length, rel=0.02)


def test_cones_of_a_neighbouring_stretch_are_not_taken_for_this_ones():
    blue = np.vstack([[(x, 0) for x in range(0, 41, 5)], [(x, 1) for x in np.arange(37.5, 0, -5)]])
    yellow = along(np.array([(-3, -3), (43, -3), (43, 4), (-3, 4)]), np.arange(0, 106, 3.0))
    track = Track.load(cones({"blue": blue, "yellow": yellow}))
    assert apart(track.left_edge, blue) < 0.25


@pytest.mark.parametrize(
    ("spell", "header"),
    [
        ("{},{:.3f},{:.3f}", ["tag,x,y"]),
        ("{1:.3f} {2:.3f} {0}", ["Exported: 2024-05-01"]),
        ('7;{2:.3f};"{0}";{1:.3f}', ["Event of 2024", "id;Y;Color;X"]),
    ],
)
def test_cones_in_any_columns_start_between_the_orange_ones(spell, header):
    track = Track.load(cones(RING | {"BIG_ORANGE": [(0, 19.8), (0, 24.2)]}, spell, header))
    assert (track.length, *track.centre_line[0]) == pytest.approx((44 * np.pi, 0, 22), abs=0.5)
    assert np.cos(track.heading(0.0)) < -0.99


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"blue": RING["blue"]}, "36 blue and 0 yellow"),
        ({colour: row[: len(row) // 2] for colour, row in RING.items()}, "do not close a loop"),
        ({"blue": RING["blue"][9:], "yellow": RING["yellow"][11:]}, "do not close a loop"),
        (RING | {"Blue": [(80, 0)]}, r"line \d+: this blue cone"),
        (RING | {"Blue": 24 * CIRCLE[2:3]}, r"line \d+: this blue cone"),
        (RING | {"green": [(22, 0)]}, r"line \d+: a cone's colour"),
        (RING | {"Blue": np.zeros((20_000, 2))}, "limit is 20,000"),
    ],
)
def test_cones_of_no_track_are_refused(rows, cause):
    with pytest.raises(ValueError, match=cause):
        Track.load(cones(rows))


def test_cones_are_never_taken_for_a_centre_line():
    for rows in (RING, dict(enumerate(RING.values()))):
        with pytest.raises(ValueError, match="list of cones"):
            Track.load(cones(rows, header=["color,x,y,z"]), 3)


def test_a_column_of_yeses_is_no_colour():
    path = table(100 * CIRCLE, "x,y,valid")
    Path(path).write_text(re.sub(r"(\d)\n", r"\1,Y\n", Path(path).read_text()))
    assert Track.load(path, 10).length == pytest.approx(200 * np.pi, rel=1e-3)


# Longitude and latitude


def degrees(metres, longitude):
    """Near 60° north, where WGS 84 has 55,800 m to a degree of longitude and 111,412 m to one of latitude."""
    return (metres / [55_800, 111_412] + [longitude + 180, 60]) % 360 - [180, 0]


@pytest.mark.parametrize("longitude", [10, 180])
def test_degrees_become_metres_east_and_north(longitude):
    line = degrees(300 * CIRCLE, longitude)
    pits = {"type": "LineString", "coordinates": line[:9].tolist()}
    lap = {"type": "LineString", "coordinates": [[*point, 142] for point in [*line, line[0]]]}
    features = [{"type": "Feature", "geometry": geometry} for geometry in (pits, None, lap)]
    Path("g.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    for path in ("g.geojson", table(line[:, ::-1], "Latitude (deg),Longitude (deg)")):
        assert apart(Track.load(path, 12).left_edge, 294 * CIRCLE - [300, 0]) < 0.2
        with pytest.raises(ValueError, match="--width"):
            Track.load(path)


def test_a_polygon_with_a_hole_gives_both_edges():
    rings = [degrees(radius * CIRCLE[[*range(180), 0]], 10).tolist() for radius in (310, 300)]
    Path("g.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": rings}))
    assert apart(Track.load("g.geojson").left_edge, 300 * CIRCLE - [310, 0]) < 0.2


def test_a_lost_fix_is_refused_with_its_line():
    with pytest.raises(ValueError, match="line 7 is over 100 km"):
        Track.load(table(changed(degrees(300 * CIRCLE, 10), 5, 0), "lon,lat"), 12)
