"""The generic agent, with its defaults, on unmodified envs: trained, and then scored frozen on new starts.

Each run adds its rows to --results, and runs that are already there are kept. The tables are of all its rows.
"""

import argparse
import csv
import os
import resource
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.common import FIRST_SEED, heading, row
from srfgp.agents import PETSAgent, SRFGPAgent
from srfgp.agents.planners import CEM
from srfgp.baselines.comparison.scoring import score_in_turn
from srfgp.baselines.registry import make_agent

os.environ.setdefault("MUJOCO_GL", "disable")
RESULTS = Path(__file__).parent / "results" / "any_env.csv"
COLUMNS = "name", "seed", "steps", "return", "policy", "seconds", "p99_ms", "hold", "megabytes"
LONG = 5_000, 10_000, 25_000


class Trial(NamedTuple):
    env: str
    checkpoints: tuple[int, ...]
    episodes: int = 10  # in the last score; earlier ones have a third as many
    make: object = SRFGPAgent


def pendulum_reward(obs, action, next_obs):
    return -(np.arctan2(obs[:, 1], obs[:, 0]) ** 2 + 0.1 * obs[:, 2] ** 2 + 0.001 * action[:, 0] ** 2)


def told(env, seed):
    return SRFGPAgent(env, seed=seed, reward=pendulum_reward)


def told_with_cem(env, seed):
    return SRFGPAgent(env, seed=seed, reward=pendulum_reward, planner=CEM())


def viewing(env, seed):
    return make_agent("srfgp-generic", env, seed)


def suite(*names):
    return {name: Trial(f"shimmy:dm_control/{name.replace('cup', 'ball_in_cup')}-v0", LONG) for name in names}


NINE = suite(
    *("acrobot-swingup", "cartpole-swingup", "cheetah-run", "cup-catch", "finger-spin"),
    *("pendulum-swingup", "reacher-easy", "reacher-hard", "walker-walk"),
)
GROUPS = {
    "nine": NINE,
    "three": suite("finger-turn_hard", "fish-swim", "hopper-stand"),
    "large": {
        "HalfCheetah-v5": Trial("HalfCheetah-v5", LONG, 6),
        "Hopper-v5": Trial("Hopper-v5", LONG, 6),
        "LunarLanderContinuous-v3": Trial("LunarLanderContinuous-v3", LONG),
        "RandomTrack-v0": Trial("RandomTrack-v0", (5_000, 10_000, 20_000), make=viewing),
        "InvertedDoublePendulum-v5": Trial("InvertedDoublePendulum-v5", (5_000,), 6),
        "Acrobot-v1": Trial("Acrobot-v1", (5_000,), 20),
    },
    "small": {
        "Pendulum-v1 early": Trial("Pendulum-v1", (200,), 20),
        "Pendulum-v1": Trial("Pendulum-v1", (400,), 20),
        "Pendulum-v1, reward given": Trial("Pendulum-v1", (100,), 20, told),
        "Pendulum-v1, reward given, CEM": Trial("Pendulum-v1", (100,), 20, told_with_cem),
        "CartPole-v1": Trial("CartPole-v1", (1_000,), 2),
        "InvertedPendulum-v5": Trial("InvertedPendulum-v5", (1_000,), 1),
        "Reacher-v5": Trial("Reacher-v5", (2_000,), 20),
    },
    "pets": {"Pendulum-v1, PETS": Trial("Pendulum-v1", (1_000,), 20, PETSAgent)},
}
TRIALS = {name: trial for group in GROUPS.values() for name, trial in group.items()}


class Policy(NamedTuple):
    agent: SRFGPAgent

    def predict(self, observation, deterministic):
        return self.agent.policy(observation), None


def score(agent, env, episodes):
    """On reset seeds from 1000, which no agent trains on."""
    return score_in_turn(agent, env, range(1000, 1000 + episodes))["return"]


def run(name, seed, checkpoints):
    """A row for each checkpoint. Times are CPU times, the env's included."""
    trial, times = TRIALS[name], []
    agent, unseen = trial.make(gym.make(trial.env), seed=seed), gym.make(trial.env)
    agent.learn(0).predict(unseen.reset(seed=0)[0])  # the first call loads compiled code
    agent.reset()
    for steps in checkpoints:
        clock, last = [time.process_time()], steps == checkpoints[-1]
        tick = lambda _, clock=clock: clock.append(time.process_time())  # noqa: E731
        agent.learn(steps - agent.num_timesteps, tick, reset_num_timesteps=False)
        times += np.diff(clock).tolist()
        planned = score(agent, unseen, trial.episodes if last else trial.episodes // 3)
        alone = score(Policy(agent), unseen, trial.episodes) if last else np.nan
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # the process's peak so far
        costs = sum(times), 1e3 * np.percentile(times, 99), agent.task.imagination.hold, megabytes
        yield name, seed, steps, *np.round([planned, alone, *costs], 2)


def mountain_car(seeds):
    agents = (SRFGPAgent(gym.make("MountainCarContinuous-v0"), seed=seed) for seed in seeds)
    steps = [agent.learn(2000, lambda step: not step.terminated).num_timesteps for agent in agents]
    print(f"\nSteps to MountainCarContinuous-v0's flag: {np.median(steps):.0f}, at worst {max(steps)}")


def heavier_pendulum(seeds):
    """400 steps, then 200 at one and a half times the mass, against 600 at that mass."""
    ratios, unseen = [], gym.make("Pendulum-v1")
    unseen.unwrapped.m = 1.5
    for seed in seeds:
        returns = []
        for light_steps in (400, 0):
            agent = SRFGPAgent(gym.make("Pendulum-v1"), seed=seed).learn(light_steps)
            agent.env.unwrapped.m = 1.5
            returns.append(score(agent.learn(600 - light_steps), unseen, 5))
        ratios.append(returns[0] / returns[1])
    print(f"\nCost against one trained on the new mass: {np.median(ratios):.2f}, {max(ratios):.2f}")


def read(path):
    """Each column's values over the seeds, by name and then by steps."""
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with path.open(newline="") as file:
        latest = {tuple(line[key] for key in COLUMNS[:3]): line for line in csv.DictReader(file)}
        for line in latest.values():
            for column in COLUMNS[1:]:
                found[line["name"]][int(line["steps"])][column].append(float(line[column]))
    return found


def report(found):
    heading(
        "Env", "Seeds", "Steps", "Mean return", "Worst seed", "Policy alone", "Hold", "Seconds", "p99, ms"
    )
    for name in filter(found.__contains__, TRIALS):
        last = found[name][max(found[name])]
        returns = " / ".join(f"{np.mean(at['return']):,.1f}" for at in found[name].values())
        others = (f"{np.mean(last[column]):,.1f}" for column in ("policy", "hold", "seconds", "p99_ms"))
        steps = " / ".join(f"{steps:,}" for steps in found[name])
        row(name, len(last["seed"]), steps, returns, f"{min(last['return']):,.1f}", *others)
    for steps in LONG:
        if all(steps in found[name] for name in NINE):
            mean, seconds = (
                np.mean([np.mean(found[name][steps][key]) for name in NINE]) for key in ("return", "seconds")
            )
            print(f"The nine's mean after {steps:,} steps: {mean:.0f}, in {seconds:.0f} s")


def plot(found, published, path):
    """`published` has the columns task, method and seeds, and then one for each number of steps."""
    from matplotlib.figure import Figure

    curves = defaultdict(dict)
    with published.open(newline="") as file:
        for line in csv.DictReader(file):
            points = {int(key): float(value) for key, value in line.items() if key.isdigit() and value}
            curves[line["method"]][line["task"]] = points
    ours = {name: {steps: np.mean(at["return"]) for steps, at in found[name].items()} for name in NINE}
    figure = Figure((13, 5.2), layout="constrained")
    for name, panel in zip([*NINE, None], figure.subplots(2, 5, sharex=True, sharey=True).flat, strict=True):
        for method, tasks in {"srfgp": ours, **curves}.items():
            chosen = [tasks[name]] if name else list(tasks.values())
            shared = sorted(set.intersection(*map(set, chosen)))
            means = [np.mean([points[steps] for points in chosen]) for steps in shared]
            style = {"color": "black", "lw": 2} if method == "srfgp" else {"lw": 1, "alpha": 0.8}
            panel.plot(shared, means, "o-", ms=4, label=method, **style)
        for steps, at in found[name].items():
            panel.plot([steps] * len(at["return"]), at["return"], "k_", alpha=0.5)
        panel.set(title=name or "Mean of the nine", xscale="log", ylim=(-20, 1020))
        panel.set_xticks([*LONG, 50_000, 100_000], ["5", "10", "25", "50", "100"])
        panel.minorticks_off()
        panel.grid(alpha=0.25)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.supxlabel("Thousands of env steps")
    figure.supylabel("Return")
    figure.savefig(path, dpi=80)


def main():
    extras = {"mountain_car": mountain_car, "heavier_pendulum": heavier_pendulum}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=[*GROUPS, *TRIALS, *extras], default=[*GROUPS, *extras])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--most-steps", type=int, default=LONG[-1], help="leave out later checkpoints")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--plot", nargs=2, type=Path, metavar=("PUBLISHED_CSV", "PICTURE"))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if not options.results.exists():
        options.results.write_text(",".join(COLUMNS) + "\n")
    for seed in seeds:
        for name in (
            name for part in options.only if part not in extras for name in GROUPS.get(part, [part])
        ):
            checkpoints = [steps for steps in TRIALS[name].checkpoints if steps <= options.most_steps]
            if checkpoints and seed not in read(options.results)[name][checkpoints[-1]]["seed"]:
                rows = list(run(name, seed, checkpoints))
                with options.results.open("a", newline="") as file:
                    csv.writer(file, lineterminator="\n").writerows(rows)
    report(read(options.results))
    if options.plot:
        plot(read(options.results), *options.plot)
    for part in filter(extras.__contains__, options.only):
        extras[part](seeds)


if __name__ == "__main__":
    main()
