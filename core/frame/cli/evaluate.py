"""`frame evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

Segmentation = Annotated[Path, typer.Argument(help="A mask, a mesh, or a folder of results.")]


def evaluate(
    prediction: Segmentation,
    truth: Segmentation,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
) -> None:
    """Score a segmentation against the truth."""
    import frame
    from frame.files.tables import markdown_table

    scores = frame.evaluate(prediction, truth)
    if as_json:
        typer.echo(json.dumps(scores, indent=2))
        return
    rows = [{"structure": name} | {k: _text(v) for k, v in own.items()} for name, own in scores["structures"].items()]
    typer.echo(markdown_table(rows))
    if scores["landmarks"]:
        column = f"error_{scores['length_unit']}"
        typer.echo("\n" + markdown_table([{"landmark": n, column: _text(e)} for n, e in scores["landmarks"].items()]))


def _text(value: float | None) -> str:
    return "none" if value is None else f"{value:.4f}"
