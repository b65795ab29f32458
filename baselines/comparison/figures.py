"""The report's figures. Each panel is drawn alone, and the main three also side by side."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, NullFormatter

from srfgp.baselines.comparison.folder import Folder
from srfgp.baselines.comparison.summary import Standing, Target
from srfgp.baselines.comparison.tables import lower_bound, number
from srfgp.baselines.registry import AGENTS

# Okabe and Ito's colours, which colour-blind readers can tell apart, in the registry's order.
COLOURS = ("#D55E00", "#E69F00", "#CC79A7", "#000000", "#777777", "#0072B2", "#009E73", "#56B4E9")
MORE_COLOURS = ("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#661100")  # users' agents
MARKERS = "osD^vP"
PANEL = (5.6, 3.9)  # inches
STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a $ in an agent's name is text
}
_STEPS = EngFormatter(sep="")
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.0f}" if value >= 1 else f"{value:g}")


@dataclass(frozen=True)
class Panels:
    standings: list[Standing]
    target: Target
    clock: str  # "wall" or "CPU"
    crash: str  # what the env's terminations are called

    def write(self, folder: Folder) -> list[Path]:
        """Write every figure as PNG and PDF, and return the single panels' PNG files."""
        to_target = [] if self.target.value is None else [self.steps_to_target]
        singles = [self.return_by_steps, self.return_by_time, self.crashes, *to_target, self.latency]
        folder.discard("figures/steps_to_target.p??")  # an earlier report may have had a target
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            self._save(folder, "overview", singles[:3])
            return [self._save(folder, panel.__name__, [panel]) for panel in singles]

    def return_by_steps(self, axes: Axes) -> None:
        self._returns(axes, "steps")
        axes.set(title="Return against experience", xlabel="Training steps")
        axes.xaxis.set_major_formatter(_STEPS)

    def return_by_time(self, axes: Axes) -> None:
        self._returns(axes, "seconds")
        axes.set(title="Return against time", xlabel=f"Training time, {self.clock} seconds")
        axes.xaxis.set_major_formatter(_PLAIN)

    def crashes(self, axes: Axes) -> None:
        self._curves(axes, "steps", "crashes")
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.set(title=f"{self.crash} during training", xlabel="Training steps", ylabel="So far")
        axes.set_ylim(-0.2, max(axes.get_ylim()[1], 10))
        axes.xaxis.set_major_formatter(_STEPS)
        axes.yaxis.set_major_formatter(_PLAIN)

    def steps_to_target(self, axes: Axes) -> None:
        assert self.target.value is not None
        learners = [standing for standing in self.standings if standing.learns]
        for row, standing in enumerate(learners):
            steps, budget = standing.to_target["steps"], standing.final("steps").value
            colour = self._style(standing)["color"]
            if math.isfinite(steps.value):
                axes.plot([steps.low, min(steps.high, budget)], [row, row], color=colour)
                at, marker, label = steps.value, "o", number(steps.value)
            else:
                at, marker, label = standing.at_least["steps"], ">", lower_bound(standing, "steps")
            axes.plot(at, row, marker, color=colour, fillstyle="full" if marker == "o" else "none")
            _label(axes, f"{label}\n{standing.reached} of {standing.seeds} seeds", at, row)
        _rows(axes, learners)
        axes.set(title=f"Steps to a return of {number(self.target.value)}", xlabel="Training steps")
        axes.xaxis.set_major_formatter(_STEPS)

    def latency(self, axes: Axes) -> None:
        for row, standing in enumerate(self.standings):
            median, worst = standing.final("action_ms").value, standing.final("action_p99_ms").value
            colour = self._style(standing)["color"]
            axes.plot([median, worst], [row, row], "-|", color=colour, markevery=[1])
            axes.plot(median, row, "o", color=colour)
            _label(axes, f"{number(median)} to {number(worst)}", median, row)
        _rows(axes, self.standings)
        axes.set(title="Step latency, median to 99th percentile", xlabel=f"One action, {self.clock} ms")
        axes.xaxis.set_major_formatter(_PLAIN)

    def _returns(self, axes: Axes, across: str) -> None:
        self._curves(axes, across, "return")
        if (target := self.target.value) is not None:
            axes.axhline(target, color="black", ls=":", lw=1, label=f"target, {number(target)}")
        fixed = [standing for standing in self.standings if not standing.learns]
        for standing in fixed:
            style: dict = self._style(standing) | {"marker": ""}
            axes.axhline(standing.final("return").value, ls="--", lw=1, label=standing.agent, **style)
        if self.target.oracle is not None and "oracle" not in [standing.agent for standing in fixed]:
            axes.axhline(self.target.oracle, color="black", ls="--", lw=1, label="oracle")
        axes.set_ylabel("Return on unseen starts")

    def _curves(self, axes: Axes, across: str, up: str) -> None:
        for standing in self.standings:
            if standing.learns:
                x, style = [point.value for point in standing.curve[across]], self._style(standing)
                y, low, high = np.transpose(standing.curve[up])
                axes.plot(x, y, ms=3.5, label=standing.agent, **style)
                axes.fill_between(x, low, high, color=style["color"], alpha=0.18, lw=0)
        _log_axis(axes)
        axes.grid()

    def _style(self, standing: Standing) -> dict:
        if standing.agent in AGENTS:
            index = list(AGENTS).index(standing.agent)
            return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
        index = [other.agent for other in self.standings if other.agent not in AGENTS].index(standing.agent)
        return {
            "color": MORE_COLOURS[index % len(MORE_COLOURS)],
            "marker": MARKERS[index // len(MORE_COLOURS) % 6],
        }

    def _save(self, folder: Folder, name: str, panels: Sequence[Callable[[Axes], None]]) -> Path:
        width = PANEL[0] if len(panels) == 1 else 0.75 * PANEL[0] * len(panels)
        figure = Figure((width, max(PANEL[1], 0.5 * len(self.standings))), layout="constrained")
        for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
            panel(axes)
        lines: list[Line2D] = figure.axes[0].get_legend_handles_labels()[0]  # type: ignore[assignment]
        if lines:
            figure.legend(handles=lines, loc="outside lower center", ncols=4 * len(panels))
        for kind in ("pdf", "png"):
            figure.savefig(content := io.BytesIO(), format=kind, dpi=150)
            figure.set_layout_engine("none")  # laid out once
            path = folder.write(f"figures/{name}.{kind}", content.getvalue())
        return path


def _log_axis(axes: Axes) -> None:
    if not axes.dataLim.x1 > 0:
        axes.set_xlim(1, 10)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 30 * low:  # room for two labelled ticks
        axes.set_xlim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _rows(axes: Axes, standings: list[Standing]) -> None:
    axes.set_yticks(range(len(standings)), [standing.agent for standing in standings])
    axes.set_ylim(len(standings) - 0.6, -0.8)
    axes.margins(x=0.2)
    _log_axis(axes)
    axes.grid(axis="x")


def _label(axes: Axes, text: str, x: float, row: int) -> None:
    axes.annotate(text, (x, row), (0, 6), textcoords="offset points", ha="center", fontsize=8)
