"""`frame inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

_REMARKS = ("notes", "problem")
_TITLES = {"spacing": "spacing, mm", "thickness": "thickness, mm", "phase": "phase, %", "spacing_um": "spacing, µm"}


def inspect(
    scan: Annotated[Path, typer.Argument(metavar="INPUT", help="Anything that `frame run` takes.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """List the series, phases and channels in an input."""
    from frame.files import inspection
    from frame.files.tables import markdown_table

    found = inspection.inspect(scan)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    volumes = found["volumes"]
    columns = dict.fromkeys(k for one in volumes for k, v in one.items() if k not in _REMARKS and v not in (None, ""))
    rows = [
        {_TITLES.get(key, key): "" if volume.get(key) is None else _text(volume[key]) for key in columns}
        for volume in volumes
    ]
    typer.echo(f"Format: {found['format']}\n\n{markdown_table(rows)}\n")
    for volume in volumes:
        options = [f"--{key} {_text(volume[key])}" for key in ("series", "phase") if volume.get(key) is not None]
        prefix = " ".join(options) + ": " if len(volumes) > 1 else ""
        for note in volume.get("notes", ()):
            typer.echo(prefix + note)
        if "problem" in volume:
            typer.echo(f"{prefix}Cannot be read. {volume['problem']}")
    if found["passed_over"]:
        typer.echo("Files passed over: " + ", ".join(f"{kind}: {n}" for kind, n in found["passed_over"].items()))


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return (", " if any(isinstance(one, str) for one in value) else " x ").join(map(_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "?" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
