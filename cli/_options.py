"""Options that several subcommands share."""

import json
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
