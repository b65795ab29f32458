"""Real tracks of every kind, the 1:10 car and CommonRoad's vehicle models, each from no data."""

import contextlib

import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from benchmarks.tune_racing import agent_run, oval
from srfgp.agents import SRFGPAgent
from srfgp.baselines import OracleAgent, optimal_lap
from srfgp.envs import Car, Track

POINT_MASS = {"Monza": 134.5, "Budapest": 128.9, "Zandvoort": 122.4}  # s, on minimum-curvature lines

FORMULA_STUDENT = Car(
    mass=280,
    inertia=160,
    front_axle=0.8,
    rear_axle=0.75,
    max_steering=0.5,
    max_steering_rate=2.0,
    friction=1.4,
    power=50e3,
    max_drive=2.2e3,
    max_brake=3.2e3,
    drag=0.8,
    length=2.9,
    width=1.4,
)
# Files under the data folder, the width in m of those that give none, and a car that fits.
KINDS = (
    ("circuits/*.csv", None, "gt"),
    ("test-tracks/*.csv", None, "gt"),
    ("geojson/*.geojson", 12, "gt"),
    ("f1tenth/*.csv", None, "f1tenth"),
    ("maps/*.yaml", None, "f1tenth"),
    ("maps/*.csv", None, "f1tenth"),
    ("cones/*.csv", None, FORMULA_STUDENT),
)


def awkward_tracks():
    """Made-up shapes that strain the geometry or the driver."""
    box = np.array([(0, 0), (13, 0), (13, 8), (0, 8)])
    outer = box + 1.3 * np.sign(box - 1)
    yield "square corridor", Track.from_edges(box, outer), "f1tenth"
    yield "thin divider", Track.from_edges(box * [1, 0.01], outer - [0, 7.92] * (box > 0)), "f1tenth"
    corners = [(600, 10), (600, 190), (590, 200), (10, 200), (0, 190), (0, 10), (10, 0), (590, 0)]
    yield "chamfered rectangle", Track(corners, 10), "gt"
    end = 1000 + 30 * np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 20))
    oval = np.concatenate([end, -end, end[:1]])
    yield "long oval", Track(np.column_stack([oval.real, oval.imag]), 10), "gt"


def every_track(data):
    """(name, track, car) for each track under `data`, then the made-up ones."""
    for pattern, width, car in KINDS:
        for path in sorted(data.glob(pattern)):
            yield path.relative_to(data), Track.load(path, width), car
    for inner in sorted(data.glob("edges/*inner*")):
        outer = inner.with_name(inner.name.replace("inner", "outer"))
        yield inner.relative_to(data), Track.from_edges(outer, inner), "gt"
    yield from awkward_tracks()


def kinds(options):
    heading("Track", "Length, m", "Oracle's exits in two laps", "Learner's", "Learner's lap 2 / oracle's")
    all_ours, all_oracle = [], []
    for name, track, car in every_track(options.data):
        ours, oracle = (
            [race(make, seed, 2, car=car, track=track) for seed in options.seeds]
            for make in (SRFGPAgent, OracleAgent)
        )
        ratios = spread(a.lap(2) / b.lap(2) for a, b in zip(ours, oracle, strict=True))
        row(name, f"{track.length:,.0f}", exits(oracle), exits(ours), ratios)
        for run in ours + oracle:
            run.env = run.agent = None  # a thousand of them would fill the memory
        all_ours, all_oracle = all_ours + ours, all_oracle + oracle
    row("All", "", exits(all_oracle), exits(all_ours), "")


def circuits(options):
    heading("Circuit", "`optimal_lap`, s", "Left the track", "Lap 2 / optimal", "Oracle's lap 2 / point mass")
    ratios, everything = [], []
    for path in sorted(options.data.glob("circuits/*.csv")) + sorted(options.data.glob("test-tracks/*.csv")):
        track = Track.load(path)
        limit, oracle = optimal_lap(track).time, ""
        runs = [race(SRFGPAgent, seed, 2, track=track) for seed in options.seeds[:3]]
        if path.stem in POINT_MASS:
            oracle = (
                f"{race(OracleAgent, options.seeds[0], 2, track=track).lap(2) / POINT_MASS[path.stem]:.3f}"
            )
        ratios, everything = ratios + [run.lap(2) / limit for run in runs], everything + runs
        row(path.stem, f"{limit:.1f}", exits(runs), spread(ratios[-3:]), oracle)
    row("All", "", exits(everything), spread(ratios), "")


def starts(options):
    """One lap from no data and a random start, in which every first hard braking comes."""
    heading("From a random start, one lap of", "Left the track")
    tracks = [Track.load(path) for path in sorted(options.data.glob("circuits/*.csv"))]
    for name, pick in (("The circuits", lambda seed: tracks[seed % len(tracks)]), ("Long ovals", oval)):
        failed = [seed for seed in options.seeds if agent_run(seed, {}, 1, make_track=pick)[1]]
        row(name, f"{len(failed)} of {len(options.seeds)}" + f" (seeds {failed})" * bool(failed))


def f1tenth(options):
    heading('`"f1tenth"` on', "Left the track in three laps", "Lap 3 / oracle's")
    files = [Track.load(path) for path in sorted(options.data.glob("f1tenth/*.csv"))]
    for name, tracks in (("Random tracks", [None]), ("Its two circuits", files)):
        cases = [(seed, tracks[seed % len(tracks)]) for seed in options.seeds]
        ours, oracle = (
            [race(make, seed, 3, car="f1tenth", track=track) for seed, track in cases]
            for make in (SRFGPAgent, OracleAgent)
        )
        row(name, exits(ours), spread(a.lap(3) / b.lap(3) for a, b in zip(ours, oracle, strict=True)))


def commonroad(options):
    from examples.commonroad_plant import CAR, CommonRoadPlant

    heading("CommonRoad model", "Finished three laps", "Lap 3 faster than lap 1 by, median and least")
    for model in ("drift", "multi-body"):
        gains = []
        for seed in options.seeds[:10]:
            with contextlib.suppress(ZeroDivisionError):  # the multi-body model cannot follow a spin
                run = race(SRFGPAgent, seed, 3, steps=8000, car=CAR, plant=CommonRoadPlant(model))
                gains += [1 - run.lap(3) / run.lap(1)] * (len(run.laps) == 3)
        row(model, f"{len(gains)} of {len(options.seeds[:10])}", f"{np.median(gains):.0%}, {min(gains):.0%}")


if __name__ == "__main__":
    chosen = arguments(__doc__, 20, data=True, parts=("kinds", "starts", "circuits", "f1tenth", "commonroad"))
    for part in chosen.only:
        globals()[part](chosen)
