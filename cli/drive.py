"""`srfgp drive`: one agent on one env, live."""

import json
import os
from typing import Any

import click

from srfgp.cli._options import check_outputs, env_option, force_option, json_option

PARTS = {
    "model": {"srfgp": "SRFGP", "exact-gp": "ExactGP", "ensemble": "Ensemble"},
    "planner": {
        "guided": "Guided",
        "ilqr": "ILQR",
        "lbfgs": "LBFGS",
        "cem": "CEM",
        "mppi": "MPPI",
        "collocation": "Collocation",
    },
    "risk": {
        "mean": "Mean",
        "variance": "VariancePenalty",
        "monte-carlo": "MonteCarlo",
        "chance": "ChanceConstraint",
    },
}
AGENTS = ("srfgp", "srfgp-generic", "pets", "oracle", "classical")
LAYERS = ("corridor", "trajectory", "mpc", "pid")
CAR_OPTIONS = ("track", "width", "car", "grip", "scenario", "sensor_noise", "action_delay", "obstacles")


class _Part(click.Choice):
    """Takes a part's short name or its class's, however it is spelt, and gives the class's."""

    def __init__(self, kind: str) -> None:
        super().__init__(list(PARTS[kind]))
        self.classes = PARTS[kind]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        def bare(name: str) -> str:
            return name.lower().replace("-", "").replace("_", "")

        found = [name for short, name in self.classes.items() if bare(value) in (bare(short), bare(name))]
        return found[0] if found else super().convert(value, param, ctx)


@click.command()
@click.option("--seed", default=0, type=click.IntRange(min=0), help="Of the track, the start and the agent.")
@click.option(
    "--laps", type=click.IntRange(min=1), help="Stop after this many. [default: 3, without --steps]"
)
@click.option("--steps", type=click.IntRange(min=1), help="Stop after this many. [default off a track: 1000]")
@click.option("--track", metavar="FILE", help="A circuit, in place of a random track.")
@click.option("--width", type=float, help="The whole width in m, for a file with a centre line alone.")
@click.option("--car", metavar="NAME", help="gt or f1tenth. [default: gt]")
@click.option("--grip", type=float, help="Multiplies the friction.")
@click.option("--scenario", metavar="NAME", help="rain, wear, fault or payload, from the end of lap 1.")
@click.option("--sensor-noise", type=float, help="1 is a good state estimator.")
@click.option("--action-delay", type=int, help="In steps.")
@click.option("--obstacles", type=int, help="Parked cars.")
@click.option("--safety-filter", is_flag=True, help="Drive behind the reachability filter.")
@click.option("--env", default="RandomTrack-v0", help="A Gymnasium id, or MODULE:ID.")
@env_option
@click.option("--agent", type=click.Choice(AGENTS), help="[default: srfgp]")
@click.option("--without", multiple=True, type=click.Choice(LAYERS), help="Switch off a classical layer.")
@click.option("--model", type=_Part("model"), help="[default: the agent's]")
@click.option("--planner", type=_Part("planner"), help="[default: the task's]")
@click.option("--risk", type=_Part("risk"), help="[default: the task's]")
@click.option("--load", metavar="FILE", help="Go on from a saved agent, or show one from srfgp compare.")
@click.option("--save", metavar="FILE", help="Save the agent at the end, or when the run is stopped.")
@force_option
@click.option("--render", is_flag=True, help="Watch in a window.")
@click.option("--video", metavar="FILE", help="Record a .gif or an .mp4.")
@click.option("--video-speed", default=1, type=click.IntRange(min=1), help="Times real time.")
@click.option("--plot", metavar="FILE", help="Draw errors, detected changes, cost terms and solve times.")
@json_option
def command(as_json: bool, **options: Any) -> None:
    """Learn to drive a track, or to control any Gymnasium env, from no data."""
    from srfgp.cli._session import Session
    from srfgp.cli._setup import Setup
    from srfgp.envs.tracks.formats import files_read

    given = {name: value for name in CAR_OPTIONS if (value := options.pop(name)) is not None}
    options["env_options"] = env_options = options["env_options"] | given
    named = [value for value in env_options.values() if isinstance(value, str)]
    if isinstance(track := env_options.get("track"), str):
        named += files_read(track)
    outputs = {f"--{name}": options[name] for name in ("save", "video", "plot")}
    check_outputs(outputs, *filter(os.path.exists, named), loaded=options["load"])
    session = Session(Setup(**options))
    session.run()
    click.echo(json.dumps(session.summary()) if as_json else session.in_words())
    if session.stopped_by:
        raise click.exceptions.Exit(128 + session.stopped_by)
