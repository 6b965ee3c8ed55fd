"""Turning a label image into surfaces."""

from collections.abc import Mapping

import numpy as np

from frame.geometry import affine, surface_nets, without_unused
from frame.image import Image
from frame.model import Model
from frame.surface import Surface

_MAX_CELLS_ACROSS = 200


def labelled_box(labels: Image) -> Image:
    """A view of the box around all that is not background."""
    spans = [np.flatnonzero(labels.array.any(axis=others))[[0, -1]] for others in ((0, 1), (0, 2), (1, 2))]
    return labels.around(labels.position(np.transpose(spans)), 0)


def model_of_labels(labels: Image, values: Mapping[str, int], most_across: int = _MAX_CELLS_ACROSS) -> Model:
    """A smooth surface for each named value that the image holds. Those that touch share a face."""
    if not labels.array.any():
        return Model({})
    box = labelled_box(labels.upright())
    stride = -(-box.shape // most_across)
    box = Image(box.array[:: stride[2], :: stride[1], :: stride[0]], box.affine @ affine(stride))
    present = {name: value for name, value in values.items() if (box.array == value).any()}
    if not present:
        return Model({})
    index, faces = surface_nets(box.array, list(present.values()))
    vertices = box.position(index)
    return Model(
        {name: Surface(*without_unused(vertices, own)) for name, own in zip(present, faces, strict=True)},
        labels=present,
    )
