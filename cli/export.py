"""`srfgp export`: a thin shell over `srfgp.agents.export.export_cpp`."""

import click


@click.command()
@click.argument("file")
@click.option("--out", required=True, metavar="DIR", help="Gets the header, an example and a CMake file.")
@click.option("--name", default="model", help="The header is srfgp_NAME.hpp, and its namespace srfgp_NAME.")
def command(file: str, out: str, name: str) -> None:
    """Write a saved model, or a saved agent's, as a C++17 header."""
    from srfgp.agents.export import export_cpp
    from srfgp.agents.models import Model

    for path in export_cpp(Model.load(file), out, name):
        click.echo(f"Wrote {path}")
