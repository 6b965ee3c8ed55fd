"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in the output folder.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the pipeline, such as phases.1.iterations=3. Repeatable."),
]
PipelineName = Annotated[str, typer.Option("--pipeline", metavar="NAME|FILE.toml", help="See `frame list`.")]
Model = Annotated[Path | None, typer.Option("--model", metavar="DIR", help="Weights to use before the shipped ones.")]
Device = Annotated[str, typer.Option("--device", metavar="cpu|cuda", help="Where networks run.")]
