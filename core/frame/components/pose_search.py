"""What every pose search shares: the grid that it searches, and when it gives up."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from frame.errors import AnatomyError, InputError
from frame.geometry import affine, fit_similarity, scale_of, transform
from frame.image import Image
from frame.model import Model
from frame.stages import Context, Initialiser
from frame.template import Template

_MAX_SEARCH_VOXELS = 2e7
# How far a given landmark may lie from the placed template's, as a share of its size.
_MOST_MISFIT = 0.3
# No mirrored scan has been seen to reach this confidence.
_BEYOND_DOUBT = 0.975
# Any CT of a body holds fat, at about -100 HU, and water or denser tissue.
_FAT_HU, _WATER_HU = -30, 10


class PoseSearch(Initialiser):
    kinds = ("surface",)

    anatomy: str = Field("the anatomy", description="What messages call the thing searched for.")
    candidates: int = Field(3, ge=1, le=20, description="How many coarse positions to try at most.")
    refuse_below: float = Field(0.5, ge=0, le=1, description="The confidence under which nothing was found.")
    review_below: float = Field(0.7, ge=0, le=1, description="The confidence under which the fit is doubtful.")
    review_above_degrees: float = Field(180, gt=0, le=180, description="The largest usual turn from the mean pose.")
    review_mirrored: Literal["x", "y", "z"] | None = Field(
        None, description="An axis across which the anatomy is nearly symmetric. A likelier mirror image is flagged."
    )

    @abstractmethod
    def search(self, template: Template, context: Context) -> tuple[np.ndarray, float]:
        """The likeliest pose, and a confidence from 0 to 1."""

    def initialise(self, context: Context) -> Model:
        """Three of the user's landmarks replace the search."""
        template = Template.load(context.weights)
        given = {name: point for name, point in context.landmarks.items() if name in template.anchors}
        if len(given) >= 3:
            pose, confidence = self._pose_through(template, given), 1.0
        elif context.has_scan:
            pose, confidence = self.search(template, context)
            unsure = self.review_below <= confidence < _BEYOND_DOUBT
            if unsure and self._mirrored_confidence(template, pose, context) > confidence:
                context.flag(
                    f"The scan's mirror image looks more like {self.anatomy} than the scan does. Check that its "
                    "orientation is right, or left and right are swapped."
                )
        else:
            raise InputError(f"To place {self.anatomy}, give the scan with --image, or three of its --landmarks.")
        if confidence < self.refuse_below:
            raise AnatomyError(
                f"Could not find {self.anatomy}: it is not in view, or looks unlike the scans that the weights "
                f"were trained on (confidence {confidence:.2f}, where {self.refuse_below} is needed)."
            )
        if confidence < self.review_below:
            context.flag(f"The pose of {self.anatomy} is doubtful (confidence {confidence:.2f}). Check the contours.")
        turn = np.trace(template.usual_pose[:3, :3].T @ pose[:3, :3]) / scale_of(pose)
        if (degrees := np.degrees(np.arccos(np.clip((turn - 1) / 2, -1, 1)))) > self.review_above_degrees:
            context.flag(
                f"The pose of {self.anatomy} is {degrees:.0f} degrees from the usual one. Check that the scan's "
                "orientation is right, and with it the landmarks' names."
            )
        return template.instance(pose)

    def _mirrored_confidence(self, template: Template, pose: np.ndarray, context: Context) -> float:
        if self.review_mirrored is None:
            return 0.0
        near = context.image.around(pose[:3, 3], template.size_mm * scale_of(pose) / context.image.spacing)
        mirror = affine([-1 if axis == self.review_mirrored else 1 for axis in "xyz"])
        mirrored = Context(Image(near.array, mirror @ near.affine), context.weights, context.device)
        try:
            return self.model_copy(update={"candidates": 1}).search(template, mirrored)[1]
        except AnatomyError:  # so small a part of a CT may hold no fat
            return 0.0

    def _pose_through(self, template: Template, given: dict[str, np.ndarray]) -> np.ndarray:
        usual, points = np.array([template.mean.landmarks[name] for name in given]), np.array(list(given.values()))
        pose = fit_similarity(usual, points)
        misfit = np.linalg.norm(transform(pose, usual) - points, axis=1).max()
        if not 0.5 < scale_of(pose) < 2 or misfit > _MOST_MISFIT * template.size_mm * scale_of(pose):
            raise InputError(f"The landmarks do not lie as those of {self.anatomy} do. Check their names and unit.")
        return pose


def whole_image(image: Image, voxel_mm: float, multiple: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """The centre, as a pose, and the shape of an LPS grid that covers the image."""
    extent = np.ptp(image.corners, axis=0)
    shape = multiple * np.ceil(extent / voxel_mm / multiple + 0.5)
    if shape.prod() > _MAX_SEARCH_VOXELS:
        size = " x ".join(f"{side:.0f}" for side in extent)
        raise InputError(f"The image spans {size} mm, too much to search. Check its voxel size.")
    return affine(shift=image.corners.mean(axis=0)), tuple(int(side) for side in shape)


def cube_for(images: list[Image], voxel_mm: float, most: int) -> tuple[int, ...]:
    """The shape of a training crop: `most` voxels a side, unless every image fits in fewer."""
    longest = max(float(np.ptp(image.corners, axis=0).max()) for image in images)
    return (int(np.clip(8 * np.ceil(1.1 * longest / voxel_mm / 8), 24, most)),) * 3


def anywhere(rng: np.random.Generator, image: Image) -> np.ndarray:
    """A random position in the image, as a pose."""
    return affine(shift=image.position(rng.random(3) * (image.shape - 1)))


def why_not_hounsfield(image: Image) -> str | None:
    if image.modality not in (None, "CT"):
        return f"This pipeline needs CT, but the scan's modality is {image.modality}."
    low, high = image.thumbnail.min(), image.thumbnail.max()
    if low > _FAT_HU or high < _WATER_HU:
        return (
            f"This is not a CT in Hounsfield units: its values run from {low:.4g} to {high:.4g}, but fat is "
            "about -100 and blood above 0. MR, and CT that was windowed or normalised, cannot be measured."
        )
    return None


def require_intensity(image: Image, intensity: str) -> None:
    if intensity == "hounsfield" and (reason := why_not_hounsfield(image)):
        raise AnatomyError(reason)
