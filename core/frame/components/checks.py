"""Refusing images that a component was not made for."""

from frame.errors import AnatomyError
from frame.image import Image

# Any CT of a body holds fat, at about -100 HU, and water or denser tissue.
_FAT_HU, _WATER_HU = -30, 10


def require_hounsfield(image: Image) -> None:
    if image.modality not in (None, "CT"):
        raise AnatomyError(f"This pipeline needs CT, but the scan's modality is {image.modality}.")
    low, high = image.thumbnail.min(), image.thumbnail.max()
    if low > _FAT_HU or high < _WATER_HU:
        raise AnatomyError(
            f"This is not a CT in Hounsfield units: its values run from {low:.4g} to {high:.4g}, but fat is "
            "about -100 and blood above 0. MR, and CT that was windowed or normalised, cannot be measured."
        )
