"""The blood in the root: its contrast and its noise."""

import numpy as np

from frame import AnatomyError, Image
from frame_aortic_root.sizing import RootSections

# Nothing in or beside a root is this dark but the padding outside a scanner's field of view.
_PADDING_HU = -700
_SD_PER_MEDIAN_DEVIATION = 1.4826


def require_in_view(image: Image, points: np.ndarray) -> None:
    values = image.sample(points)
    if np.isnan(values).any() or (values < _PADDING_HU).mean() > 0.02:
        raise AnatomyError("The aortic root is not wholly in view, from the annulus to the sinotubular junction.")


def in_view(image: Image, points: np.ndarray) -> bool:
    return bool((image.sample(points, _PADDING_HU - 1) > _PADDING_HU).all())


def blood(image: Image, sections: RootSections) -> tuple[float, float]:
    """The median and standard deviation of the voxels in a ball in the junction, which is clear of the cusps."""
    upright, junction = image.upright(), sections.junction
    centre, radius = junction.centre + 2 * junction.plane[:3, 2], 0.3 * junction.diameters()[0]
    box = upright.around(centre, radius / upright.spacing)
    distances = np.linalg.norm(box.position(np.indices(box.shape).T) - centre, axis=-1)
    values = box.array[distances <= max(radius, distances.min())].astype(float)
    median = float(np.median(values))
    return median, _SD_PER_MEDIAN_DEVIATION * float(np.median(np.abs(values - median)))
