"""`frame compare`: pipelines side by side, by cross-validation."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import InputError
from frame.files.atomic import check_output_folder, output_folder
from frame.files.tables import write_table
from frame.pipeline import Pipeline
from frame.progress import bar, silent
from frame.result import FORMAT, write_index
from frame.training.dataset import read_dataset
from frame.training.scoring import Row, readable, score, summarise
from frame.training.trainer import Trainer


def compare(
    dataset: str | Path,
    pipelines: Sequence[str | Path],
    output: str | Path,
    *,
    folds: int = 3,
    minutes: float = 5,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = False,
) -> list[Row]:
    """Train each pipeline for `minutes` without each fold, score it on that fold, and return the summary.

    Folds are runs of cases in the order of their names, so that one subject's scans mostly stay together.
    With 0 minutes, shipped weights are scored as they are.
    """
    loaded = [Pipeline.load(pipeline, settings) for pipeline in pipelines]
    if not loaded or len({pipeline.name for pipeline in loaded}) < len(loaded):
        raise InputError("Name one or more pipelines, each with a name of its own.")
    for pipeline in loaded:
        pipeline.weights(complete=not minutes)
    check_output_folder(Path(output), overwrite)
    shown = bar if progress else silent
    judges = [Trainer(pipeline, minutes or 1, seed, device=device) for pipeline in loaded]
    subjects = read_dataset(
        Path(dataset), next(filter(None, (judge.label_names() for judge in judges)), None), shown, judges[0].reading()
    )
    if not minutes:
        folds = 1
    elif folds < 2 or folds > len(subjects) or len(subjects) * (folds - 1) // folds < 2:
        raise InputError(
            f"{len(subjects)} cases cannot make {folds} folds: two or more are needed, leaving two cases to train on."
        )

    rows: list[Row] = []
    summary: list[Row] = []
    for pipeline, judge in zip(loaded, judges, strict=True):
        own = []
        for fold, members in enumerate(np.array_split(np.arange(len(subjects)), folds)):
            tested = [subjects[index] for index in members]
            with tempfile.TemporaryDirectory() as folder:
                if minutes:
                    others = [subject for subject in subjects if subject not in tested]
                    Trainer(pipeline, minutes, seed, None, device, shown).train(others, [], Path(folder), False)
                truths = [judge.truth_of(subject) for subject in tested]
                scored = score(pipeline, Path(folder) if minutes else None, tested, truths, device, shown)
            own += [{"pipeline": pipeline.name, "fold": fold, **row} for row in scored]
        rows += own
        summary += [{"pipeline": pipeline.name, **line} for line in summarise(own)]

    from frame.report.studies import comparison_page

    method = (
        f"{folds}-fold cross-validation, {minutes:g} minutes of training a fold" if minutes else "Weights as shipped"
    )
    with output_folder(Path(output), "comparison.json", overwrite) as draft:
        write_table(draft / "cases.csv", rows)
        write_table(draft / "summary.csv", summary)
        (draft / "comparison.html").write_text(comparison_page(rows, readable(summary), method), "utf-8")
        write_index(draft, "comparison.json", {"format": FORMAT, "method": method, "seed": seed, "summary": summary})
    return summary
