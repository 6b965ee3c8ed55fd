"""The blood in the root: its contrast and its noise."""

import numpy as np

from frame import AnatomyError, Image
from frame_aortic_root.sizing import RootSections

# Nothing in or beside a root is this dark but the padding outside a scanner's field of view.
_PADDING_HU = -700
# Low enough to lie below any calcium.
_QUANTILE, _SD_AT_QUANTILE = 0.7, 0.524


def require_in_view(image: Image, points: np.ndarray) -> None:
    values = image.sample(points)
    if np.isnan(values).any() or (values < _PADDING_HU).mean() > 0.02:
        raise AnatomyError("The aortic root is not wholly in view, from the annulus to the sinotubular junction.")


def in_view(image: Image, points: np.ndarray) -> bool:
    return bool((image.sample(points, _PADDING_HU - 1) > _PADDING_HU).all())


def blood(image: Image, sections: RootSections) -> tuple[float, float]:
    """The median of the voxels in the junction, which is clear of the cusps, and how far blood strays above it.

    The second is a standard deviation, of noise and of uneven contrast all along the root's axis.
    """
    junction = sections.junction
    clear = _ball(image, junction.centre + 2 * junction.plane[:3, 2], 0.3 * junction.diameters()[0])
    median, radius = float(np.median(clear)), 0.35 * sections.annulus.diameters()[0]
    others = (_ball(image, contour.centre, radius) for contour in (sections.annulus, sections.sinus))
    return median, max(float(np.quantile(values, _QUANTILE)) - median for values in (clear, *others)) / _SD_AT_QUANTILE


def _ball(image: Image, centre: np.ndarray, radius: float) -> np.ndarray:
    box = image.around(centre, radius / image.spacing)
    distances = np.linalg.norm(box.position(np.indices(box.shape.tolist()).T) - centre, axis=-1)
    return box.array[distances <= max(radius, distances.min())].astype(float)
