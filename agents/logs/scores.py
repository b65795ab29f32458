"""Running errors of several predictors, in flat memory, and their plot."""

from collections.abc import Sequence

import numpy as np

from srfgp.support.files import PathLike, save_figure

PREDICTORS = ("srfgp", "linear", "no change", "rollout")  # the last only many rows ahead
COLOURS = ("#D55E00", "#0072B2", "#777777", "#E69F00")
MAX_BINS = 120  # along the log; neighbours merge as it grows
LEVELS = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.99])  # of the intervals whose coverage is counted
WIDTHS = np.array([0.2533, 0.5244, 0.8416, 1.2816, 1.6449, 1.96, 2.5758])  # deviations
PLOTTED = 12  # state columns, at most


class Errors:
    """Squared errors, summed in bins along the log."""

    def __init__(self, outputs: int, predictors: int) -> None:
        self.sums = np.zeros((MAX_BINS, predictors, outputs))
        self.counts, self.width = np.zeros(MAX_BINS), 1  # chunks to a bin

    def add(self, chunk: int, errors: Sequence[np.ndarray]) -> None:
        while chunk // self.width >= MAX_BINS:
            for values in (self.sums, self.counts):
                values[: MAX_BINS // 2], values[MAX_BINS // 2 :] = values[::2] + values[1::2], 0
            self.width *= 2
        self.sums[chunk // self.width] += np.sum(np.square(errors), axis=1)
        self.counts[chunk // self.width] += len(errors[0])

    def rmse(self) -> np.ndarray | None:
        """(predictors, outputs), or None with nothing to average."""
        return np.sqrt(self.sums.sum(axis=0) / self.counts.sum()) if self.counts.any() else None


def plot_scores(
    path: PathLike, names: Sequence[str], errors: dict[str, Errors], coverage: np.ndarray, chunk: int
) -> None:
    """A column for each state: each kind of error along the log, then calibration."""
    import matplotlib
    from matplotlib.figure import Figure

    names = names[:PLOTTED]
    with matplotlib.rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure((max(3.8 * len(names), 5), 8), layout="constrained")
        panels = figure.subplots(len(errors) + 1, len(names), squeeze=False)
        for o, name in enumerate(names):
            for panel, (label, kind) in zip(panels[:, o], errors.items(), strict=False):
                bins = np.flatnonzero(kind.counts)
                curves = np.sqrt(kind.sums[bins, :, o].T / kind.counts[bins])
                for rmse, predictor, colour in zip(curves, PREDICTORS, COLOURS, strict=False):
                    panel.plot((bins + 0.5) * kind.width * chunk, rmse, ".-", c=colour, ms=3, label=predictor)
                panel.set(title=f"{name}: {label}", xlabel="Row", ylabel="RMSE")
                panel.locator_params(axis="x", nbins=5)
                panel.set_ylim(
                    0, min(panel.get_ylim()[1], 3 * curves[2].max(initial=0)) or None
                )  # rollouts may diverge
            panels[-1, o].plot([0, 1], [0, 1], ":", color="black")
            for k, colour in enumerate(COLOURS[:2]):
                panels[-1, o].plot(LEVELS, coverage[k, o], ".-", color=colour)
            panels[-1, o].set(title=f"{name}: calibration", xlabel="Interval", ylabel="Errors inside it")
        figure.legend(*panels[1, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
        save_figure(figure, path, dpi=110)
