"""Score the agents that a comparison saved on more tracks than it could afford at every checkpoint."""

import argparse
from pathlib import Path

import gymnasium as gym

from benchmarks.common import FIRST_SEED, heading, row
from srfgp.baselines import OracleAgent, load_agent
from srfgp.baselines.comparison.scoring import score
from srfgp.baselines.comparison.statistics import estimate

TRACKS = range(FIRST_SEED, FIRST_SEED + 100)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="the --out of a comparison on RandomTrack-v0")
folder = parser.parse_args().folder
envs = [gym.make("RandomTrack-v0") for _ in TRACKS]

oracle = score(OracleAgent(envs[0]), envs.__getitem__, TRACKS)
heading("Agent", "Return / oracle's [95% interval]", "Episodes that left the track")
row("`oracle`", f"1 ({oracle['return']:,.0f} m)", f"{oracle['evaluation_crashes']} of {len(TRACKS)}")
for name in ("srfgp", "ppo", "sac", "trpo"):
    paths = sorted(folder.glob(f"agents/{name}-[0-9]*.npz"))
    scores = [score(load_agent(path, envs[0]), envs.__getitem__, TRACKS) for path in paths]
    share = estimate([each["return"] / oracle["return"] for each in scores])
    crashes = sum(each["evaluation_crashes"] for each in scores)
    row(f"`{name}`", "{:.3f} [{:.3f}, {:.3f}]".format(*share), f"{crashes} of {len(scores) * len(TRACKS)}")
