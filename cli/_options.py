"""Options that several subcommands share, and the rule for what a command may write over."""

import json
import os
from pathlib import Path
from typing import Any

import click

REMADE = {"--plot": "picture", "--video": "picture", "--out": "model"}  # what running again would give back


def _key_values(ctx: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"expected KEY=VALUE, not {pair!r}")
        try:
            options[key] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            options[key] = text
    return options


env_option = click.option(
    "--env-option",
    "env_options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_key_values,
    help="Passed to the env, such as obstacles=5, scenario=rain or track=FILE. Repeatable.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")

force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, parameter, value: ctx.meta.update(force=value),
    help="Replace a saved agent or model that this run did not load.",
)


def check_outputs(outputs: dict[str, str | None], *inputs: str | None, loaded: str | None = None) -> None:
    """Refuse, before any work, an output that cannot be written or whose writing would lose something.

    `outputs` maps flags to paths. An input, or a file that is not ours, is never replaced. One of ours is,
    if the flag remakes its kind, if it is the `loaded` agent that `--save` carries on, or with `--force`.
    """
    from srfgp.support.files import check_writable, kind_of

    taken = [path for path in inputs if path]
    for flag, path in outputs.items():
        if path is None:
            continue
        try:
            check_writable(path)
        except OSError as error:
            raise click.BadParameter(str(error), param_hint=flag) from None
        resumed = bool(loaded and _same(path, loaded))
        if any(_same(path, other) for other in taken) or (resumed and flag != "--save"):
            raise click.BadParameter(f"{path} is already in use as another file here", param_hint=flag)
        if flag == "--plot" and Path(path).suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
            raise click.BadParameter("the name must end in .png, .pdf, .svg or .jpg", param_hint=flag)
        taken.append(path)
        if resumed or not os.path.exists(path) or not os.path.getsize(path):
            continue
        kind = kind_of(path)
        if kind is None:
            advice = "was not written by srfgp, so it is left alone; choose another name, or delete it"
            raise click.BadParameter(f"{path} {advice}", param_hint=flag)
        if kind != REMADE.get(flag) and not click.get_current_context().meta.get("force"):
            advice = "that this run did not load; choose another name"
            advice += ", or replace it with --force" * ("force" in click.get_current_context().meta)
            raise click.BadParameter(f"{path} holds a saved {kind} {advice}", param_hint=flag)


def _same(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:  # one is yet to be written
        return os.path.realpath(first) == os.path.realpath(second)
