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
from frame.image import Image
from frame.masks import labelled_box, model_of_labels
from frame.model import Model

MAX_LABELS = 256
SUFFIXES = (*IMAGE_SUFFIXES, *MESH_SUFFIXES)


@dataclass(frozen=True)
class Segmentation:
    """`labels` is the mask, where there is one. `meshed` says that the surfaces came as meshes."""

    model: Model
    labels: Image | None = None
    meshed: bool = False


def stem(path: Path) -> str:
    """The name without a known suffix."""
    suffix = next((s for s in (*SUFFIXES, MARKUPS_SUFFIX) if path.name.lower().endswith(s)), "")
    return path.name[: len(path.name) - len(suffix)]


def structure_name(text: str) -> str:
    """A name that is safe as a file's name."""
    return re.sub(r"\W+", "_", text.strip().lower()).strip("_")[:60] or "structure"


def read_segmentation(path: Path, names: Mapping[int, str] | None = None) -> Segmentation:
    """`names` names a mask's values, and gives meshes theirs. Landmarks are read from NAME.mrk.json beside a file."""
    if not path.exists():
        raise InputError(f"{path.name} does not exist.")
    names = dict(names or {})
    if path.is_dir():
        found, markups = _read_folder(path, names), path / f"landmarks{MARKUPS_SUFFIX}"
    else:
        markups = path.with_name(stem(path) + MARKUPS_SUFFIX)
        if path.name.lower().endswith(MESH_SUFFIXES):
            found = _of_meshes({names[min(names)] if names else "structure": path}, names)
        else:
            labels = read_mask(path)
            values = {names.get(value, f"label_{value}"): value for value in mask_values(labels)}
            found = Segmentation(model_of_labels(labels, values), labels)
    return replace(found, model=replace(found.model, landmarks=read_markups(markups) if markups.is_file() else {}))


def mesh_files(folder: Path) -> dict[str, Path]:
    """One file for each name; where a mesh is there in several formats, the one that keeps most."""
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return {structure_name(stem(p)): p for suffix in MESH_SUFFIXES[::-1] for p in files if p.suffix.lower() == suffix}


def _read_folder(folder: Path, names: dict[int, str]) -> Segmentation:
    for index in (folder / "result.json", folder / "truth.json"):
        if index.is_file():
            try:
                names = {int(value): name for name, value in json.loads(index.read_bytes())["labels"].items()}
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{index.name} is damaged, or was not written by Frame.") from error
    meshes = mesh_files(folder)
    if not meshes:
        raise InputError(f"The folder {folder.name} holds no mesh ({', '.join(MESH_SUFFIXES)}).")
    mask = folder / "labels.nii.gz"
    return replace(_of_meshes(meshes, names), labels=read_mask(mask) if mask.is_file() else None)


def _of_meshes(files: Mapping[str, Path], names: Mapping[int, str]) -> Segmentation:
    values = {name: value for value, name in sorted(names.items()) if name in files}
    for name in sorted(files.keys() - values.keys()):
        values[name] = max([0, *names, *values.values()]) + 1
    return Segmentation(Model({name: read_mesh(files[name]) for name in values}, labels=values), meshed=True)


def read_mask(source: Any, spacing: np.ndarray | None = None) -> Image:
    mask = read_image(source, spacing)
    array = mask.array
    if (
        array.min() < 0
        or array.max() > 65535
        or (array.dtype.kind == "f" and np.abs(array - np.rint(array)).max() > 0.01)
    ):
        raise InputError(
            "A mask must hold whole numbers from 0 to 65535; this looks like an image or a probability map."
        )
    whole = np.rint(array) if array.dtype.kind == "f" else array
    return Image(whole.astype(np.min_scalar_type(int(whole.max())), copy=False), mask.affine)


def mask_values(labels: Image) -> list[int]:
    """But for the background."""
    present = np.flatnonzero(np.bincount(labelled_box(labels).array.ravel() if labels.array.any() else [0]))
    if len(present) > MAX_LABELS:
        raise InputError(
            f"The mask holds {len(present)} different values, over the limit of {MAX_LABELS}. Is it an image?"
        )
    return [int(value) for value in present if value]
