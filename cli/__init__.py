"""The `srfgp` command. Each subcommand is a thin file that imports its heavy parts only when it runs."""

import importlib
import pkgutil
import traceback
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
        except (ValueError, OSError, ImportError) as error:
            raise click.ClickException(str(error) or repr(error)) from error
        except EOFError as error:  # click would take it for Ctrl-D at a prompt, and say only "Aborted!"
            reader = traceback.extract_tb(error.__traceback__)[-1]
            raise click.ClickException(
                f"a file or stream ended early ({error}), while {reader.name} in {reader.filename} read it"
            ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="srfgp")
def main() -> None:
    """Learn to control a system while it runs."""
