"""`srfgp compare`: a thin shell over `srfgp.baselines.compare`."""

from typing import Any

import click

from srfgp.cli._options import env_option


def _per_agent(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    """Read `10000` or `srfgp=3000,ppo=2e6`."""
    if text is None:
        return None
    try:
        if "=" not in text:
            return float(text)
        return {
            name.strip(): float(value) for name, value in (item.rsplit("=", 1) for item in text.split(","))
        }
    except ValueError:
        raise click.BadParameter(f"expected a number or NAME=NUMBER,NAME=NUMBER, not {text!r}") from None


@click.command()
@click.option("--env", default="RandomTrack-v0", help="A Gymnasium id, or MODULE:ID.")
@env_option
@click.option("--safety-filter", is_flag=True, help="Train and score every agent behind the safety filter.")
@click.option(
    "--agents",
    metavar="NAME,...",
    help="From srfgp, srfgp-generic, pets, oracle, classical, ppo, sac and trpo. "
    "Changes follow colons, as in srfgp:planner=mppi:samples=200. "
    "[default: srfgp,ppo,sac,trpo, and on a track srfgp-generic]",
)
@click.option("--seeds", default=3, type=click.IntRange(min=1), help="Runs of each agent.")
@click.option("--first-seed", default=0, help="The lowest of those seeds.")
@click.option(
    "--steps",
    metavar="N",
    callback=_per_agent,
    help="The budget of env steps: one for all, or as srfgp=3000,ppo=2e6. [default: each agent's own]",
)
@click.option("--checkpoints", metavar="N", callback=_per_agent, help="Scores within a run; as for --steps.")
@click.option("--episodes", default=10, help="Unseen episodes in a score.")
@click.option(
    "--target",
    type=float,
    help="The return to reach. [default: 90% of the oracle's, or the env's reward_threshold]",
)
@click.option(
    "--clock", type=click.Choice(["wall", "cpu"]), default="wall", help="The time that the report shows."
)
@click.option("--jobs", type=int, help="Runs at a time. [default: one per core, up to 8]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--out", default="runs/compare", metavar="DIR", help="Runs that it already holds are kept.")
def command(seeds: int, first_seed: int, jobs: int | None, **options: Any) -> None:
    """Compare how many steps, crashes and seconds agents need to do well."""
    from srfgp.baselines import compare
    from srfgp.baselines.comparison.plan import count
    from srfgp.envs.vector import usable_cores

    if jobs is None:
        jobs = min(usable_cores(), 8)
    result = compare(seeds=range(first_seed, first_seed + count("seeds", seeds)), jobs=jobs, **options)
    click.echo(result)
    if result.failures:
        raise click.ClickException(f"{len(result.failures)} runs failed; the same command tries them again")
