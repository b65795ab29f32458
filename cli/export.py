"""`srfgp export`: a thin shell over `Driver.export` and `srfgp.agents.export.export_cpp`."""

import click


@click.command()
@click.argument("file")
@click.option("--out", required=True, metavar="DIR", help="Gets the code, an example and a CMake file.")
@click.option(
    "--target",
    type=click.Choice(["x86-64", "x86-64-v2", "x86-64-v4", "aarch64"]),
    help="The processor that runs a Driver's library. By default, this machine's kind.",
)
@click.option(
    "--name", help="A model's header is srfgp_NAME.hpp, and its namespace srfgp_NAME.  [default: model]"
)
def command(file: str, out: str, target: str | None, name: str | None) -> None:
    """Write a saved Driver as a C library, or a saved model or agent's model as a C++17 header."""
    from srfgp.support.files import kind_of

    if kind_of(file) in ("model", "agent"):
        from srfgp.agents.export import export_cpp
        from srfgp.agents.models import Model

        if target:
            raise click.UsageError(f"--target is for a saved Driver; {file} gives a header for any processor")
        written = export_cpp(Model.load(file), out, "model" if name is None else name)
    else:
        from srfgp.agents import Driver

        driver = Driver.load(file)
        if name is not None:
            raise click.UsageError("--name is for a model's header; a Driver's library has fixed names")
        written = driver.export(out, target)
    for path in written:
        click.echo(f"Wrote {path}")
