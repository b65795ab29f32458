"""The main job: 3,000 steps from no data on unseen tracks, against the oracle and the minimum-time lap."""

from functools import partial

from benchmarks.common import arguments, exits, heading, race, row, spread
from benchmarks.tune_racing import agent_run
from srfgp.agents import SRFGPAgent
from srfgp.agents.risk import Mean
from srfgp.agents.tasks import RacingTask
from srfgp.baselines import OracleAgent, optimal_lap

OPTIMAL_TRACKS = 20


def unlimited(env, seed):
    return SRFGPAgent(env, seed=seed, risk=Mean(), task=RacingTask(env, speed_limits=False))


def laps(seeds):
    agents = {
        "`OracleAgent`": OracleAgent,
        "`SRFGPAgent`": SRFGPAgent,
        "with `Mean()`": partial(SRFGPAgent, risk=Mean()),
        "with `Mean()`, no speed limits": unlimited,
    }
    runs = {name: [race(make, seed, steps=3000) for seed in seeds] for name, make in agents.items()}
    best = [min(run.laps, default=float("nan")) for run in runs["`OracleAgent`"]]
    limits = [optimal_lap(run.env.unwrapped.track).time for run in runs["`OracleAgent`"][:OPTIMAL_TRACKS]]
    heading(
        "Agent", "Left the track", "Lap 1 / oracle's best", "Lap 2 / oracle's best", "Lap 3 / `optimal_lap`"
    )
    for name, own in runs.items():
        pairs = (1, best), (2, best), (3, limits)
        row(
            name,
            exits(own),
            *(spread(run.lap(n) / x for run, x in zip(own, xs, strict=False)) for n, xs in pairs),
        )


def episodes(seeds):
    """Twenty times the seeds, for the env's own 75 s."""
    many = range(seeds[0], seeds[0] + 20 * len(seeds))
    failed = [seed for seed in many if agent_run(seed, {}, None, 1500)[1]]
    print(f"\nLeft the track in its first episode: {len(failed)} of {len(many):,}", *failed)


if __name__ == "__main__":
    chosen = arguments(__doc__, 50, parts=("laps", "episodes"))
    for part in chosen.only:
        globals()[part](chosen.seeds)
