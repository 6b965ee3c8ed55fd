"""How long each network learns, and from what."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import torch

from frame import Lesson, Weights, bar
from frame.nn import optimise
from frame_coronary.segmentation import finder, wall_network
from frame_coronary.training.hosts import Host
from frame_coronary.training.lessons import FinderLesson, Supply, WallLesson

HOSTS = 36
FINDER_STEPS, WALL_STEPS = 5000, 6000


def train_finder(synthetic: Sequence[Host], real: Sequence[Host], output: Path, steps: int = FINDER_STEPS) -> None:
    # The first two real scans have the thinnest slices, and count double.
    _train(finder.NAME, finder.Finder, FinderLesson(Supply(synthetic), Supply([*real, *real[:2]])), output, steps)


def train_wall(synthetic: Sequence[Host], output: Path, steps: int = WALL_STEPS) -> None:
    _train(wall_network.NAME, wall_network.WallNetwork, WallLesson(Supply(synthetic)), output, steps)


def _train(name: str, make: Any, examples: FinderLesson | WallLesson, output: Path, steps: int) -> None:
    output.mkdir(parents=True, exist_ok=True)
    weights = Weights([output])
    if not weights.find(name):
        torch.manual_seed(0)
        network = make()
        lesson = Lesson((), cast(Any, None), weights, hounsfield=True, steps=steps, progress=bar)
        optimise(name, network, network.settings, examples.loss, lesson)
