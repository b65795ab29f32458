import json
import sqlite3

import numpy as np
import pytest
from click.testing import CliRunner
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from srfgp.agents.logs import bags
from srfgp.agents.logs.reader import CHUNK, LogReader
from srfgp.cli import main

START = 1_700_000_000 * 10**9
STATE = ["/car/speed.twist.linear.x", "/pose.pose.position.x"]
FORMS = ["run.bag", "sqlite", "mcap", "sqlite/sqlite.db3", "mcap/mcap.mcap", "mcap/metadata.yaml"]


def record(path, clock=START, pause=(0, 0)):
    """6 s of a speed at 20 Hz that arrives late, a pose at 70 Hz, and a command just after each speed."""
    ros1, rng = path.suffix == ".bag", np.random.default_rng(0)
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("float64[] pedals\nstring note", "team/msg/Drive"))

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/") if "/" in name else f"geometry_msgs/msg/{name}"](
            *fields
        )

    def header(t):
        stamp = make("builtin_interfaces/Time", *divmod(clock + round(t * 1e9), 10**9))
        return make("std_msgs/Header", *[0][:ros1], stamp, "map")

    events = [(0.0, "/mode", make("std_msgs/Int32", 2)), (3.0, "/mode", make("std_msgs/Int32", 0))]
    for t in np.arange(1, 121) / 20:
        twist = make("Twist", *[make("Vector3", t, 0.0, 0.0)] * 2)
        events += [(t + rng.uniform(0, 0.04), "/car/speed", make("TwistStamped", header(t), twist))]
        if not pause[0] < t < pause[1]:
            events += [(t + 0.001, "/car", make("team/Drive", np.array([0, t]), ""))]
    for t in np.arange(1, 430) / 70:
        turn = make("Quaternion", *Rotation.from_euler("xyz", [0.1, 0.2, t / 2]).as_quat())
        events += [
            (t, "/pose", make("PoseStamped", header(t), make("Pose", make("Point", 2 * t, 0, 0), turn)))
        ]
    plugin = rosbag2.StoragePlugin.MCAP if path.name == "mcap" else rosbag2.StoragePlugin.SQLITE3
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as bag:
        kinds = {topic: message.__msgtype__ for _, topic, message in events} | {
            "/quiet": "std_msgs/msg/Int32"
        }
        topics = {topic: bag.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items()}
        for t, topic, message in sorted(events, key=lambda event: event[0]):
            bag.write(topics[topic], START + round(t * 1e9), serialize(message, kinds[topic]))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    for name in FORMS[:3]:
        record(folder / name)
    return folder


def read(path, state=STATE, action=(), **options):
    reader = LogReader(path, state, action, **options)
    return reader, np.vstack([rows[:CHUNK] for rows, _ in reader])


@pytest.mark.parametrize("form", FORMS)
def test_topics_meet_on_the_slowest_states_stamps(folder, form, monkeypatch):
    monkeypatch.setattr(bags, "BLOCK_MESSAGES", 100)
    angles = [f"pose/pose/orientation/{name}" for name in ("roll", "pitch", "yaw")]
    reader, rows = read(folder / form, STATE + angles, ["/car.pedals[1]"])
    t = np.arange(2, 121) / 20
    expected = [
        t,
        2 * t,
        0 * t + 0.1,
        0 * t + 0.2,
        t / 2,
        t - 0.05 * 0.02,
    ]  # the command is 2% of a step late
    np.testing.assert_allclose(rows, np.transpose(expected), atol=1e-6)
    assert (reader.period, reader.horizon, reader.gaps, reader.skipped) == (0.05, 20, 0, 0)


def test_stamps_on_a_simulators_clock_are_used_only_among_themselves(tmp_path):
    path = record(tmp_path / "run.bag", clock=0)
    np.testing.assert_allclose(np.diff(read(path)[1], axis=0), [[0.05, 0.1]] * 119, atol=1e-6)
    _, rows = read(path, STATE[1:], ["/car.pedals[1]"])
    assert len(rows) > 400 and np.abs(rows[:400] @ [0.5, -1]).max() < 0.06
    assert np.ptp(read(path, time="recorded")[1] @ [2, -1]) > 0.02


def test_a_steady_command_lapses_and_one_sent_on_change_holds(tmp_path):
    reader, rows = read(
        record(tmp_path / "run.bag", pause=(1, 2)), STATE, ["/car.pedals[1]"], above={"/mode": 1}
    )
    assert reader.gaps == 1 and not np.any((rows[:, 0] > 1.2) & (rows[:, 0] < 2))
    assert reader.filtered == 61


def test_a_bag_without_definitions_has_the_standard_types(tmp_path):
    path = record(tmp_path / "old")
    with sqlite3.connect(path / "old.db3") as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    assert len(read(path)[1]) == 120
    with pytest.raises(ValueError, match="does not define team/msg/Drive"):
        read(path, ["/car.pedals[0]"])


@pytest.mark.parametrize(
    ("state", "options", "cause"),
    [
        ("/odom.x", {}, "no topic for '/odom.x'.*/car, /car/speed, /mode, /pose"),
        ("/pose.pose", {}, "no number 'pose'; its numbers are pose.position.x, .*pose.orientation.yaw$"),
        ("/car.note", {}, r"its numbers are pedals\[0\]$"),
        ("/car.pedals[2]", {}, "no number"),
        ("/quiet", {}, "no messages on /quiet"),
        ("/mode", {"time": "stamp"}, "/mode has no stamps"),
        ("/mode", {"time": "t"}, "a bag has its own times"),
    ],
)
@pytest.mark.parametrize("form", FORMS[:3])
def test_refusals_name_the_cause(folder, form, state, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(folder / form, [state], **options)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
@pytest.mark.parametrize("form", ["run.bag", "sqlite/sqlite.db3", "mcap/mcap.mcap"])
def test_a_truncated_bag_is_refused_in_one_line(folder, tmp_path, form, share):
    whole, path = (folder / form).read_bytes(), tmp_path / (folder / form).name
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ValueError, match=r"^.* is truncated.*$"):
        read(path)


@pytest.mark.parametrize("limit", ["MAX_MESSAGES", "MAX_ROS1_BYTES"])
def test_a_bag_past_a_limit_is_refused(folder, monkeypatch, limit):
    monkeypatch.setattr(bags, limit, 500)
    with pytest.raises(ValueError, match="limit"):
        read(folder / "run.bag")


def test_the_command_fits_a_bag_and_never_writes_over_it(folder):
    flags = ["fit", str(folder / "mcap"), "--state", ",".join(STATE), "--features", "8", "--json"]
    summary = json.loads(CliRunner().invoke(main, flags).stdout)
    assert list(summary["rmse_no_change"].values()) == pytest.approx([0.05, 0.1])
    assert CliRunner().invoke(main, [*flags, "--out", str(folder / "mcap/mcap.mcap")]).exit_code == 2
