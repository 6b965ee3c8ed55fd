"""`frame plugin new` and `frame plugin check`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from frame.cli import options

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Write and check plugins.")


@app.command()
def new(name: Annotated[str, typer.Argument(metavar="NAME", help="Of the folder, pipeline and component.")]) -> None:
    """Write an installable plugin in ./NAME."""
    from frame.scaffold import new_plugin

    new_plugin(name, Path())
    typer.echo(
        f"Wrote ./{name}. Next:\n  pip install -e ./{name}\n  frame run --pipeline {name} --demo\n"
        f"  frame plugin check {name}"
    )


@app.command()
def check(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An installed plugin, or one component.")],
    model: options.Model = None,
) -> None:
    """Check that a plugin's components keep their stages' contracts."""
    from frame import testing

    passed = failed = 0
    for subject, own in groupby(testing.check(name, model=model), lambda outcome: outcome.subject):
        outcomes = list(own)
        faults = [outcome for outcome in outcomes if outcome.fault]
        passed, failed = passed + len(outcomes) - len(faults), failed + len(faults)
        if faults or [outcome.check for outcome in outcomes] != ["loads"]:
            lines = [f"  {outcome.check}: {outcome.fault}" for outcome in faults]
            typer.echo("\n".join([f"{subject}: {'FAILED' if faults else 'ok'}", *lines]))
    typer.echo(f"{passed} checks passed, {failed} failed.")
    raise typer.Exit(1 if failed else 0)
