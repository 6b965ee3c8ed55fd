"""Reading a segmentation: a mask, a mesh, or a folder such as `frame run` writes."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import InputError
from frame.files.images import IMAGE_SUFFIXES, read_image
from frame.files.markups import MARKUPS_SUFFIX, read_markups
from frame.files.meshes import MESH_SUFFIXES, read_mesh
from frame.files.microscopy import is_microscopy
from frame.image import Image
from frame.masks import labelled_box, model_of_labels
from frame.model import Model
from frame.units import MM_IN, LengthUnit

MAX_LABELS = 256
SUFFIXES = (*IMAGE_SUFFIXES, *MESH_SUFFIXES)


@dataclass(frozen=True)
class Segmentation:
    """`labels` is the mask, where there is one. `meshed` says that the surfaces came as meshes.

    Where only some slices are labelled, `slices` is their array axis and their numbers. `unit` is the files' own.
    """

    model: Model
    labels: Image | None = None
    meshed: bool = False
    slices: tuple[int, np.ndarray] | None = None
    unit: LengthUnit = "mm"

    @property
    def names(self) -> list[str]:
        """Of its structures, also where the model has only their values and no surfaces."""
        return list(self.model.structures or self.model.labels)


def stem(path: Path) -> str:
    """The name without a known suffix."""
    suffix = next((s for s in (*SUFFIXES, MARKUPS_SUFFIX) if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)]


def structure_name(text: str) -> str:
    """A name that is safe as a file's name."""
    return re.sub(r"\W+", "_", text.strip().lower()).strip("_")[:60] or "structure"


def read_segmentation(
    path: Path,
    names: Mapping[int, str] | None = None,
    *,
    spacing: np.ndarray | None = None,
    surfaces: bool = True,
    unit: LengthUnit = "mm",
) -> Segmentation:
    """`names` names a mask's values, and gives meshes theirs. Landmarks are read from NAME.mrk.json beside a file.

    `spacing` replaces a mask's own. Without `surfaces`, or if
    only some slices are labelled, a mask's model has only the labels' values. `unit` is that of meshes which no
    result.json lies beside.
    """
    if not path.exists():
        raise InputError(f"{path.name} does not exist.")
    names = dict(names or {})
    if path.is_dir() and not is_microscopy(path):
        found, markups = _read_folder(path, names, unit), path / f"landmarks{MARKUPS_SUFFIX}"
    else:
        markups = path.with_name(stem(path) + MARKUPS_SUFFIX)
        if path.name.lower().endswith(MESH_SUFFIXES):
            own = _index(path.parent).get("length_unit", unit)
            found = _of_meshes({names[min(names)] if names else "structure": path}, names, own)
        else:
            found = _of_mask(path, names, spacing, surfaces)
    return replace(found, model=replace(found.model, landmarks=read_markups(markups) if markups.is_file() else {}))


def _of_mask(path: Path, names: Mapping[int, str], spacing: np.ndarray | None, surfaces: bool) -> Segmentation:
    labels = read_mask(path, spacing)
    values = {names.get(value, f"label_{value}"): value for value in mask_values(labels)}
    slices = labelled_slices(labels)
    model = model_of_labels(labels, values) if surfaces and not slices else Model({}, labels=values)
    return Segmentation(model, labels, slices=slices, unit="um" if is_microscopy(path) else "mm")


def labelled_slices(labels: Image) -> tuple[int, np.ndarray] | None:
    """The array axis and the numbers of the labelled slices, if most of them lie alone between empty ones."""
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        numbers = np.flatnonzero(labels.array.any(axis=others))
        if len(numbers) > 1 and np.mean(np.diff(numbers) > 1) > 0.5:
            return axis, numbers
    return None


def mesh_files(folder: Path) -> dict[str, Path]:
    """One file for each name; where a mesh is there in several formats, the one that keeps most."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return {structure_name(stem(p)): p for suffix in MESH_SUFFIXES[::-1] for p in files if p.suffix.lower() == suffix}


def _index(folder: Path) -> dict[str, Any]:
    """What a run's or a phantom's folder says of its files; nothing for any other folder."""
    for index in (folder / "result.json", folder / "truth.json"):
        if index.is_file():
            try:
                content = json.loads(index.read_bytes())
                names = {int(value): name for name, value in content["labels"].items()}
                unit = {"mm": "mm", "um": "um"}[content.get("length_unit", "mm")]
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{index.name} is damaged, or was not written by Frame.") from error
            return {"names": names, "length_unit": unit, "nested": bool(content.get("nested"))}
    return {}


def _read_folder(folder: Path, names: dict[int, str], unit: LengthUnit) -> Segmentation:
    index, meshes = _index(folder), mesh_files(folder)
    if index:  # its other meshes are a quantifier's, such as centrelines
        names = index["names"]
        meshes = {name: path for name, path in meshes.items() if name in names.values()}
    if not meshes:
        raise InputError(f"The folder {folder.name} holds no mesh ({', '.join(MESH_SUFFIXES)}).")
    found = _of_meshes(meshes, names, index.get("length_unit", unit))
    mask = next((path for name in ("labels.nii.gz", "labels.ome.tif") if (path := folder / name).is_file()), None)
    model = replace(found.model, nested=index.get("nested", False))
    return replace(found, model=model, labels=read_mask(mask) if mask else None)


def _of_meshes(files: Mapping[str, Path], names: Mapping[int, str], unit: LengthUnit) -> Segmentation:
    values = {name: value for value, name in sorted(names.items()) if name in files}
    for name in sorted(files.keys() - values.keys()):
        values[name] = max([0, *names, *values.values()]) + 1
    meshes = {name: read_mesh(files[name]) for name in values}
    in_mm = {name: mesh.with_vertices(MM_IN[unit] * mesh.vertices) for name, mesh in meshes.items()}
    return Segmentation(Model(in_mm, labels=values), meshed=True, unit=unit)


def read_mask(source: Any, spacing: np.ndarray | None = None) -> Image:
    mask = read_image(source, spacing)
    array = mask.array
    # Slice by slice, since a mask saved as doubles is large and mostly empty.
    filled = [z for z, plane in enumerate(array) if plane.any()]
    highest = max((array[z].max() for z in filled), default=0)
    whole = np.zeros(array.shape, np.uint8 if highest < 255.5 else np.uint16)
    for z in filled:
        rows = np.flatnonzero(array[z].any(axis=1))
        values = array[z, rows].astype(np.float32)
        if values.min() < 0 or highest > 65535 or np.abs(values - np.rint(values)).max() > 0.01:
            raise InputError(
                "A mask must hold whole numbers from 0 to 65535; this looks like an image or a probability map."
            )
        whole[z, rows] = np.rint(values)
    return Image(whole, mask.affine)


def mask_values(labels: Image) -> list[int]:
    """But for the background."""
    present = np.flatnonzero(_counts(labelled_box(labels).array) if labels.array.any() else [1])
    if len(present) > MAX_LABELS:
        raise InputError(
            f"The mask holds {len(present)} different values, over the limit of {MAX_LABELS}. Is it an image?"
        )
    return [int(value) for value in present if value]


def _counts(array: np.ndarray) -> np.ndarray:
    """Slice by slice, since `bincount` makes a copy eight times the size."""
    length = int(array.max()) + 1
    return np.sum([np.bincount(plane.ravel(), minlength=length) for plane in array], axis=0)
