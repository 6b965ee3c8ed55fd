"""Running a pipeline on labelled scans, and summing up how it did."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from frame.api import run
from frame.errors import AnatomyError
from frame.evaluation import DISTANCES, OVERLAPS, evaluate
from frame.files.segmentations import Segmentation
from frame.pipeline import Pipeline
from frame.progress import Progress
from frame.training.dataset import Subject
from frame.units import MM_IN, LengthUnit

METRICS = (*OVERLAPS, *DISTANCES, "landmark_mm", "seconds")
Row = dict[str, Any]


def score(
    pipeline: Pipeline,
    model: Path | None,
    subjects: Sequence[Subject],
    truths: Sequence[Segmentation],
    device: str,
    progress: Progress,
) -> list[Row]:
    """One row for each case and structure. A case that is refused counts, with no overlap."""
    rows = []
    with progress("validating", len(subjects)) as report:
        for done, (subject, truth) in enumerate(zip(subjects, truths, strict=True)):
            report(done, "")
            start = perf_counter()
            try:
                result = run(pipeline, subject.image, model=model, device=device)
            except AnatomyError:
                shared: Row = {"status": "refused"}
                structures = {name: dict.fromkeys(OVERLAPS[:3], 0.0) for name in truth.names}
            else:
                shared = {"status": result.status, "seconds": perf_counter() - start}
                scores = evaluate(result, truth, unit="mm")
                errors = [error for error in scores["landmarks"].values() if error is not None]
                structures, shared["landmark_mm"] = scores["structures"], float(np.mean(errors)) if errors else None
            rows += [{"case": subject.name, "structure": name, **shared, **own} for name, own in structures.items()]
    return rows


def summarise(rows: Sequence[Row]) -> list[Row]:
    """For each structure, the mean and standard deviation of each metric, over the cases that have it."""
    summary = []
    for structure in dict.fromkeys(row["structure"] for row in rows):
        own = [row for row in rows if row["structure"] == structure]
        line: Row = {"structure": structure, "cases": len(own)}
        line |= {status: sum(row["status"] == status for row in own) for status in ("refused", "review")}
        for metric in METRICS:
            values = [row[metric] for row in own if row.get(metric) is not None]
            line[metric] = _short(np.mean(values)) if values else None
            line[f"{metric}_sd"] = _short(np.std(values, ddof=1)) if len(values) > 1 else None
        summary.append(line)
    return summary


def _short(value: float) -> float:
    return float(f"{value:.5g}")


def readable(summary: Sequence[Row], unit: LengthUnit = "mm") -> list[dict[str, str]]:
    """The main columns of a summary as text, such as "0.87 ± 0.02"."""

    def spread(line: Row, metric: str) -> str:
        mean, deviation = line[metric], line[f"{metric}_sd"]
        scale = MM_IN[unit] if metric.endswith("_mm") else 1
        return (
            "none"
            if mean is None
            else f"{mean / scale:.3g}" + (f" ± {deviation / scale:.2g}" if deviation is not None else "")
        )

    shown = [m for m in ("dice", *DISTANCES, "landmark_mm", "seconds") if any(line[m] is not None for line in summary)]
    return [
        {key: str(line[key]) for key in ("pipeline", "structure", "cases", "refused", "review") if key in line}
        | {metric.replace("_mm", f"_{unit}"): spread(line, metric) for metric in shown}
        for line in summary
    ]
