"""`srfgp track`: check a track file."""

import json

import click

from srfgp.cli._options import check_outputs, json_option


@click.command()
@click.argument("file")
@click.option("--width", type=float, help="The whole width in m, for a file with a centre line alone.")
@click.option(
    "--plot", metavar="FILE", is_flag=False, flag_value="track.png", help="Draw it, in track.png or FILE."
)
@json_option
def command(file: str, width: float | None, plot: str | None, as_json: bool) -> None:
    """Print a track's length, widths and tightest radius."""
    from srfgp.envs import Track

    check_outputs({"--plot": plot}, file)
    track = Track.load(file, width)
    left, right = track.widths(track.distances)
    widths = left + right
    figures = {"length": track.length, "tightest_radius": track.tightest_radius}
    figures |= {"min_width": widths.min(), "mean_width": widths.mean(), "max_width": widths.max()}
    words = (
        "Length: {length:,.1f} m\n"
        "Width: {min_width:.3g} to {max_width:.3g} m, {mean_width:.3g} m on average\n"
        "Tightest radius: {tightest_radius:.3g} m"
    )
    click.echo(json.dumps(figures) if as_json else words.format(**figures))
    if plot:
        from srfgp.envs.track_plot import plot_track

        plot_track(track, plot)
        click.echo(f"Wrote {plot}", err=True)
