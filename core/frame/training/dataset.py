"""A folder of labelled scans: Decathlon, nnU-Net, or plain images/ and labels/."""

import hashlib
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from frame.errors import InputError
from frame.files.images import read_image
from frame.files.markups import MARKUPS_SUFFIX, read_markups
from frame.files.microscopy import is_microscopy
from frame.files.segmentations import SUFFIXES, Segmentation, read_segmentation, stem, structure_name
from frame.image import Image
from frame.progress import Progress, silent
from frame.units import LengthUnit

_CHANNEL = re.compile(r"_(\d{4})$")
_MAX_DESCRIPTION_BYTES = 64 << 20
_KEPT_IN_MEMORY_BYTES = 8 << 20


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    image: Image
    truth: Segmentation


@dataclass(frozen=True)
class Reading:
    """How a data set is read. `spacing`, in mm, and `channel` are its images', and `unit` its meshes'.

    `fixed` is for a pipeline that knows its own labels: masks then stay masks, and may leave slices unlabelled.
    """

    spacing: np.ndarray | None = None
    channel: int | None = None
    unit: LengthUnit = "mm"
    fixed: bool = False


def read_dataset(
    folder: Path, names: Mapping[int, str] | None = None, progress: Progress = silent, reading: Reading | None = None
) -> list[Subject]:
    """Every case, in the order of their names; or an error that lists every fault.

    `names` names the labels' values where dataset.json does not, or always if they are fixed.
    """
    reading = reading or Reading()
    images, labels = (_subfolder(folder, f"{kind}Tr", kind) for kind in ("images", "labels"))
    described = dict(names or {}) if reading.fixed else _label_names(folder / "dataset.json")
    label_files, faults = _by_name(labels), []
    image_files: dict[str, list[Path]] = defaultdict(list)
    for name, paths in _by_name(images).items():
        image_files[name if name in label_files else _CHANNEL.sub("", name)] += paths
    cases, subjects = sorted(image_files.keys() | label_files.keys()), []
    with progress("reading the data set", len(cases)) as report:
        for done, name in enumerate(cases):
            report(done, "")
            try:
                subject = _subject(name, image_files[name], label_files[name], described or names, folder, reading)
                subjects.append(subject)
                faults += [f"{name}: {fault}" for fault in _faults(subject, described, reading.fixed)]
            except InputError as error:
                faults.append(f"{name}: {error}")
    structures = dict.fromkeys(name for subject in subjects for name in subject.truth.names)
    expected = [name for name in structures if not described or name in described.values()]
    for subject in subjects:
        own = subject.truth.names
        if own and reading.fixed and (missing := [f"{n} ({v})" for v, n in described.items() if n not in own]):
            faults.append(f"{subject.name}: The label lacks {', '.join(missing)}, which the pipeline learns from.")
        elif own and (missing := [name for name in expected if name not in own]):
            faults.append(f"{subject.name}: The label lacks {', '.join(missing)}, which other cases have.")
    if faults:
        raise InputError("\n  ".join([f"The data set has {len(faults)} fault(s):", *sorted(faults)]))
    if len(subjects) < (1 if reading.fixed else 2):
        raise InputError(
            f"The data set needs at least {'one labelled scan' if reading.fixed else 'two labelled scans'}."
        )
    return subjects


def fingerprint(subjects: Sequence[Subject]) -> str:
    """Changes with any image, label or landmark, and says nothing of the cases' names."""
    digest = hashlib.sha256()
    for subject in subjects:
        model = subject.truth.model
        digest.update(f"{subject.image.digest}{model.named_landmarks()}{dict(model.labels)}".encode())
        for name in model.structures:
            digest.update(model.surface(name).vertices.round(3).tobytes())
        if subject.truth.labels and not model.structures:
            digest.update(subject.truth.labels.digest.encode())
    return digest.hexdigest()


def _subfolder(folder: Path, *names: str) -> Path:
    present = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()} if folder.is_dir() else {}
    for name in names:
        if name.lower() in present:
            return present[name.lower()]
    raise InputError(f"A data set is a folder that holds {' or '.join(f'{name}/' for name in names)}, and this is not.")


def _by_name(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and (path.is_dir() or path.name.lower().endswith(SUFFIXES)):
            found[stem(path)].append(path)
    return found


def _label_names(path: Path) -> dict[int, str]:
    """The Decathlon gives {value: name}, and nnU-Net {name: value}."""
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > _MAX_DESCRIPTION_BYTES:
            raise InputError("dataset.json is over 64 MiB.")
        description = {key.strip().lower(): value for key, value in json.loads(path.read_bytes()).items()}
        pairs = [
            (k, v) if k.strip().isdecimal() and isinstance(v, str) else (v, k)
            for k, v in description.get("labels", {}).items()
        ]
        if any(isinstance(value, list) or name.lower() == "ignore" for value, name in pairs):
            raise InputError("dataset.json has regions or an ignore label. Give each structure one value of its own.")
        if not all(float(value).is_integer() for value, _ in pairs):
            raise InputError("dataset.json has a label whose value is not a whole number.")
        names = {int(value): structure_name(name) for value, name in pairs if int(value)}
    except (OSError, ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"dataset.json cannot be read: {error}") from error
    if len(set(names.values())) < len(names):
        raise InputError("dataset.json gives two labels the same name.")
    return names


def _subject(
    name: str, images: list[Path], labels: list[Path], names: Mapping[int, str] | None, folder: Path, reading: Reading
) -> Subject:
    if not images or not labels:
        raise InputError("The label is missing." if images else "The image is missing.")
    if len(images) > 1 or len(labels) > 1:
        raise InputError("There are several files or channels, where one is needed.")
    image = read_image(images[0], reading.spacing, channel=reading.channel)
    truth = read_segmentation(
        labels[0],
        names,
        spacing=image.spacing if reading.spacing is not None or is_microscopy(labels[0]) else None,
        surfaces=not reading.fixed,
        unit=reading.unit,
    )
    markups = folder / "landmarks" / (name + MARKUPS_SUFFIX)
    if markups.is_file():
        truth = replace(truth, model=replace(truth.model, landmarks=read_markups(markups)))
    return Subject(
        name, _spilled(replace(image, frames=())), replace(truth, labels=truth.labels and _spilled(truth.labels))
    )


def _spilled(image: Image) -> Image:
    """A large image moves to a temporary file, so that a data set need not fit in memory."""
    if image.array.nbytes <= _KEPT_IN_MEMORY_BYTES:
        return image
    with tempfile.TemporaryFile() as file:
        array = np.memmap(file, image.array.dtype, "w+", shape=image.array.shape)
    array[:] = image.array
    return replace(image, array=array)


def _faults(subject: Subject, described: Mapping[int, str], fixed: bool) -> list[str]:
    image, labels, model = subject.image, subject.truth.labels, subject.truth.model
    if not subject.truth.names:
        return ["The label is empty."]
    if subject.truth.slices and not fixed:
        return ["Only some slices are labelled, and this pipeline needs all of them."]
    faults = []
    if described and (strangers := [name for name in subject.truth.names if name not in described.values()]):
        known = ", ".join(f"{name} ({value})" for value, name in described.items())
        lister = f"is not among the pipeline's {known}" if fixed else "dataset.json does not list"
        faults.append(f"The label holds {', '.join(strangers)}, which {lister}.")
    if labels and not labels.same_grid(image):
        grids = [
            f"{'x'.join(map(str, i.shape))} of {i.spacing.round(3).tolist()} mm at {i.affine[:3, 3].round(1).tolist()}"
            for i in (image, labels)
        ]
        return [*faults, f"The grids differ: the image is {grids[0]}, the label {grids[1]}."]
    astray = [
        name for name in model.structures if not labels and image.contains(model.surface(name).vertices).mean() < 0.5
    ]
    astray += [name for name, point in model.landmarks.items() if not image.contains(point)]
    if astray:
        faults.append(f"Outside the image: {', '.join(astray)}. Coordinates must be LPS millimetres.")
    return faults
