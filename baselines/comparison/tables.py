"""A comparison's tables: CSV for programs, and the summary in words for people."""

import csv
import io
import math
from typing import Any

from srfgp.baselines.comparison.folder import Run
from srfgp.baselines.comparison.statistics import Estimate
from srfgp.baselines.comparison.summary import Rows, Standing, Target, by_agent

NOT_REACHED = "not reached"
RESULT_COLUMNS = ("agent", "seed", "steps", "return")


def result_rows(runs: list[Run]) -> Rows:
    ordered = [run for own in by_agent(runs).values() for run in own]
    return [{"agent": run["agent"], "seed": run["seed"], **row} for run in ordered for row in run["rows"]]


def summary_rows(standings: list[Standing], target: float | None, clock: str) -> Rows:
    rows = []
    for standing in standings:
        row: dict[str, Any] = {"agent": standing.agent, "seeds": standing.seeds, "clock": clock}
        row |= {"target": target, "seeds_reached": standing.reached}
        row |= {f"{name}_to_target_at_least": value for name, value in standing.at_least.items()}
        estimates = {f"{name}_to_target": value for name, value in standing.to_target.items()}
        estimates |= {f"final_{name}": standing.final(name) for name in standing.curve}
        for name, values in estimates.items():
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
        rows.append(row if target is not None else row | dict.fromkeys(filter(_needs_target, row), ""))
    return rows


def _needs_target(column: str) -> bool:
    return "target" in column or "reached" in column.lower()


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0] if rows else RESULT_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return f"{value:.8g}" if math.isfinite(value) else NOT_REACHED


def in_words(standings: list[Standing], intervals: bool, has_target: bool = True) -> list[list[str]]:
    """A heading row, then a row for each agent."""

    def show(estimate: Estimate) -> str:
        value, low, high = map(number, estimate)
        return f"{value} [{low}, {high}]" if intervals and low != high else value

    def cost(standing: Standing, name: str) -> str:
        if not standing.learns:
            return "–"
        if math.isfinite(standing.to_target[name].value):
            return show(standing.to_target[name])
        return lower_bound(standing, name)

    columns = {
        "Agent": lambda s: s.agent,
        "Budget": lambda s: number(s.final("steps").value),
        "Final return": lambda s: show(s.final("return")),
        "Reached": lambda s: f"{s.reached} of {s.seeds}",
        "Steps to target": lambda s: cost(s, "steps"),
        "Seconds to target": lambda s: cost(s, "seconds"),
        "Training crashes": lambda s: show(s.final("crashes")) if s.learns else "–",
        "ms an action": lambda s: number(s.final("action_ms").value),
    }
    columns = {name: cell for name, cell in columns.items() if has_target or not _needs_target(name)}
    return [list(columns), *([cell(standing) for cell in columns.values()] for standing in standings)]


def target_in_words(target: Target) -> str:
    return f"{'not set' if target.value is None else number(target.value)}, {target.origin}"


def lower_bound(standing: Standing, name: str) -> str:
    return f"{f'{NOT_REACHED} in' if standing.missed_by_most else 'over'} {number(standing.at_least[name])}"


def number(value: float) -> str:
    if not math.isfinite(value):
        return NOT_REACHED
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
