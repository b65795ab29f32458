"""Real circuits, the 1:10 car and CommonRoad's vehicle models, each from no data."""

import contextlib

import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from srfgp.agents import SRFGPAgent
from srfgp.baselines import OracleAgent, optimal_lap
from srfgp.envs import Track

POINT_MASS = {"Monza": 134.5, "Budapest": 128.9, "Zandvoort": 122.4}  # s, on minimum-curvature lines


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


chosen = arguments(__doc__, 20, data=True, parts=("circuits", "f1tenth", "commonroad"))
for part in chosen.only:
    globals()[part](chosen)
