"""Each planner, model and risk measure on RandomTrack-v0, changed one at a time: two laps from no data."""

from functools import partial

import numpy as np

from benchmarks.common import arguments, heading, race, row, spread
from srfgp.agents import MPCAgent, SRFGPAgent
from srfgp.agents.models import Ensemble, ExactGP
from srfgp.agents.planners import CEM, LBFGS, MPPI, Collocation
from srfgp.agents.risk import ChanceConstraint, Mean, MonteCarlo, VariancePenalty
from srfgp.baselines import OracleAgent

AGENTS = {
    "default": ("`SRFGP`, `ILQR`, `VariancePenalty` (the default)", MPCAgent),
    "lbfgs": ("`LBFGS`", partial(MPCAgent, planner=LBFGS())),
    "cem": ("`CEM`", partial(MPCAgent, planner=CEM())),
    "mppi": ("`MPPI`", partial(MPCAgent, planner=MPPI())),
    "collocation": ("`Collocation`", partial(MPCAgent, planner=Collocation())),
    "exact-gp": ("`ExactGP`", partial(MPCAgent, model=ExactGP)),
    "ensemble": ("`Ensemble`", partial(MPCAgent, model=Ensemble)),
    "mean": ("`Mean`", partial(MPCAgent, risk=Mean())),
    "chance": ("`ChanceConstraint`", partial(MPCAgent, risk=ChanceConstraint())),
    "monte-carlo": ("`MonteCarlo`, with `CEM`", partial(MPCAgent, planner=CEM(), risk=MonteCarlo())),
    "reference": ("`reference`, plain", SRFGPAgent.reference),
    "reference-variance": (
        "`reference`, with `VariancePenalty`",
        partial(SRFGPAgent.reference, risk=VariancePenalty()),
    ),
}


if __name__ == "__main__":
    options = arguments(__doc__, 20, parts=tuple(AGENTS))
    best = [race(OracleAgent, seed, 2).lap(2) for seed in options.seeds]
    heading(
        "Parts",
        "Finished two laps",
        "Lap 2 / oracle's: median, worst",
        "Step, ms: median, 99th percentile",
        "Failed solves",
    )
    for name, make in map(AGENTS.get, options.only):
        runs = [race(make, seed, 2, steps=6000) for seed in options.seeds]
        times = 1e3 * np.concatenate([run.seconds[1:] for run in runs])  # the first step compiles
        row(
            name,
            f"{sum(len(run.laps) == 2 for run in runs)} of {len(runs)}",
            spread(run.lap(2) / lap for run, lap in zip(runs, best, strict=True)),
            "{:.1f}, {:.1f}".format(*np.percentile(times, [50, 99])),
            f"{sum(run.agent.failures for run in runs) / len(times):.1%}",
        )
