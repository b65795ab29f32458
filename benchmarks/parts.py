"""Each planner, model and risk measure on RandomTrack-v0, changed one at a time: two laps from no data."""

from functools import partial

import numpy as np

from benchmarks.common import arguments, exits, heading, race, row, spread
from srfgp.agents import MPCAgent, SRFGPAgent
from srfgp.agents.models import Ensemble, ExactGP
from srfgp.agents.planners import CEM, LBFGS, MPPI, Collocation
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.baselines import OracleAgent

AGENTS = {
    "`SRFGP`, `ILQR`, `VariancePenalty` (the default)": MPCAgent,
    "`LBFGS`": partial(MPCAgent, planner=LBFGS()),
    "`CEM`": partial(MPCAgent, planner=CEM()),
    "`MPPI`": partial(MPCAgent, planner=MPPI()),
    "`Collocation`": partial(MPCAgent, planner=Collocation()),
    "`ExactGP`": partial(MPCAgent, model=ExactGP),
    "`Ensemble`": partial(MPCAgent, model=Ensemble),
    "`Mean`": partial(MPCAgent, risk=Mean()),
    "`ChanceConstraint`": partial(MPCAgent, risk=ChanceConstraint()),
    "`MonteCarlo`, with `CEM`": partial(MPCAgent, planner=CEM(), risk=MonteCarlo()),
    "`reference`, plain": SRFGPAgent.reference,
    "`reference`, with `VariancePenalty`": partial(SRFGPAgent.reference, risk=VariancePenalty()),
}

if __name__ == "__main__":
    seeds = arguments(__doc__, 3).seeds
    best = [race(OracleAgent, seed, 2).lap(2) for seed in seeds]
    heading(
        "Parts", "Left the track", "Lap 2 / oracle's", "Step, ms: median, 99th percentile", "Failed solves"
    )
    for name, make in AGENTS.items():
        runs = [race(make, seed, 2, steps=4000) for seed in seeds]
        times = 1e3 * np.concatenate([run.seconds for run in runs])
        row(
            name,
            exits(runs),
            spread(run.lap(2) / lap for run, lap in zip(runs, best, strict=True)),
            "{:.1f}, {:.1f}".format(*np.percentile(times, [50, 99])),
            f"{sum(run.agent.failures for run in runs) / len(times):.1%}",
        )
