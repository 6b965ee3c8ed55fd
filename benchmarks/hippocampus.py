"""generic_nn on the Decathlon's hippocampus, through the CLI. Each training takes its full minutes.

python benchmarks/hippocampus.py [PIPELINE] [--cases N] [--minutes N]
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

import frame
from common import BUILD, DATA, Scores, require_data
from frame.evaluation import overlap

SOURCE = DATA / "hippocampus"


def cli(*arguments: object) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "frame", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def split() -> tuple[list[str], list[str]]:
    """Numbers 2k - 1 and 2k are one subject. Every fifth subject is tested on."""
    names = sorted(path.name for path in (SOURCE / "imagesTr").glob("hippocampus_*"))
    subject = {name: (int(name[12:15]) + 1) // 2 for name in names}
    tested = sorted(set(subject.values()))[4::5]
    return [n for n in names if subject[n] not in tested], [n for n in names if subject[n] in tested]


def dataset(folder: Path, names: list[str]) -> Path:
    for kind in ("imagesTr", "labelsTr"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copyfile(SOURCE / kind / name, folder / kind / name)
    shutil.copyfile(SOURCE / "dataset.json", folder / "dataset.json")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", nargs="?", default="generic_nn")
    parser.add_argument("--cases", type=int, help="train on so many, spread over the training subjects")
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    require_data()
    training, tested = split()
    if options.cases:
        training = [training[index] for index in np.linspace(0, len(training) - 1, options.cases).astype(int)]
    folder, scores = BUILD / "hippocampus" / f"{options.pipeline}-{len(training)}-{options.minutes:g}", Scores()
    model, pipeline = folder / "model", ("--pipeline", options.pipeline)
    if not (model / "card.json").exists():
        seconds = cli("train", *pipeline, dataset(folder / "data", training), "-o", model, "--minutes", options.minutes)
        scores.at_most("training, whole process", seconds / 60, options.minutes, "min")

    dice, refused, reviewed = [], 0, 0
    for name in tested:
        truth = frame.read_image(SOURCE / "labelsTr" / name).array
        try:
            result = frame.run(options.pipeline, SOURCE / "imagesTr" / name, model=model)
            labels, reviewed = result.labels.array, reviewed + (result.status == "review")
        except frame.AnatomyError:
            labels, refused = np.zeros_like(truth), refused + 1
        dice.append([overlap(labels == value, truth == value)["dice"] for value in (1, 2)])
    print(f"{len(training)} cases given, {len(tested)} tested on, {refused} refused, {reviewed} with status review")
    for structure, mean in zip(
        json.loads((model / "card.json").read_text())["structures"], np.mean(dice, axis=0), strict=True
    ):
        scores.note(f"Dice, {structure}", mean)
    run = ("run", *pipeline, SOURCE / "imagesTr" / tested[0], "--model", model, "-o", folder / "out")
    seconds = median(cli(*run, "--overwrite", "--no-report") for _ in range(5))
    if options.pipeline == "generic_nn":
        scores.at_least("Dice, mean", np.mean(dice), 0.83 if options.cases else 0.87)
        scores.at_most("one case, whole process", seconds, 2.9, "s")
    else:
        scores.note("Dice, mean", np.mean(dice))
        scores.note("one case, whole process", seconds, "s")
    scores.finish()


if __name__ == "__main__":
    main()
