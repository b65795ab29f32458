"""`compare`: plan the runs, make those that the folder lacks, and report on all that it holds."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
from tqdm import tqdm

from srfgp.baselines import sb3_settings
from srfgp.baselines.comparison import executors, plan, summary, tables
from srfgp.baselines.comparison.folder import REFERENCE, Folder
from srfgp.baselines.comparison.identity import describe
from srfgp.baselines.comparison.job import Arena, Contender, Job
from srfgp.baselines.registry import find_agent
from srfgp.envs.datasheet import is_racing
from srfgp.support.files import PathLike

FIRST_EVALUATION_SEED = 1_000  # the agents' settings were tuned on lower ones

_GENERIC = "Observations and rewards alone. It learns dynamics, reward and termination."
_VIEW = (
    "Observations and rewards, with the baselines' thinned preview and steering. "
    "It learns dynamics, reward and termination."
)
_RACING = (
    "Observations and the datasheet, with known kinematics and a shaped racing cost. It learns the forces."
)
_TRUE_CAR = "The true car, so it needs no training."


@dataclass(frozen=True)
class Comparison:
    """Prints as the summary table. `rows` are those of results.csv."""

    rows: summary.Rows = field(repr=False)
    standings: list[summary.Standing] = field(repr=False)
    target: summary.Target | None  # None, like `report`, if every run failed
    failures: list[str]
    report: Path | None

    def __str__(self) -> str:
        lines = [f"Failed: {failure}" for failure in self.failures]
        if self.target is not None:
            table = tables.in_words(self.standings, intervals=False, has_target=self.target.value is not None)
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
            lines.append(f"Target return: {tables.target_in_words(self.target)}")
            lines.append(f"Report: {self.report}")
        return "\n".join(lines)


def compare(
    env: str | Callable[..., gym.Env] = "RandomTrack-v0",
    agents: plan.Agents | None = None,
    seeds: int | Iterable[int] = 3,
    steps: plan.PerAgent = None,
    out: PathLike = "runs/compare",
    *,
    env_options: Mapping[str, Any] | None = None,
    safety_filter: bool = False,
    episodes: int = 10,
    checkpoints: plan.PerAgent = None,
    target: float | None = None,
    clock: Literal["wall", "cpu"] = "wall",
    jobs: int = 1,
    scheduler: str | None = None,
    progress_bar: bool = True,
) -> Comparison:
    """Train each agent from each seed, and write the tables, figures and report to `out`.

    env: an id, or a function that returns a new env. Either gets `env_options`.
    agents: built-in names, or a mapping from names to those or to functions `(env, seed) -> agent`.
    seeds: how many, or which.
    steps, checkpoints: the budget and how often to score within it; one number, or a mapping by agent.
    episodes: how many unseen episodes make a score.
    target: the return that counts as doing well. By default 90% of the oracle's, or else the env's
        registered `reward_threshold`. With neither, no cost of reaching it is reported.
    clock: whether the report shows "wall" or "cpu" time. Both are recorded.
    jobs, scheduler: how many local processes to use, or the address of a Dask scheduler.

    Runs that `out` already holds are kept. A failed run is listed in `.failures`, and tried again next time.
    """
    if clock not in summary.CLOCKS:
        raise ValueError(f"clock must be 'wall' or 'cpu', not {clock!r}")
    if target is not None and not math.isfinite(target):
        raise ValueError(f"target must be a finite return, not {target}")
    seeds, jobs, episodes = plan.seed_list(seeds), plan.count("jobs", jobs), plan.count("episodes", episodes)
    env_options = dict(env_options or {})
    unseen = range(FIRST_EVALUATION_SEED, FIRST_EVALUATION_SEED + episodes)
    arena = Arena(plan.env_maker(env, env_options), safety_filter, unseen)
    with arena.make_env() as example:
        racing = is_racing(example)
        has_oracle = racing and getattr(example.unwrapped, "plant", None) is None
        if agents is None:
            agents = ["srfgp", *["srfgp-generic"] * racing, "ppo", "sac", "trpo"]
        contenders = plan.contenders(agents, example, steps, checkpoints)
        settings = {contender.name: _settings(contender, example) for contender in contenders}
        spec = None if callable(env) else example.unwrapped.spec
    name = spec.id if spec else describe(env)
    threshold = spec.reward_threshold if spec and not env_options else None  # it is for the env as registered

    wanted = [Job(arena, contender, seed) for seed in seeds for contender in contenders]
    if has_oracle and target is None:
        wanted.insert(0, Job(replace(arena, safety_filter=False), Contender(REFERENCE, "oracle", (), {}), 0))
    shared = {"env": name, "env_options": describe(env_options), "safety_filter": safety_filter}
    folder = Folder(out, shared | {"episodes": episodes}, settings | {REFERENCE: {}})
    missing = [job for job in wanted if folder.lacks(job.contender.name, job.seed)]
    failures = _run(missing, folder, jobs, scheduler, progress_bar) if missing else []

    from srfgp.baselines.comparison.report import write_report  # loads matplotlib

    runs = folder.runs()
    index, rows = folder.write_index(runs), tables.result_rows(runs)
    folder.write("results.csv", tables.as_csv(rows))
    if not rows:
        return Comparison([], [], None, failures, None)
    goal = summary.find_target(runs, target, threshold)
    standings = summary.standings(runs, goal.value, clock)
    folder.write("summary.csv", tables.as_csv(tables.summary_rows(standings, goal.value, clock)))
    report = write_report(folder, index, standings, goal, failures, clock, racing)
    return Comparison(rows, standings, goal, failures, report)


def _settings(contender: Contender, env: gym.Env) -> dict[str, Any]:
    if contender.learns == "online":
        on_track = _VIEW if find_agent(str(contender.agent)).view_task else _RACING
        given = on_track if is_racing(env) else _GENERIC
    elif contender.learns == "model-free":
        given = f"Observations and rewards, with {sb3_settings.origin(env)}."
    else:
        given = _TRUE_CAR if contender.learns else "Whatever its factory gives it."
    checkpoints = contender.checkpoints
    own = {
        "agent": describe(contender.agent) if callable(contender.agent) else contender.agent,
        "given": given,
    }
    return own | describe(
        {"budget": max(checkpoints, default=0), "checkpoints": checkpoints, **contender.keywords}
    )


def _run(jobs: list[Job], folder: Folder, processes: int, scheduler: str | None, show: bool) -> list[str]:
    failures, shares, lock = [], [0.0] * len(jobs), threading.Lock()
    layout = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} runs [{elapsed}<{remaining}{postfix}]"
    with tqdm(total=len(jobs), bar_format=layout, disable=not show, smoothing=0) as bar:

        def advance(index: int, share: float) -> None:
            with lock:
                shares[index], bar.n = share, min(bar.n + share - shares[index], len(jobs))
                bar.set_postfix_str(_label(jobs[index]))

        def progress(index: int, steps: int) -> None:
            advance(index, steps / jobs[index].contender.checkpoints[-1])

        if scheduler is not None:
            finished = executors.run_on_dask(jobs, scheduler)
        elif min(processes, len(jobs)) > 1:
            finished = executors.run_in_workers(jobs, progress, processes)
        else:
            finished = executors.run_here(jobs, progress)
        with contextlib.closing(finished):
            for index, outcome in finished:
                folder.add(jobs[index].contender.name, jobs[index].seed, outcome)
                if outcome.error:
                    failures.append(f"{_label(jobs[index])}: {outcome.error.splitlines()[0]}")
                advance(index, 1.0)
    return failures


def _label(job: Job) -> str:
    return "the oracle" if job.contender.name == REFERENCE else f"{job.contender.name}, seed {job.seed}"
