"""`frame phantom`."""

from pathlib import Path
from typing import Annotated

import typer

from frame.cli.options import Output, Overwrite


def phantom(
    kind: Annotated[str, typer.Argument(help="See `frame list`.")],
    output: Output = Path("phantom"),
    seed: Annotated[int, typer.Option(metavar="N", help="Each seed gives another patient and scanner.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write a synthetic scan with its exact truth."""
    import frame
    from frame.files.atomic import check_output_folder

    check_output_folder(output, overwrite)
    frame.phantom(kind, seed).save(output, overwrite=overwrite)
    typer.echo(f"Image: {next(output.glob('image.*'))}\nTruth: {output / 'truth.json'}")
