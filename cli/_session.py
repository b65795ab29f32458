"""One run of `srfgp drive`: its progress, its recordings and its summary."""

import contextlib
import signal
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
from tqdm import tqdm

from srfgp.agents import MPCAgent, Step
from srfgp.agents.diagnostics import Diagnostics
from srfgp.cli._setup import Setup

DEFAULT_LAPS, DEFAULT_STEPS = 3, 1000
STOPS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
MAX_CRASHES = 20  # with no lap between them, before a run that waits for laps gives up
SLOWEST = 0.5  # m/s for "gt", below which such a run gives up too


class Session:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.env = setup, setup.make_env()
        self.agent = setup.make_agent(self.env)
        self.laps = setup.laps or (DEFAULT_LAPS if setup.racing and not setup.steps else None)
        self.steps = setup.steps or (None if setup.racing else DEFAULT_STEPS)
        self.lap_times: list[float] = []
        self.returns, self.seconds = [0.0], array("d")
        self.counts: Counter[str] = Counter()
        self.stopped_by = 0  # a signal's number
        self._episode_laps = self._crashes = self._lap_began = 0
        self._close_window: Callable[[], None] = lambda: None
        self._diagnostics = Diagnostics() if setup.plot else None

    def run(self) -> None:
        setup, agent = self.setup, self.agent
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._interruptible())
            stack.callback(self.env.close)
            self._open_pictures(stack)
            self._bar = stack.enter_context(tqdm(total=self.steps, unit=" steps", disable=None, leave=False))
            try:
                if isinstance(agent, MPCAgent):
                    agent.learn(self.steps or sys.maxsize, self._watch, seed=setup.seed)
                else:
                    self._play()
            finally:
                if setup.save and self.seconds:
                    agent.save(setup.save)
            if self._diagnostics and setup.plot:
                self._diagnostics.plot(setup.plot)
        for path in filter(None, (setup.save, setup.video, setup.plot)):
            self._say(f"Wrote {path}")

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        """A signal ends the run between two steps, where the agent is whole. Another Ctrl-C ends it at once.

        The other signals never do, since a closing terminal or a job's manager may send them twice.
        """

        def note(number: int, _: object) -> None:
            if self.stopped_by and number == signal.SIGINT:
                raise KeyboardInterrupt
            self.stopped_by = number
            self._close_window()  # a paused one would hold the step for ever

        heeded = [each for each in STOPS if signal.getsignal(each) != signal.SIG_IGN]  # as under nohup
        with contextlib.ExitStack() as stack:
            for each in heeded:
                stack.callback(signal.signal, each, signal.signal(each, note))
            yield

    def _open_pictures(self, stack: contextlib.ExitStack) -> None:
        setup, self._video, self._frame = self.setup, None, self.env.render
        if setup.render or setup.video:
            from srfgp.envs.render import Renderer, ask_to_close, has_display
            from srfgp.envs.video import VideoWriter

            if setup.render and not has_display(dummy=True):
                raise ValueError("--render needs a display; record with --video FILE instead")
            self._close_window = ask_to_close
            if setup.video:
                self._video = stack.enter_context(
                    VideoWriter(setup.video, self.env.metadata.get("render_fps", 20))
                )
            if setup.render and setup.video:
                recorder, core = Renderer(), self.env.unwrapped
                self._frame = lambda: recorder.draw(core.scene)  # type: ignore[attr-defined]

    def _play(self) -> None:
        """A policy that does not learn as it goes."""
        observation, _ = self.env.reset(seed=self.setup.seed)
        while True:
            began = perf_counter()
            action, _ = self.agent.predict(observation, deterministic=True)
            seconds = perf_counter() - began
            following, reward, terminated, truncated, info = self.env.step(action)
            outcome = observation, action, float(reward), following, terminated, truncated, info
            if not self._watch(Step(self.agent, len(self.seconds) + 1, *outcome, None, None, seconds, 0.0)):
                return
            observation = self.env.reset()[0] if terminated or truncated else following

    def _watch(self, step: Step) -> bool:
        """Record one step, and say whether to go on."""
        self.seconds.append(step.seconds)
        self.returns[-1] += float(step.reward)
        self.counts.update(name for name in ("off_track", "collision", "intervened") if step.info.get(name))
        self._bar.update()
        if self._diagnostics:
            first = len(self.seconds) == 1  # which loads or compiles code, and so is never timed
            self._diagnostics(replace(step, plan_seconds=np.nan, learn_seconds=np.nan) if first else step)
        if self._video and (len(self.seconds) - 1) % self.setup.video_speed == 0:
            self._video.add(self._frame())  # type: ignore[arg-type]
        if self.setup.racing:
            self._watch_laps(step)
        if step.terminated or step.truncated:
            if not self.setup.racing:
                self._say(f"Episode {len(self.returns)}: return {self.returns[-1]:.1f}")
            self.returns.append(0.0)
            self._episode_laps = 0
        done = len(self.seconds) == self.steps or len(self.lap_times) == self.laps
        return not (done or self.stopped_by or getattr(self.env.unwrapped, "window_closed", False))

    def _watch_laps(self, step: Step) -> None:
        if step.info["laps"] > self._episode_laps:
            self._episode_laps, self._crashes, self._lap_began = step.info["laps"], 0, len(self.seconds)
            self.lap_times.append(step.info["lap_time"])
            self._say(f"Lap {len(self.lap_times)}: {self.lap_times[-1]:.2f} s")
        if step.terminated:
            self._crashes += 1
            what = "Left the track" if step.info["off_track"] else "Hit a parked car"
            self._say(f"{what} at step {len(self.seconds)}; starting again")
        if self.steps is None and (step.terminated or len(self.seconds) % 1000 == 0):
            core: Any = self.env.unwrapped
            crawl = (len(self.seconds) - self._lap_began) * core.datasheet.dt * SLOWEST * core.car.scale**0.5
            if self._crashes >= MAX_CRASHES or crawl > core.track.length:
                raise ValueError("this agent is not finishing laps; give --steps to let it go on")

    def _say(self, line: str) -> None:
        with contextlib.suppress(OSError):  # the terminal may have closed, with files still to write
            self._bar.write(line, sys.stderr)

    def summary(self) -> dict[str, Any]:
        timed = self.seconds[1:] or self.seconds
        median, p99 = (1e3 * np.percentile(timed, [50, 99])).tolist()
        return {
            "lap_times": self.lap_times,
            "off_track": self.counts["off_track"],
            "collisions": self.counts["collision"],
            "interventions": self.counts["intervened"],
            "returns": self.returns[:-1],
            "steps": len(self.seconds),
            "step_ms": {"median": median, "p99": p99},
            "failed_solves": getattr(self.agent, "failures", 0),
            "interrupted": bool(self.stopped_by),
        }

    def in_words(self) -> str:
        summary = self.summary()
        lines = [
            "{steps:,} steps, at {step_ms[median]:.2f} ms each ({step_ms[p99]:.2f} at the 99th percentile)"
        ]
        if self.setup.racing:
            laps = ", ".join(f"{time:.2f} s" for time in self.lap_times) or "none finished"
            lines.append(f"Laps: {laps}\nLeft the track: {{off_track}} times")
        elif summary["returns"]:
            lines.append(f"Last episode's return: {summary['returns'][-1]:.1f}")
        extras = ("collisions", "interventions", "failed_solves")
        lines += [
            f"{name.replace('_', ' ').capitalize()}: {summary[name]:,}" for name in extras if summary[name]
        ]
        return "\n".join(lines).format(**summary)
