"""Remake the pictures in docs/media, apart from the comparisons'."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from benchmarks.adaptation import changing
from benchmarks.common import FIRST_SEED, race
from srfgp.agents import SRFGPAgent
from srfgp.agents.diagnostics import Diagnostics
from srfgp.baselines import SafetyFilter
from srfgp.envs.video import VideoWriter

MEDIA = Path(__file__).parents[1] / "docs" / "media"
COLOURS = {"Oracle": "black", "Default": "#D55E00", "Plain update": "#0072B2", "Frozen model": "#009E73"}


def film():
    """Two laps from no data, at four times their speed."""
    with VideoWriter(MEDIA / "demo.gif", 16) as video:

        def record(step):
            if step.number % 5 == 0:
                video.add(step.agent.env.render())

        race(SRFGPAgent, 3, 2, watch=record, render_mode="rgb_array")


def adaptation():
    figure = Figure((11, 3.6), layout="constrained")
    pace, errors = figure.subplots(1, 2, sharex=True)
    for name, colour in COLOURS.items():
        log = []
        run = changing(name, FIRST_SEED, "rain", log.append)
        pace.plot(np.cumsum(run.laps), run.laps, "o-", color=colour, ms=4, label=name)
        if run.crashed:
            pace.plot(len(log) / 20, run.laps[-1], "X", color=colour, ms=11)
            pace.plot([sum(run.laps), len(log) / 20], [run.laps[-1]] * 2, ":", color=colour)
        if name in ("Default", "Plain update"):
            sizes = np.array([np.linalg.norm(step.surprise.error) for step in log[: len(log) // 100 * 100]])
            errors.plot(
                5 * np.arange(len(sizes) // 100) + 2.5, sizes.reshape(-1, 100).mean(axis=1), color=colour
            )
        if name == "Default":
            change = run.env.unwrapped.change
    for panel in (pace, errors):
        panel.axvspan(change.starts, change.clears, color="#56B4E9", alpha=0.1, lw=0)
        panel.axvspan(change.peaks, change.eases, color="#56B4E9", alpha=0.15, lw=0)
        panel.set_xlabel("Time, s (shaded: grip fades by 30%, holds and returns)")
    pace.set_ylabel("Lap time, s (×: left the track)")
    errors.set(ylabel="One-step error, m/s²", ylim=0)
    pace.legend(frameon=False)
    figure.savefig(MEDIA / "adaptation.png", dpi=100)


MEDIA.mkdir(parents=True, exist_ok=True)
film()
adaptation()
race(SRFGPAgent, 3, 3, watch=(diagnostics := Diagnostics()), scenario="fault")
diagnostics.plot(MEDIA / "diagnostics.png")
SafetyFilter(gym.make("RandomTrack-v0")).plot(MEDIA / "safety.png")
