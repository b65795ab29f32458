"""A picture of what a model has learned: slices of its function, with their band and the data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from srfgp.agents.models.base import Model
from srfgp.support.checks import whole_number
from srfgp.support.files import PathLike, atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_INPUTS, MOST_OUTPUTS = 6, 6  # that are drawn unless others are chosen
POINTS = 200  # along a slice
BINS, SHOWN = 25, 16  # along a slice, and the most samples drawn in each
MARGIN = 0.3  # of the data's range, drawn beyond it on each side
COLOUR = "#D55E00"


def draw_slices(
    model: Model,
    X: np.ndarray,
    Y: np.ndarray,
    path: PathLike | None,
    inputs: Sequence[int] | None,
    outputs: Sequence[int] | None,
    at: np.ndarray | None,
) -> "Figure":
    import matplotlib
    from matplotlib.figure import Figure

    if not len(X):
        raise ValueError("there are no samples to draw: pass X and Y, or let the model learn some")
    inputs = _chosen("inputs", inputs, model.input_dim, MOST_INPUTS)
    outputs = _chosen("outputs", outputs, model.output_dim, MOST_OUTPUTS)
    spread = np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    if at is None:  # a real sample, since the columns' medians may never occur together
        at = X[np.argmin(np.sum(((X - np.median(X, axis=0)) / spread) ** 2, axis=1))]
    names = model.columns or [
        [f"{kind} {i}" for i in range(A.shape[1])] for kind, A in (("Input", X), ("Output", Y))
    ]
    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style):
        figure = Figure((max(3.2 * len(inputs), 7), 2.5 * len(outputs) + 0.8), layout="constrained")
        panels = figure.subplots(len(outputs), len(inputs), squeeze=False, sharex="col")
        for column, i in zip(panels.T, inputs, strict=True):
            line, reach = np.tile(at, (POINTS, 1)), MARGIN * (np.ptp(X[:, i]) or 1.0)
            line[:, i] = np.linspace(X[:, i].min() - reach, X[:, i].max() + reach, POINTS)
            mean, variance = model.predict(line)
            band = 1.96 * np.sqrt(variance + model.aleatoric(line))
            # The samples nearest the slice, moved onto it by what the model says the other inputs do.
            apart = np.sum(np.delete((X - at) / spread, i, axis=1) ** 2, axis=1)
            order, bins = np.argsort(apart), np.digitize(X[:, i], np.histogram_bin_edges(X[:, i], BINS)[1:-1])
            near = np.concatenate([order[bins[order] == each][:SHOWN] for each in range(BINS)])
            moved = np.where(np.arange(len(at)) == i, X[near], at)
            dots = Y[near] - model.mean(X[near]) + model.mean(moved)
            for panel, o in zip(column, outputs, strict=True):
                panel.plot(
                    X[near, i], dots[:, o], ".", color="#333333", ms=2.5, alpha=0.5, label="Nearest samples"
                )
                panel.plot(line[:, i], mean[:, o], color=COLOUR, label="Mean")
                low, high = panel.get_ylim()
                edges = mean[:, o] - band[:, o], mean[:, o] + band[:, o]
                panel.fill_between(line[:, i], *edges, color=COLOUR, alpha=0.2, lw=0, label="95% interval")
                room = max(0.3 * (high - low), 1.5 * band[:, o].min())
                panel.set_ylim(low - room, high + room)
            column[-1].set_xlabel(names[0][i])
        for panel, o in zip(panels[:, 0], outputs, strict=True):
            panel.set_ylabel(("Change of " if model.columns else "") + names[1][o])
        figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        if path is not None:
            with atomic_path(path) as scratch:
                figure.savefig(scratch, dpi=100)
    return figure


def _chosen(name: str, indices: Sequence[int] | None, count: int, most: int) -> list[int]:
    if indices is None:
        return list(range(min(count, most)))
    if np.ndim(indices) != 1 or not len(indices):
        raise ValueError(f"{name} must list one or more indices, not {indices!r}")
    return [whole_number(f"an index in {name}", index, 0, count - 1) for index in indices]
