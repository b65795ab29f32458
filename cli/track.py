"""`srfgp track`: check a track, draw it and convert it."""

import json

import click

from srfgp.cli._options import check_outputs, json_option


def _pose(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.strip("()[] ").split(",")]
    except ValueError:
        raise click.BadParameter(f"expected X,Y or X,Y,YAW, not {text!r}") from None


@click.command()
@click.argument("file")
@click.argument("right_edge", required=False)
@click.option("--width", type=float, help="The whole width in m, for a file with a centre line alone.")
@click.option(
    "--start",
    metavar="X,Y[,YAW]",
    callback=_pose,
    help="A point on a map's loop, in m, where the lap begins, and the heading there in rad.",
)
@click.option(
    "--plot",
    metavar="FILE",
    is_flag=False,
    flag_value="track.png",
    help="Draw it over its source, in track.png or FILE.",
)
@click.option("--out", metavar="FILE", help="Write its centre line and widths as a CSV file.")
@json_option
def command(
    file: str,
    right_edge: str | None,
    width: float | None,
    start: list[float] | None,
    plot: str | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Print a track's length, widths and tightest radius.

    FILE is a CSV file of a centre line or of cones, a ROS map's YAML file, or GeoJSON. With two files,
    they are the left and the right edge.
    """
    from srfgp.envs import Track
    from srfgp.envs.tracks.formats import files_read, read_edges, read_source

    check_outputs({"--plot": plot, "--out": out}, *files_read(file), right_edge)
    if out and not out.lower().endswith((".csv", ".txt")):
        raise click.BadParameter("the name must end in .csv or .txt", param_hint="--out")
    if right_edge and (width is not None or start):
        raise click.UsageError("two edges take neither --width nor --start")
    source = read_edges(file, right_edge) if right_edge else read_source(file, width, start)
    track = Track.from_source(source)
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
    if out:
        track.save(out)
        click.echo(f"Wrote {out}", err=True)
    if plot:
        from srfgp.envs.track_plot import plot_track

        plot_track(track, plot, source)
        click.echo(f"Wrote {plot}", err=True)
