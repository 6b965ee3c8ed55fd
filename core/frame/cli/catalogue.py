"""`frame list` and `frame show`."""

from typing import Annotated

import typer

from frame.cli.reference import entry_reference, whole_reference
from frame.config import source
from frame.errors import unknown
from frame.registry import KINDS, registry


def list_all(
    reference: Annotated[bool, typer.Option("--reference", help="Print every component's parameters.")] = False,
) -> None:
    """List the installed pipelines, components and phantoms."""
    if reference:
        typer.echo(whole_reference())
        return
    installed = registry()
    sections = {
        "pipeline": {name: source.read(path).get("description", "") for name, (path, _) in installed.pipelines.items()}
    }
    sections |= {kind: {name: entry.summary for name, (entry, _) in installed.entries(kind).items()} for kind in KINDS}
    width = max((len(name) for section in sections.values() for name in section), default=0)
    for kind, section in sections.items():
        if section:
            typer.echo(f"{kind.capitalize()}s")
        for name, summary in sorted(section.items()):
            typer.echo(f"  {name:<{width}}  {summary}")
    for problem in installed.problems:
        typer.echo(f"Warning: {problem}", err=True)


def show(name: Annotated[str, typer.Argument(help="A pipeline, component or phantom.")]) -> None:
    """Print a pipeline's TOML, or a component's parameters."""
    installed = registry()
    if name in installed.pipelines:
        typer.echo(installed.pipelines[name][0].read_text("utf-8"), nl=False)
        return
    kinds = [kind for kind in KINDS if name in installed.entries(kind)]
    if not kinds:
        raise unknown(
            "name",
            name,
            {*installed.pipelines, *(other for kind in KINDS for other in installed.entries(kind))},
        )
    for kind in kinds:
        typer.echo(entry_reference(kind, name) + "\n")
