"""What an input holds, for `frame inspect`."""

from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import InputError
from frame.files.formats import format_of, suffix_of
from frame.files.images import read_image, readable
from frame.files.limits import NO_VOXEL_SIZE
from frame.files.microscopy import describe_microscopy


def inspect(source: str | Path) -> dict[str, Any]:
    """The input's `format`, its `volumes` with the options that choose each, and the files that were `passed_over`.

    A volume that cannot be read has a `problem`. Raises `InputError` if there is no volume at all.
    """
    path = Path(source)
    with readable():
        kind = format_of(path)
        if kind == "dicom":
            from frame.files.dicom.description import describe_dicom

            return describe_dicom(path)
        name = (suffix_of(path) or "tif").lstrip(".")
        if kind == "microscopy":
            return {"format": name, "volumes": describe_microscopy(path), "passed_over": {}}
        return {"format": name, "volumes": [_described(path)], "passed_over": {}}


def _described(path: Path) -> dict[str, Any]:
    try:
        image, stated = read_image(path), True
    except InputError as error:
        if str(error) != NO_VOXEL_SIZE:
            raise
        image, stated = read_image(path, (1, 1, 1)), False
    towards = [
        ("RL", "AP", "IS")[row][int(axis[row] > 0)]
        for axis in image.affine[:3, :3].T
        for row in [np.abs(axis).argmax()]
    ]
    return {
        "size": image.shape.tolist(),
        "spacing": image.spacing.round(6).tolist() if stated else None,
        "axes": "".join(towards),
        "type": image.array.dtype.name,
        "lowest": float(image.array.min()),
        "highest": float(image.array.max()),
        "notes": [*image.notes, *image.flags, *([] if stated else [NO_VOXEL_SIZE])],
    }
