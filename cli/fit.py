"""`srfgp fit`: a thin shell over `srfgp.agents.logs.fit_log`."""

import json
from typing import Any

import click

from srfgp.cli._options import check_outputs, force_option, json_option


def _names(ctx: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _thresholds(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(value) for name, value in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("expected COL=NUMBER, such as vx=5") from None


@click.command()
@click.argument("log")
@click.option("--state", required=True, metavar="COLS", callback=_names, help="The columns to predict.")
@click.option("--action", default="", metavar="COLS", callback=_names, help="Further inputs.")
@click.option(
    "--time", metavar="COL", help="Resample uneven steps, and never learn across a gap or a restart."
)
@click.option(
    "--time-unit", metavar="UNIT", help="Such as ms. [default: the column's, or judged from its numbers]"
)
@click.option("--period", type=float, metavar="SECONDS", help="Resample to this step. [default: the log's]")
@click.option("--above", multiple=True, metavar="COL=N", callback=_thresholds, help="Use only such rows.")
@click.option(
    "--horizon", type=int, help="Rows that the long prediction covers. [default: one second, or 20]"
)
@click.option(
    "--history", type=int, help="Earlier changes of state to add as inputs. [default: 2 if they help]"
)
@click.option("--features", "n_features", default=256, help="Random Fourier features.")
@click.option("--seed", default=0, help="Of the features.")
@click.option("--out", metavar="FILE", help="Save the model, for SRFGP.load or srfgp export.")
@click.option("--plot", metavar="FILE", help="Draw the errors along the log, and the calibration.")
@force_option
@click.option("--slices", metavar="FILE", help="Draw the learned function, with its band and the data.")
@json_option
def command(
    log: str, out: str | None, plot: str | None, slices: str | None, as_json: bool, **options: Any
) -> None:
    """Learn a model from a log, predicting each row before learning it.

    LOG is CSV, gzipped CSV, Parquet, a ROS bag or MCAP. In a bag, columns are named TOPIC.FIELD, such as
    /odom.twist.twist.linear.x. Of columns that share a name, speed#2 is the second.
    """
    from tqdm import tqdm

    from srfgp.agents.logs import fit_log
    from srfgp.agents.logs.bags import bag_files

    check_outputs({"--out": out, "--plot": plot, "--slices": slices}, log, *bag_files(log))
    with tqdm(unit=" rows", disable=None, leave=False) as bar:
        fit = fit_log(log, progress=bar.update, **options)
    if out:
        fit.model.save(out)
    if plot:
        fit.plot(plot)
    if slices:
        fit.model.plot(slices)
    click.echo(json.dumps(fit.summary()) if as_json else _in_words(fit.summary(), fit.reader.guessed_unit))


def _in_words(summary: dict[str, Any], guessed_unit: str | None) -> str:
    lines = [
        "{samples:,} samples from {rows:,} rows: {skipped:,} skipped for a missing value, "
        "{filtered:,} filtered out, {gaps:,} gaps".format(**summary)
    ]
    if summary["period"]:
        lines += [
            f"{'Resampled to' if summary['resampled'] else 'Sampled at'} {1 / summary['period']:.4g} Hz"
        ]
    if guessed_unit not in (None, "s"):
        lines[-1] += f", taking the times to be in {guessed_unit} (--time-unit sets another)"
    if summary["history"]:
        lines += [
            f"The inputs end with the last {summary['history']} changes of state (--history sets how many)"
        ]
    if summary["angles"]:
        lines += ["Angles that wrap: " + ", ".join(summary["angles"])]
    width = max(map(len, summary["rmse"]))
    titles = {"rmse": "RMSE, 1 row ahead", "horizon_rmse": f"RMSE, {summary['horizon']} rows ahead"}
    for key, title in (titles | {"coverage": "Errors inside the 95% interval"}).items():
        columns = {"srfgp": key, "linear": f"{key}_linear", "no change": f"{key}_no_change"}
        columns["rollout"] = f"{key}_rollout"
        values = {name: summary[column] for name, column in columns.items() if summary.get(column)}
        if values:
            lines += ["", title, " " * width + "".join(f"{name:>12}" for name in values)]
            lines += [
                state.ljust(width) + "".join(f"{each[state]:12.4g}" for each in values.values())
                for state in summary["rmse"]
            ]
    return "\n".join(lines)
