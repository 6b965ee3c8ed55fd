"""A vessel's rings from a user's labels, which may be on only some slices."""

from dataclasses import replace

import numpy as np

from frame import AnatomyError, Case, Context, Image, Initialiser, InputError, Lesson, Model, Surface, label_image
from frame.geometry import arc_length, nearest_on
from frame_lymphatic.marked import Marked
from frame_lymphatic.rings import ANGLES, LABELS, interpolated, vessel_model
from frame_lymphatic.sampling import readable
from frame_lymphatic.smoothing import smooth_walls
from frame_lymphatic.tracking.overview import binned
from frame_lymphatic.tracking.tracker import Course, find_course

_MOST_FACES = 150_000
Slices = tuple[int, np.ndarray] | None


class GivenWalls(Initialiser):
    """Both walls of a hollow mask. A solid mask or a mesh is taken as the lumen."""

    kinds = ("surface",)

    def initialise(self, context: Context) -> Model:
        mask = context.segmentation
        if mask is None:
            raise InputError("This pipeline works on your own segmentation. Use `frame measure`.")
        if isinstance(mask, Surface):
            mask = label_image(Model({"inner": mask}), context.image)
        course = _course_in(mask, None)
        for doubt in course.doubts:
            context.flag(doubt)
        outward, inward = _faces(mask, None, course)
        sides = {"inner": inward, "outer": outward} if len(inward) > 0.3 * len(outward) else {"inner": outward}
        walls, known = _fitted(course, sides)
        rows = np.flatnonzero((known | ~mask.contains(walls["inner"])).mean(axis=1) > 0.1)
        return vessel_model({name: rings[rows[0] : rows[-1] + 1] for name, rings in walls.items()})


def marked_cases(lesson: Lesson) -> tuple[list[Marked], Lesson]:
    """And the lesson with the time that is then left."""
    marked, spent = [], lesson.clock()
    with lesson.progress("joining the labels into walls", len(lesson.cases)) as report:
        for number, case in enumerate(lesson.cases):
            report(number, "")
            try:
                marked.append(_marked(case))
            except AnatomyError as error:
                raise InputError(f"{case.name}: The labels do not form a tube. {error}") from error
    return marked, lesson.share(max(1 - spent(), 0.25))


def _marked(case: Case) -> Marked:
    labels = case.labels
    if labels is None:
        assert case.truth is not None
        meshes = {name: case.truth.structures[name] for name in LABELS}
        labels = label_image(replace(case.truth, structures=meshes, labels=LABELS, nested=True), case.image)
    lumen, whole = (Image(mask, labels.affine) for mask in (labels.array == LABELS["inner"], labels.array > 0))
    course = _course_in(whole, case.slices)
    sides = {name: _faces(mask, case.slices, course)[0] for name, mask in (("inner", lumen), ("outer", whole))}
    if not len(sides["inner"]) or np.median(sides["inner"][:, 2]) > 0.995 * np.median(sides["outer"][:, 2]):
        raise InputError(f"{case.name}: The lumen must be labelled 1, and the wall around it 2.")
    walls, known = _fitted(course, sides)
    return Marked(readable(case.image), walls, known)


def _course_in(mask: Image, slices: Slices) -> Course:
    """The tracker follows the mask's rim."""
    from scipy.ndimage import gaussian_filter

    array = _bridged(mask.array, *slices) if slices else mask.array
    side = max(float(np.cbrt(mask.spacing.prod() * array.size / 1e6)), mask.spacing.min())
    coarse = binned(Image(array, mask.affine), side)
    share = gaussian_filter(coarse.array, side / coarse.spacing[::-1], mode="nearest")
    return find_course(Image(share * (1 - share), coarse.affine), may_be_closed=True)


def _bridged(mask: np.ndarray, axis: int, labelled: np.ndarray) -> np.ndarray:
    """Fills the unlabelled slices by blending the signed distances of the two labelled ones around them."""
    from scipy.ndimage import distance_transform_edt

    planes = np.moveaxis(mask, axis, 0)
    depths = [np.float32(distance_transform_edt(own) - distance_transform_edt(~own)) for own in planes[labelled]]
    # Near the stack's ends the vessel goes on, if the labels run up to there.
    step = np.median(np.diff(labelled))
    reach = step if min(labelled[0], len(planes) - 1 - labelled[-1]) <= step else step / 2
    bridged = np.zeros_like(planes)
    for number in range(max(int(labelled[0] - reach), 0), min(int(labelled[-1] + reach) + 1, len(planes))):
        below, share = divmod(np.interp(number, labelled, np.arange(len(labelled))), 1)
        lower, upper = depths[int(below)], depths[min(int(below) + 1, len(depths) - 1)]
        bridged[number] = lower + share * (upper - lower) > 0
    return np.moveaxis(bridged, 0, axis)


def _faces(mask: Image, slices: Slices, course: Course) -> tuple[np.ndarray, np.ndarray]:
    """The mask's voxel faces that look away from the axis, and those that look at it, as (row, angle, radius)."""
    array, places, normals = mask.array.astype(bool, copy=False), [], []
    for axis in range(3):
        if not slices or axis != slices[0]:
            index = np.argwhere(np.diff(array, axis=axis))
            places.append((index + 0.5 * np.eye(3)[axis])[:, ::-1])
            normals.append(
                np.where(array[tuple(index.T)], 1, -1)[:, None] * mask.affine[:3, 2 - axis] / mask.spacing[2 - axis]
            )
    count = sum(map(len, places))
    chosen = np.random.default_rng(0).permutation(count)[:_MOST_FACES]
    points, facing = mask.position(np.vstack(places)[chosen]), np.vstack(normals)[chosen]

    centres, along = course.axis.centres, course.axis.distances
    distance = nearest_on(centres, points)[1]
    frames, spokes = interpolated(distance, along, course.axis.frames), points - interpolated(distance, along, centres)
    x, y, _ = np.einsum("nd,ndk->kn", spokes, frames)
    polar = np.column_stack(
        [np.interp(distance, along, np.arange(len(along))), np.arctan2(y, x) / (2 * np.pi) % 1 * ANGLES, np.hypot(x, y)]
    )
    outwards = (facing * spokes).sum(axis=1) / np.maximum(polar[:, 2], 1e-12)
    near = (distance > 0) & (distance < along[-1]) & (polar[:, 2] < 1.5 * course.radii[_cells(polar)])
    return polar[near & (outwards > 0.3)], polar[near & (outwards < -0.3)]


def _cells(polar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.rint(polar[:, 0]).astype(int), np.rint(polar[:, 1]).astype(int) % ANGLES


def _fitted(course: Course, sides: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Smooth rings through the faces, and the cells that hold any."""
    from scipy.ndimage import map_coordinates

    shape = course.radii.shape
    step = arc_length(course.axis.centres)[-1] / (shape[0] - 1) / course.radii.mean()
    cells = [np.ravel_multi_index(_cells(polar), shape) for polar in sides.values()]
    counts = [np.bincount(own, minlength=course.radii.size).reshape(shape) for own in cells]
    radii = [course.radii] * len(sides)
    for _ in range(2):
        targets = []
        for wall, polar, own, count in zip(radii, sides.values(), cells, counts, strict=True):
            misses = polar[:, 2] - map_coordinates(wall, polar[:, :2].T, order=1, mode="grid-wrap")
            targets.append(wall + np.bincount(own, misses, wall.size).reshape(shape) / np.maximum(count, 1))
        radii = smooth_walls(targets, [np.sqrt(count) for count in counts], step, 0.07, 0.12)
    return {name: course.axis.rings(own) for name, own in zip(sides, radii, strict=True)}, np.sum(counts, axis=0) > 0
