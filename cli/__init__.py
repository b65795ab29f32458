"""The `srfgp` command. Each subcommand is a thin file that imports its heavy parts only when it runs."""

import importlib
import pkgutil
from typing import Any

import click


class _Commands(click.Group):
    """Finds `command` in each public module here, and reports users' mistakes without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ValueError, OSError, ModuleNotFoundError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="srfgp")
def main() -> None:
    """Learn to control a system while it runs."""
