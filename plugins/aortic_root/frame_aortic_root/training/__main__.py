"""Retrains the shipped weights: python -m frame_aortic_root.training --help"""

from pathlib import Path
from typing import Annotated

import typer

from frame_aortic_root.training.recipe import COMPONENTS, Recipe


def main(
    components: Annotated[list[str] | None, typer.Argument(help="The components to train; by default all.")] = None,
    data: Annotated[Path, typer.Option(envvar="FRAME_DATA", help="It holds chest-ct/.")] = Path("../shared/data"),
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("build/weights"),
    cache: Annotated[Path, typer.Option(help="Where generated cases are kept (5 GB).")] = Path("build/training"),
    device: str = "cpu",
) -> None:
    """Train the aortic root's weights. After an interruption, the same command goes on where it stopped."""
    Recipe(data, cache).train(output, components or COMPONENTS, device=device)


if __name__ == "__main__":
    typer.run(main)
