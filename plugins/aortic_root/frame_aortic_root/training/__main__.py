"""Retrains the shipped weights: python -m frame_aortic_root.training --help"""

from pathlib import Path
from typing import Annotated

import typer

from frame_aortic_root.plugin import frame_weights

_SHIPPED = frame_weights()


def main(
    data: Annotated[Path, typer.Option(envvar="FRAME_DATA", help="The folder that holds chest-ct/.")] = Path(
        "../shared/data"
    ),
    output: Annotated[Path, typer.Option("--output", "-o")] = _SHIPPED,
    cache: Annotated[Path, typer.Option(help="Where generated cases are kept (5 GB).")] = Path("build/training"),
    only: Annotated[str | None, typer.Option(help="Train one component: cnn_msl or cnn.")] = None,
    device: str = "cpu",
) -> None:
    """Retrain the weights of aortic_nn. After an interruption, the same command goes on from its checkpoints."""
    from frame_aortic_root.training.recipe import Recipe

    Recipe(data, cache).train(output, only=only, device=device)


if __name__ == "__main__":
    typer.run(main)
