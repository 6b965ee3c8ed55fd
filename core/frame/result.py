"""What a run found, and how it is saved."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frame.files.atomic import output_folder
from frame.findings import Measurement, PlaneFigure
from frame.image import Image
from frame.labels import label_image
from frame.model import Model

if TYPE_CHECKING:
    import pyvista

FORMAT = 1
_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Result:
    """`flags` are the reasons for the status `review`; `timings` are seconds a stage."""

    image: Image
    model: Model
    measurements: Mapping[str, Measurement]
    tables: Mapping[str, Sequence[Mapping[str, object]]]
    figures: Sequence[PlaneFigure]
    flags: Sequence[str]
    timings: Mapping[str, float]
    provenance: Mapping[str, Any]

    @property
    def status(self) -> str:
        return "review" if self.flags else "ok"

    @property
    def landmarks(self) -> dict[str, list[float]]:
        return self.model.named_landmarks()

    @cached_property
    def surfaces(self) -> dict[str, "pyvista.PolyData"]:
        return {name: self.model.surface(name).to_pyvista() for name in self.model.structures}

    @cached_property
    def labels(self) -> Image:
        return label_image(self.model, self.image)

    def summary(self) -> dict[str, Any]:
        """The content of result.json, less the list of files."""
        return {
            "format": FORMAT,
            "status": self.status,
            "flags": list(self.flags),
            "length_unit": "mm",
            "measurements": measurement_records(self.measurements),
            "landmarks": self.landmarks,
            "labels": {name: self.model.label(name) for name in self.model.structures},
            "timings": {stage: round(seconds, _DECIMALS) for stage, seconds in self.timings.items()},
            "provenance": self.provenance,
        }

    def save(self, folder: str | Path, *, report: bool = True, overwrite: bool = False) -> None:
        """Write what `frame run` writes. A folder that holds anything needs `overwrite`."""
        from frame.files.tables import write_table

        summary = self.summary()
        with output_folder(Path(folder), "result.json", overwrite) as draft:
            write_model(draft, self.model, self.labels)
            rows = [
                {"name": name, **record, "reason": record.get("reason")}
                for name, record in summary["measurements"].items()
            ]
            for name, table in {"measurements": rows, **self.tables}.items():
                write_table(draft / f"{name}.csv", table)
            if report:
                from frame.report.run import render

                (draft / "report.html").write_text(render(self), "utf-8")
            write_index(draft, "result.json", summary)


def measurement_records(measurements: Mapping[str, Measurement]) -> dict[str, dict[str, Any]]:
    return {
        name: {"value": None, "unit": one.unit, "reason": one.reason}
        if one.value is None
        else {"value": float(f"{one.value:.6g}"), "unit": one.unit}
        for name, one in measurements.items()
    }


def write_model(folder: Path, model: Model, labels: Image) -> None:
    from frame.files.markups import write_markups
    from frame.files.meshes import write_mesh
    from frame.files.nifti import write_nifti

    write_nifti(folder / "labels.nii.gz", labels)
    write_markups(folder / "landmarks.mrk.json", model.named_landmarks())
    for name in model.structures:
        for suffix in ("vtp", "stl"):
            write_mesh(folder / f"{name}.{suffix}", model.surface(name))


def write_index(folder: Path, name: str, content: Mapping[str, Any]) -> None:
    files = sorted(path.name for path in folder.iterdir())
    (folder / name).write_text(json.dumps({**content, "files": files}, indent=2, allow_nan=False) + "\n", "utf-8")
