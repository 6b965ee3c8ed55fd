"""Trains the shipped weights from phantoms alone. Run it again to resume."""

import argparse
from pathlib import Path

from frame import Lesson, Weights, bar
from frame_lymphatic.network import detector, lessons
from frame_lymphatic.palmer import patches
from frame_lymphatic.training.phantoms import training_case

_PHANTOMS, _STEPS = 1000, 12_900


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m frame_lymphatic.training", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/lymphatic-weights"))
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_args()
    store, weights = arguments.output / "phantoms", Weights([arguments.output])
    store.mkdir(parents=True, exist_ok=True)
    marked = []
    with bar("phantoms", _PHANTOMS) as report:
        for number in range(_PHANTOMS):
            report(number, "")
            marked.append(training_case(number, store))
    lesson = Lesson.without_template([], weights, steps=_STEPS, device=arguments.device, progress=bar)
    if not weights.find(patches.NAME):
        patches.teach(marked, lesson)
    if not weights.find(detector.NAME):
        lessons.teach(detector.NAME, marked, lesson)


if __name__ == "__main__":
    main()
