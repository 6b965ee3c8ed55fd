"""The `frame` command. Each command imports what it needs when it runs, so that help is instant."""

import gc
import sys
from typing import Annotated

import typer

from frame import __version__
from frame.cli import batch, catalogue, evaluate, inspection, phantom, plugin, run, training
from frame.errors import FrameError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("run")(run.run)
app.command("measure")(run.measure)
app.command("batch")(batch.batch)
app.command("inspect")(inspection.inspect)
app.command("train")(training.train)
app.command("evaluate")(evaluate.evaluate)
app.command("compare")(training.compare)
app.command("shape-model")(training.shape_model)
app.command("list")(catalogue.list_all)
app.command("show")(catalogue.show)
app.command("phantom")(phantom.phantom)
app.add_typer(plugin.app, name="plugin")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"frame {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn a 3D scan into a mesh and its measurements. For research; not a medical device."""


def invoke(arguments: list[str] | None = None) -> None:
    """Run one command and exit with its status."""
    try:
        app(arguments, prog_name="frame")
    except FrameError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status)


def main() -> None:
    # Importing torch makes a million lasting objects, which the collector would scan again and again.
    gc.set_threshold(200_000)
    # The thread that reads the image needs the interpreter only for moments, but must not wait long for it.
    sys.setswitchinterval(1e-4)
    try:
        invoke()
    finally:
        gc.freeze()
