"""What a run found, and how it is saved."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frame.files.atomic import output_folder
from frame.findings import Findings, Measurement
from frame.image import Image
from frame.labels import label_image
from frame.mesh import Mesh
from frame.model import Model
from frame.units import MM_IN, LengthUnit

if TYPE_CHECKING:
    import pyvista

FORMAT = 1
_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Result:
    """`flags` are the reasons for the status `review`; `timings` are seconds a stage."""

    image: Image
    model: Model
    findings: Findings
    flags: Sequence[str]
    timings: Mapping[str, float]
    provenance: Mapping[str, Any]
    length_unit: LengthUnit = "mm"

    @property
    def measurements(self) -> Mapping[str, Measurement]:
        return self.findings.measurements

    @property
    def tables(self) -> Mapping[str, Sequence[Mapping[str, object]]]:
        return self.findings.tables

    @property
    def notes(self) -> Sequence[str]:
        return self.findings.notes

    @property
    def status(self) -> str:
        return "review" if self.flags else "ok"

    @property
    def landmarks(self) -> dict[str, list[float]]:
        return self.model.named_landmarks(self.length_unit)

    @cached_property
    def surfaces(self) -> dict[str, "pyvista.PolyData"]:
        """The structures and the quantifiers' meshes, in `length_unit`."""
        meshes = _meshes(self.model, self.findings.meshes, self.length_unit)
        return {name: mesh.to_pyvista() for name, mesh in meshes.items()}

    @cached_property
    def labels(self) -> Image:
        return label_image(self.model, self.image)

    def summary(self) -> dict[str, Any]:
        """The content of result.json, less the list of files."""
        return {
            "format": FORMAT,
            "status": self.status,
            "flags": list(self.flags),
            "notes": list(self.notes),
            "length_unit": self.length_unit,
            "measurements": measurement_records(self.measurements),
            "landmarks": self.landmarks,
            **label_record(self.model),
            "timings": {stage: round(seconds, _DECIMALS) for stage, seconds in self.timings.items()},
            "provenance": self.provenance,
        }

    def save(
        self, folder: str | Path, *, report: bool = True, dicom_seg: bool = False, overwrite: bool = False
    ) -> None:
        """Write what `frame run` writes. A folder that holds anything needs `overwrite`."""
        from frame.files.tables import write_table

        summary = self.summary()
        with output_folder(Path(folder), "result.json", overwrite) as draft:
            write_model(draft, self.model, self.labels, self.length_unit, self.findings.meshes)
            rows = [{"name": name, **record} for name, record in summary["measurements"].items()]
            write_table(draft / "measurements.csv", rows, ("name", "value", "unit", "reason", "uncertainty"))
            for name, table in self.tables.items():
                write_table(draft / f"{name}.csv", table, self.findings.columns.get(name, ()))
            if dicom_seg:
                from frame.files.dicom_seg import write_dicom_seg

                write_dicom_seg(draft / "segmentation.dcm", self.image, self.labels, summary["labels"])
            if report:
                from frame.report.run import render

                (draft / "report.html").write_text(render(self), "utf-8")
            write_index(draft, "result.json", summary)


def label_record(model: Model) -> dict[str, Any]:
    labels = {name: model.label(name) for name in model.structures}
    return {"labels": labels, **({"nested": True} if model.nested else {})}


def measurement_records(measurements: Mapping[str, Measurement]) -> dict[str, dict[str, Any]]:
    return {name: _record(one) for name, one in measurements.items()}


def _record(one: Measurement) -> dict[str, Any]:
    if one.value is None:
        return {"value": None, "unit": one.unit, "reason": one.reason}
    record = {"value": one.value if isinstance(one.value, int) else float(f"{one.value:.6g}"), "unit": one.unit}
    return record if one.uncertainty is None else record | {"uncertainty": float(f"{one.uncertainty:.3g}")}


def _meshes(model: Model, others: Mapping[str, Mesh], unit: LengthUnit) -> dict[str, Mesh]:
    meshes = {**others, **{name: model.surface(name).mesh() for name in model.structures}}
    return {name: mesh.scaled(1 / MM_IN[unit]) for name, mesh in meshes.items()}


def write_model(folder: Path, model: Model, labels: Image, unit: LengthUnit, others: Mapping[str, Mesh]) -> None:
    from frame.files.markups import write_markups
    from frame.files.meshes import write_mesh

    write_volume(folder, "labels", labels, unit)
    write_markups(folder / "landmarks.mrk.json", model.named_landmarks(unit), unit)
    for name, mesh in _meshes(model, others, unit).items():
        for suffix in ("vtp",) if mesh.faces is None else ("vtp", "stl"):
            write_mesh(folder / f"{name}.{suffix}", mesh)


def write_volume(folder: Path, name: str, image: Image, unit: LengthUnit) -> None:
    if unit == "um":
        from frame.files.ome_tiff import write_ome_tiff

        write_ome_tiff(folder / f"{name}.ome.tif", image)
    else:
        from frame.files.nifti import write_nifti

        write_nifti(folder / f"{name}.nii.gz", image)


def write_index(folder: Path, name: str, content: Mapping[str, Any]) -> None:
    files = sorted(path.name for path in folder.iterdir())
    (folder / name).write_text(json.dumps({**content, "files": files}, indent=2, allow_nan=False) + "\n", "utf-8")
