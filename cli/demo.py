"""`srfgp demo`: the main job, with nothing to choose."""

import click

from srfgp.cli import drive


@click.command()
@click.option("--seed", default=3, type=click.IntRange(min=0), help="Of the track, the start and the agent.")
@click.option("--out", default="demo.gif", metavar="FILE", help="Where the film goes if there is no display.")
@click.pass_context
def command(ctx: click.Context, seed: int, out: str) -> None:
    """Watch a car learn to race from no data."""
    from srfgp.envs.render import has_display

    if has_display():
        click.echo("Space pauses, the arrow keys change the speed, and Esc closes the window.", err=True)
        shown = ["--render"]
    else:
        click.echo("There is no display, so three laps are filmed at four times their speed.", err=True)
        shown = ["--video", out, "--video-speed", "4"]
    with drive.command.make_context("drive", ["--seed", str(seed), *shown], ctx) as inner:
        drive.command.invoke(inner)
