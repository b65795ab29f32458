"""A callback that records how well the model predicts and what each plan pays for, and plots it."""

from array import array
from collections import defaultdict

import numpy as np

from srfgp.agents.callbacks import Step
from srfgp.support.files import PathLike, save_figure

MAX_POINTS = 2000  # drawn per curve; longer runs are averaged down to it
TERM_EVERY = 5  # steps between splitting a plan's cost, which takes a rollout


class Diagnostics:
    """`agent.learn(3000, Diagnostics())`. `series` holds an array for each name, with NaN where unknown."""

    def __init__(self) -> None:
        self.steps: int = 0
        self._columns: dict[str, array[float]] = defaultdict(lambda: array("f", [np.nan] * self.steps))

    def __call__(self, step: Step) -> None:
        row = {
            "reward": step.reward,
            "plan ms": 1e3 * step.plan_seconds,
            "learn ms": 1e3 * step.learn_seconds,
        }
        if step.surprise is not None:
            scale = step.agent.model.output_scale
            row["error"] = np.sqrt(np.mean((step.surprise.error / scale) ** 2))
            row["deviation"] = np.sqrt(np.mean((step.surprise.deviation / scale) ** 2))
            row["changed"] = step.surprise.changed
        if self.steps % TERM_EVERY == 0:
            row |= {f"cost: {name}": value for name, value in step.cost_terms().items()}
        for name in row.keys() | self._columns.keys():
            self._columns[name].append(row.get(name, np.nan))
        self.steps += 1

    @property
    def series(self) -> dict[str, np.ndarray]:
        """Error and deviation are root mean squares over the outputs, as shares of the prior's deviation."""
        return {name: np.array(values) for name, values in sorted(self._columns.items())}

    def plot(self, path: PathLike) -> None:
        from matplotlib.figure import Figure

        series, figure = self.series, Figure((10, 9), layout="constrained")
        groups = {
            "Reward per step": ["reward"],
            "Prediction error,\nas a share of the prior": ["error", "deviation"],
            "Terms of the plan's cost": [name for name in series if name.startswith("cost: ")],
            "Time, ms": ["plan ms", "learn ms"],
        }
        panels = figure.subplots(len(groups), sharex=True)
        for panel, (label, names) in zip(panels, groups.items(), strict=True):
            for name in filter(series.__contains__, names):
                panel.plot(*_thinned(series[name]), lw=1, label=name.removeprefix("cost: "))
            panel.set_ylabel(label)
            panel.grid(alpha=0.25)
        if len(changes := np.flatnonzero(series.get("changed", np.empty(0)) == 1)):
            along = panels[1].get_xaxis_transform()
            panels[1].vlines(changes, 0, 1, "red", ":", transform=along, label="change detected")
        panels[2].set_yscale("symlog", linthresh=1)
        for panel in panels[1:]:
            if panel.lines:
                panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
                if panel is not panels[2]:
                    panel.set_yscale("log")
        panels[-1].set_xlabel("Step")
        save_figure(figure, path, dpi=100)


def _thinned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = np.flatnonzero(np.isfinite(values))
    size = -(-len(steps) // MAX_POINTS) or 1
    groups = steps[: len(steps) // size * size].reshape(-1, size)
    return groups.mean(axis=1), values[groups].mean(axis=1)
