"""Retrains the shipped weights: python -m frame_coronary.training --help"""

from pathlib import Path
from typing import Annotated

import typer

from frame_coronary.training.blends import SCANS, real_host
from frame_coronary.training.hosts import Host
from frame_coronary.training.recipe import HOSTS, train_finder, train_wall


def main(
    data: Annotated[Path, typer.Option(envvar="FRAME_DATA", help="It holds chest-ct/.")] = Path("../shared/data"),
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("build/coronary-weights"),
) -> None:
    """Train the coronary weights. After an interruption, the same command goes on from the last checkpoint."""
    real = [real_host(data, scan) for scan in SCANS]
    synthetic = [Host.synthetic(number) for number in range(HOSTS)]
    train_wall(synthetic, output)
    train_finder(synthetic, real, output)


if __name__ == "__main__":
    typer.run(main)
