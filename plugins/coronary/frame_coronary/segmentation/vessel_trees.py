"""The two trees of tubes that leave the aorta, with nothing learned (Wang 2011, section 3.2)."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from frame import AnatomyError, Context, Image, Initialiser, InputError, LevelSet, Model, Weights, require_intensity
from frame.geometry import affine, touching_voxels, unit, vesselness
from frame_coronary.segmentation.heart_mask import heart_mask
from frame_coronary.segmentation.hough_aorta import ascending_aorta
from frame_coronary.segmentation.origin import require_contrast
from frame_coronary.segmentation.skeleton import leaps, pieces_of

AORTA = "aorta by Hough circles"
_COARSE_MM, _FINE_MM, _SOFT_TISSUE_HU = 1.6, 0.6, 40.0
# From the lowest round section of the aorta, in LPS mm: a box that holds a large heart.
_HEART_BOX = np.array([[-60, -80, -135], [135, 90, 32]])
# No artery is as wide as a ball of this radius, so what holds one is a chamber or a great vessel.
_POOL_MM = 4.2
# Enhanced muscle stays below this. Noise, as a share of the blood's enhancement, above which the scan is smoothed.
_MUSCLE_HU, _NOISY = 125.0, 0.12
_MOST_ML, _CLEAR_HU = 15.0, 250.0
_RAY_MM, _DARKER = np.array([1.2, 1.9, 2.7, 3.6, 4.6]), 0.6
_ENCLOSED, _HEMMED_IN = 0.75, 0.6
_LEAST_TREE_MM, _GAP_MM, _OPEN = 15.0, 2.5, 0.2
_FORK_MM, _FORK_HEIGHT_MM = 6.0, 22.0
_AROUND = np.indices((3, 3, 3)).reshape(3, -1).T - 1


@dataclass(frozen=True, eq=False)
class Aorta:
    """`distance` is signed, to the blood in the root."""

    distance: Image
    centre: np.ndarray
    blood_hu: float

    def openness(self, points: np.ndarray, image: Image) -> np.ndarray:
        """Near 1 for a point beside the aorta with no wall between them, as at an ostium."""
        height, openness = self.distance.sample(points, fill=99), np.zeros(len(points))
        near = np.flatnonzero(height < 14)
        cores = self.distance.position(np.argwhere(self.distance.array < -_POOL_MM)[:, ::-1])
        inward = cores[cKDTree(cores).query(points[near])[1]] - points[near]
        if len(near):
            darkest = image.sample(points[near] + np.linspace(0, 1, 25)[:, None, None] * inward, 0).min(axis=0)
            openness[near] = (darkest / self.blood_hu).clip(max=0.85) - 0.04 * np.abs(height[near] - 1)
        return openness

    def rim_at(self, point: np.ndarray) -> np.ndarray:
        """Half a millimetre outside the blood nearest to `point`. A point that is far from the root stays."""
        height = self.distance.sample(point, fill=99)
        return point if height > _FORK_MM - 1 else point - (height - 0.5) * self.outward(point)

    def outward(self, points: np.ndarray) -> np.ndarray:
        ahead, behind = (self.distance.sample(points[..., None, :] + way * np.eye(3), fill=99) for way in (1, -1))
        return unit(ahead - behind)


class VesselTrees(Initialiser):
    """Masks the heart, filters it for tubes of blood, and keeps the largest tree on each side of the aorta."""

    kinds = ("level_set",)

    scales_mm: tuple[float, ...] = Field((0.7, 1.1, 1.7), min_length=1, max_length=8, description="Of the filter.")
    least_vesselness: float = Field(0.06, gt=0, lt=1, description="Below this, the filter's response is noise.")
    window: tuple[float, float] = Field(
        (0.3, 1.6), description="The least and the most enhancement of an artery, as shares of the aorta's."
    )
    voxel_mm: float = Field(0.4, ge=0.2, le=1, description="Of the level set.")

    def warm_up(self, weights: Weights) -> None:
        import frame.nn  # noqa: F401

    def initialise(self, context: Context) -> Model:
        if not all(0.2 <= scale <= 5 for scale in self.scales_mm):
            raise InputError("scales_mm must lie between 0.2 and 5.")
        image = context.image
        require_intensity(image, "hounsfield")
        coarse = _around_heart(image)
        bright = ndimage.uniform_filter((coarse.array > 100).astype(np.float32), int(60 / _COARSE_MM), mode="constant")
        heart = heart_mask(coarse.array, _COARSE_MM, np.array(np.unravel_index(bright.argmax(), bright.shape))[:0:-1])
        circles = ascending_aorta(coarse, heart)
        blood = float(np.median(image.sample(circles[:, None, :3] + 3 * _AROUND * [1, 1, 0], fill=0)))
        require_contrast(blood)

        inside = coarse.position(np.argwhere(heart)[:, ::-1])
        low, high = np.clip(circles[0, :3] + _HEART_BOX, inside.min(axis=0), inside.max(axis=0))
        fine = _resampled(image, low, high, _FINE_MM)
        fine.array[:] = (fine.array - _SOFT_TISSUE_HU) / (blood - _SOFT_TISSUE_HU)
        aorta = context.cache[AORTA] = _root(fine, circles, blood)
        if fine.around(circles[0, :3], 6).array.std() > _NOISY:
            ndimage.gaussian_filter(fine.array, 0.9, output=fine.array, truncate=2)
        noise = float(fine.around(circles[0, :3], 6).array.std())
        index, enclosure = self._tubes(fine, (_MUSCLE_HU - _SOFT_TISSUE_HU) / (blood - _SOFT_TISSUE_HU), noise)
        places = fine.position(index)
        in_heart = _nearest(Image(heart, coarse.affine), places)
        kept = in_heart & (enclosure >= _ENCLOSED)
        points, ostia = _trees(index[kept], places[kept], aorta, context)
        if len(ostia) < 2:
            # A wide left main may be hemmed in by the pulmonary trunk and the atrium. So is a chamber's rim.
            by_root = np.abs(aorta.distance.sample(places, fill=99) - 6) < 5
            kept |= in_heart & by_root & (enclosure >= _HEMMED_IN)
            again = _trees(index[kept], places[kept], aorta, context)
            points, ostia = again if len(again[1]) > len(ostia) else (points, ostia)
        if not ostia:
            raise AnatomyError("No coronary artery could be followed from the aorta.")

        if len(points) * _FINE_MM**3 > 1000 * _MOST_ML:
            raise AnatomyError("The arteries cannot be told from what is around them. Try the pipeline coronary.")
        context.flag("This method tells plaque and veins poorly from the lumen. Check each stenosis in the report.")
        if blood < _CLEAR_HU:
            context.flag(f"The contrast is weak for this method ({blood:.0f} HU), so the lumen may leak. Check it.")

        voxels = cKDTree(points)
        lumen = LevelSet.from_function(
            lambda at: voxels.query(at, eps=0.1)[0] - 0.9 * _FINE_MM, np.vstack([points - 1, points + 1]), self.voxel_mm
        )
        return Model({"lumen": lumen}, ostia)

    def _tubes(self, fine: Image, muscle: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
        """The voxels whose response is over 90 % of their neighbourhood's median, and how enclosed each is."""
        # Clipping keeps the borders of lung, fat and calcium from outshining the arteries.
        response = vesselness(fine.array.clip(-0.1, 1.2), _FINE_MM, self.scales_mm, contrast=0.12)
        response[[0, -1]], response[:, [0, -1]], response[..., [0, -1]] = 0, 0, 0
        flat = np.flatnonzero(response > self.least_vesselness)
        low, high = max(self.window[0], muscle), self.window[1]
        values, flattened = fine.array.ravel()[flat], response.ravel()
        flattened[flat] *= (1 + np.tanh(12 * (values - low))) * (1 - np.tanh(3 * (values - high))) / 4
        flat = flat[flattened[flat] > self.least_vesselness]
        around = flattened[flat[:, None] + _AROUND @ (np.array(response.strides) // response.itemsize)]
        flat = flat[flattened[flat] > 0.9 * np.partition(around, 13, axis=1)[:, 13]]
        return np.column_stack(np.unravel_index(flat, response.shape)[::-1]), _enclosure(fine.array, flat, noise)


def _resampled(image: Image, low: np.ndarray, high: np.ndarray, voxel: float) -> Image:
    from frame.nn import resample

    shape, grid = tuple(int(side) + 1 for side in (high - low) / voxel), affine(voxel, low)
    return Image(resample(image, grid, shape, "hounsfield").numpy(), grid)


def _around_heart(image: Image) -> Image:
    low, high = image.corners.min(axis=0), image.corners.max(axis=0)
    if (high - low).min() < 30 or (high - low).max() > 2500:
        raise AnatomyError("The scan is too small or too large to show a heart. Check its voxel size.")
    middle, reach = (low + high) / 2, np.array([130, 130, 400])
    return _resampled(image, np.maximum(low, middle - reach), np.minimum(high, middle + reach), _COARSE_MM)


def _nearest(field: Image, points: np.ndarray) -> np.ndarray:
    return field.array[tuple(np.rint(field.index(points)).clip(0, field.shape - 1).astype(int).T[::-1])]


def _enclosure(values: np.ndarray, flat: np.ndarray, noise: float) -> np.ndarray:
    """The share of rays from each voxel that soon meet something darker. The filter also answers to rims and noise."""
    directions = unit(np.delete(_AROUND, 13, axis=0))
    steps = np.rint(directions[:, None] * _RAY_MM[:, None] / _FINE_MM).astype(int) @ (np.array(values.strides) // 4)
    own, escapes = values.take(flat).clip(max=1), np.zeros(len(flat), int)
    limit = np.minimum(_DARKER * own, own - 4.5 * noise)
    for ray in steps:
        escapes += values.take(ray[:, None] + flat, mode="clip").min(axis=0) < limit
    return escapes / len(steps)


def _root(fine: Image, circles: np.ndarray, blood_hu: float) -> Aorta:
    """The sinuses are not round, so the aorta is followed down from its circles as a pool of blood."""
    box = fine.around(circles[0, :3] + np.array([[-32, -34, -46], [52, 38, 28]]), 0)
    smooth = ndimage.uniform_filter(box.array, 3)[::2, ::2, ::2]
    grid, voxel = box.affine @ affine(2.0), 2 * _FINE_MM
    cores = ndimage.distance_transform_edt(np.abs(smooth - 1.1) < 0.4) * voxel > _POOL_MM
    labels = Image(ndimage.label(cores)[0], grid)
    own = _nearest(labels, circles[:4, :3])
    if not own.any():
        raise AnatomyError("The aortic root was not found below the ascending aorta.")
    distance = ndimage.distance_transform_edt(~np.isin(labels.array, own[own > 0])) * voxel - _POOL_MM - 0.3
    return Aorta(Image(distance, grid), circles[0, :3], blood_hu)


def _trees(
    index: np.ndarray, points: np.ndarray, aorta: Aorta, context: Context
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The voxels of the two trees, and their ostia."""
    piece = pieces_of(len(index), *touching_voxels(index))
    large = np.bincount(piece)[piece] >= 12
    points, piece = points[large], piece[large]
    # The filter fades at a bifurcation or a narrowing, so pieces that nearly touch are one tree.
    piece = pieces_of(len(index), *piece[leaps(points, piece, _GAP_MM)])[piece]
    piece = pieces_of(len(index), *_forks(points, piece, aorta, context.image))[piece]
    sizes, openness = np.bincount(piece), aorta.openness(points, context.image)
    lengths = np.zeros(len(sizes))
    for number in np.flatnonzero(sizes):
        lengths[number] = np.ptp(points[piece == number], axis=0).max()
    up, facing = points[:, 2] - aorta.centre[2], aorta.outward(points)
    leftward = facing[:, 1] + 0.45 * facing[:, 0] > 0
    kept, ostia = np.zeros(len(points), bool), {}
    for name, side in (("ostium_left", leftward), ("ostium_right", ~leftward)):
        merit = np.where(side & (up > -42) & (up < 22), openness, 0)
        merit[kept] /= 2  # the LAD may pass close to the right sinus
        if name in context.landmarks:
            merit = 1 - np.linalg.norm(points - context.landmarks[name], axis=1) / 10
        if (near := np.flatnonzero((merit > _OPEN) & (lengths[piece] >= _LEAST_TREE_MM))).size:
            own = piece == piece[near[(np.sqrt(sizes[piece[near]]) * merit[near] ** 5).argmax()]]
            kept, ostia[name] = kept | own, aorta.rim_at(_opening(points[own], merit[own]))
    return points[kept], ostia


def _forks(points: np.ndarray, piece: np.ndarray, aorta: Aorta, image: Image) -> np.ndarray:
    """Pairs of pieces near the root with only blood between them. The left main's fork is too wide for the filter."""
    height = aorta.distance.sample(points, fill=99)
    near = np.flatnonzero((height > 2) & (height < _FORK_HEIGHT_MM))
    pairs = near[leaps(points[near], piece[near], _FORK_MM)]
    start, end = points[pairs]
    between = image.sample(start + np.linspace(0, 1, 10)[:, None, None] * (end - start), 0) / aorta.blood_hu
    return piece[pairs[:, (np.abs(between - 1) < 0.25).all(axis=0)]]


def _opening(points: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Many voxels are nearly as open as the best, so noise would choose among them. This is their middle one."""
    weights = np.maximum(merit - merit.max() + 0.25, 0)
    points, weights = points[weights > 0], weights[weights > 0]
    return points[(cdist(points, points) @ weights).argmin()]
