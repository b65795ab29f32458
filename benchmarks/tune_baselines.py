"""Try settings for a model-free baseline on RandomTrack-v0, and add the result to the search's table.

    python -m benchmarks.tune_baselines ppo 1000000 '{"gamma": 0.98}' '{"policy_kwargs.log_std_init": -1}'

Each JSON object is one trial's changes to the shipped settings. Training and scoring use seeds below 1,000,
which no comparison is scored on.
"""

import argparse
import csv
import json
from pathlib import Path

from srfgp.baselines.comparison.job import Arena, Contender, Job, run
from srfgp.baselines.comparison.plan import env_maker
from srfgp.baselines.sb3_settings import default_settings

TABLE = Path(__file__).parent / "results" / "tuning.csv"
EPISODES = 120


def trial(algorithm: str, steps: int, changes: dict, seed: int) -> dict:
    arena = Arena(env_maker("RandomTrack-v0", {}), False, range(EPISODES))
    settings = default_settings(algorithm, arena.make_env())
    for key, value in changes.items():
        *outer, name = key.split(".")
        (settings.setdefault(outer[0], {}) if outer else settings)[name] = value
    contender = Contender(algorithm, algorithm, (steps // 4, steps // 2, steps), {"settings": settings})
    outcome = run(Job(arena, contender, seed))
    if outcome.error:
        raise RuntimeError(outcome.error)
    quarter, half, end = outcome.rows
    return {
        "algorithm": algorithm,
        "steps": steps,
        "seed": seed,
        "return_at_quarter": round(quarter["return"]),
        "return_at_half": round(half["return"]),
        "return": round(end["return"]),
        "episodes": EPISODES,
        "crashes": end["evaluation_crashes"],
        "cpu_seconds": round(end["cpu_seconds"]),
        "settings": json.dumps(settings, sort_keys=True),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("algorithm", choices=["ppo", "sac", "trpo"])
    parser.add_argument("steps", type=int)
    parser.add_argument("changes", nargs="*", type=json.loads, default=[{}])
    parser.add_argument("--seed", type=int, default=0, choices=range(1_000), metavar="0..999")
    parser.add_argument("--table", type=Path, default=TABLE)
    options = parser.parse_args()
    for changes in options.changes:
        row = trial(options.algorithm, options.steps, changes, options.seed)
        print(*list(row.values())[:-1], json.dumps(changes))
        with options.table.open("a", newline="") as file:
            writer = csv.DictWriter(file, row, lineterminator="\n")
            if not file.tell():
                writer.writeheader()
            writer.writerow(row)


if __name__ == "__main__":
    main()
