"""What the runs of each agent come to: its curve, and its cost of reaching the target return."""

import math
from dataclasses import dataclass
from typing import Any

from srfgp.baselines.comparison.folder import REFERENCE, Run
from srfgp.baselines.comparison.statistics import Estimate, estimate
from srfgp.baselines.registry import AGENTS

SHORTFALL = 0.1  # of the oracle's return, which still counts as doing well
CLOCKS = {"wall": "", "cpu": "cpu_"}  # the prefix of each clock's columns

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Target:
    value: float | None  # None if nothing says what doing well is
    origin: str  # in words
    oracle: float | None = None  # the oracle's return, if it is known


@dataclass(frozen=True)
class Standing:
    """One agent over its seeds. A cost to the target is infinite where the target was not reached."""

    agent: str
    seeds: int
    curve: dict[str, list[Estimate]]  # by column, at each checkpoint
    reached: int  # seeds that reached the target, if there is one
    to_target: dict[str, Estimate]  # steps, seconds and crashes
    at_least: dict[str, float]  # those, if each seed that missed had got there just past its budget
    given: str

    def final(self, column: str) -> Estimate:
        return self.curve[column][-1]

    @property
    def missed_by_most(self) -> bool:
        """Whether so many seeds missed the target that the whole budget is a lower bound on its cost."""
        return self.at_least["steps"] >= self.final("steps").value and 2 * self.reached < self.seeds

    @property
    def learns(self) -> bool:
        return self.final("steps").value > 0


def by_agent(runs: list[Run]) -> dict[str, list[Run]]:
    """Built-in agents in their usual order, then users' own by name."""
    names = {run["agent"] for run in runs} - {REFERENCE}
    order = [*(name for name in AGENTS if name in names), *sorted(names - set(AGENTS))]
    return {name: [run for run in runs if run["agent"] == name] for name in order}


def find_target(runs: list[Run], given: float | None, threshold: float | None) -> Target:
    """Never from the agents' own returns: the best of them would reach that however badly it did."""
    oracle = next((run["rows"][0]["return"] for run in runs if run["agent"] == REFERENCE), None)
    if given is not None:
        return Target(given, "as given", oracle)
    if oracle is not None:
        return Target(oracle - SHORTFALL * abs(oracle), "90% of the oracle's return", oracle)
    if threshold is not None:
        return Target(threshold, "the env's registered reward_threshold")
    return Target(None, "since no oracle or threshold gives one. Set `target`, and these runs are reused")


def standings(runs: list[Run], target: float | None, clock: str) -> list[Standing]:
    return [_standing(name, own, target, CLOCKS[clock]) for name, own in by_agent(runs).items()]


def _standing(agent: str, runs: list[Run], target: float | None, prefix: str) -> Standing:
    columns = {name: name for name in ("steps", "return", "crashes", "evaluation_crashes")}
    columns |= {name: prefix + name for name in ("seconds", "action_ms", "action_p99_ms")}
    seeds: list[Rows] = [run["rows"] for run in runs]
    # A user's agent may stop early on some seeds; those then stay at their last checkpoint.
    points = [[rows[min(k, len(rows) - 1)] for rows in seeds] for k in range(max(map(len, seeds)))]
    curve = {
        name: [estimate([row[column] for row in point]) for point in points]
        for name, column in columns.items()
    }
    enough = math.inf if target is None else target
    firsts = [next((row for row in rows if row["return"] >= enough), None) for rows in seeds]
    to_target = {
        name: estimate([row[columns[name]] if row else math.inf for row in firsts])
        for name in ("steps", "seconds", "crashes")
    }
    ends = [first or rows[-1] for first, rows in zip(firsts, seeds, strict=True)]
    at_least = {name: estimate([row[columns[name]] for row in ends]).value for name in to_target}
    reached = sum(row is not None for row in firsts)
    return Standing(agent, len(seeds), curve, reached, to_target, at_least, runs[0]["settings"]["given"])
