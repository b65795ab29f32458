"""Options that several subcommands share."""

import json
import os
from pathlib import Path
from typing import Any

import click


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


def check_outputs(outputs: dict[str, str | None], *inputs: str | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another of these files."""
    taken = {Path(path).resolve() for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        target = Path(path).resolve()
        folder = next(parent for parent in target.parents if parent.exists())
        if target.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise click.BadParameter(f"cannot write {path}", param_hint=flag)
        if target in taken:
            raise click.BadParameter(f"{path} is already in use as another file here", param_hint=flag)
        if flag == "--plot" and target.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg"):
            raise click.BadParameter("the name must end in .png, .pdf, .svg or .jpg", param_hint=flag)
        taken.add(target)
