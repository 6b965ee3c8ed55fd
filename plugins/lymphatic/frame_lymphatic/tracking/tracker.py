"""The initialiser that finds a vessel of any size and direction."""

from dataclasses import dataclass

import numpy as np

from frame import AnatomyError, Context, Image, Initialiser, Model, Weights, read_image
from frame.geometry import arc_length
from frame_lymphatic.rings import (
    LABELS,
    Axis,
    interpolated,
    mean_radius,
    normals_of,
    row_spacing,
    smoothed,
    vessel_model,
)
from frame_lymphatic.sampling import profiles, readable
from frame_lymphatic.tracking.overview import Overview
from frame_lymphatic.tracking.track import STRIDE, Track, find_tracks

_FEWEST_ROWS, _MOST_ROWS = 12, 600
_FAINTEST, _LEAST_RADIUS_VOXELS = 0.15, 4.5
NO_VESSEL = "No vessel was found: nothing in the stack is a hollow tube with a bright wall."


@dataclass(frozen=True, eq=False)
class Course:
    """A vessel's axis, and its outer wall's (rows, ANGLES) radii, roughly. `doubts` ask for review."""

    axis: Axis
    radii: np.ndarray
    doubts: list[str]


class VesselTracker(Initialiser):
    """Finds the lumen at any scale, follows the outer edge from there, and sets both walls on its mean profile."""

    kinds = ("surface",)
    labels = LABELS

    def warm_up(self, weights: Weights) -> None:
        import scipy.linalg
        import scipy.ndimage  # noqa: F401

    def initialise(self, context: Context) -> Model:
        course, image = course_of(context), stack_of(context)
        inner, outer = wall_edges(image, course.axis.rings(course.radii))
        radii = course.radii + outer
        return vessel_model(
            {
                "inner": course.axis.rings(np.maximum(course.radii + inner, 0.3 * radii)),
                "outer": course.axis.rings(radii),
            }
        )


def stack_of(context: Context) -> Image:
    def convert() -> Image:
        image = context.image
        # The later frames of a time series come as the file has them.
        if image.array.dtype.kind == "f" and not np.isfinite(image.array.sum()):
            image = read_image(image)
        return readable(image.upright())

    return context.cached("readable stack", convert)


def course_of(context: Context) -> Course:
    course = find_course(stack_of(context))
    for doubt in course.doubts:
        context.flag(doubt)
    return course


def find_course(image: Image, may_be_closed: bool = False) -> Course:
    smallest = _LEAST_RADIUS_VOXELS * image.spacing.min()
    tracks = [one for one in find_tracks(Overview.of(image)) if one.strength > _FAINTEST and one.radius > smallest]
    tracks = [track for track in tracks if len(track.outlines) >= 3 and track.seen.max() > 0.55]
    if not tracks:
        raise AnatomyError(NO_VESSEL)
    best = tracks[0]
    if not _is_tube(best):
        raise AnatomyError(
            "No vessel was found. The most hollow thing in the stack is closed, or too short to be told from a "
            f"closed body: {best.length / (2 * best.radius):.1f} times as long as it is wide."
        )
    if not may_be_closed and not any(best.exits) and _is_capped(best, image, 0) and _is_capped(best, image, -1):
        raise AnatomyError("No vessel was found. The most hollow thing in the stack is closed at both ends.")
    doubts = []
    if not all(best.exits):
        doubts.append("The vessel ends, or is lost, within the stack. Check that the walls cover what you want.")
    others = [one for one in tracks[1:] if one.length > 3 * one.radius and one.strength > 0.5 * best.strength]
    if any(one.worth > 0.05 * best.worth and one.apart_from(best) for one in others):
        doubts.append("The stack holds another vessel or a branch. Only the largest vessel was measured.")
    return Course(*_evenly(best, image), doubts)


def _is_tube(track: Track) -> bool:
    return track.length > (0.3, 2.5, 4)[track.exits.count(False)] * track.radius


def _is_capped(track: Track, image: Image, end: int) -> bool:
    """Whether most lines along the lumen meet something about as bright as the wall, just beyond this end."""
    last, inward = track.outlines[end], track.outlines[len(track.outlines) // 2]
    across = profiles(image, inward.centre, inward.points - inward.centre, np.linspace(0.1, 1, 19))
    across = np.nan_to_num(across, nan=np.fmin.reduce(across, axis=None)).mean(axis=0)
    heading = last.radius * last.frame[:, 2] * (1 if end else -1)
    ahead = profiles(image, last.centre + 0.25 * (last.points - last.centre), heading, np.linspace(-0.5, 3, 70))
    return bool(np.mean(np.fmax.reduce(ahead, axis=1) > across.min() + 0.4 * np.ptp(across)) > 0.7)


def _evenly(track: Track, image: Image) -> tuple[Axis, np.ndarray]:
    """Rows square to a smooth axis, that go on beyond where the vessel leaves the stack."""
    centres = track.axis()
    along = arc_length(centres)
    before, after = (3 * STRIDE * track.radius * leaves for leaves in track.exits)
    length = before + along[-1] + after
    count = int(np.clip(length / row_spacing(track.radius, image.spacing.min()), 2 * _FEWEST_ROWS, _MOST_ROWS))
    stations = np.linspace(-before, along[-1] + after, count)
    axis = Axis.through(smoothed(interpolated(stations, along, centres), STRIDE * track.radius / length * count))

    radii = axis.radii(_extended(np.array([one.points for one in track.outlines]), along, stations[[0, -1]], centres))
    rows = np.flatnonzero(image.contains(axis.rings(1.1 * radii)).any(axis=1))
    spare = max(1, (_FEWEST_ROWS - len(rows) + 1) // 2)
    kept = slice(max(rows[0] - spare, 0), rows[-1] + 1 + spare)
    axis, radii = axis.rows(kept), smoothed(radii[kept], 0.5 * STRIDE * track.radius / length * count)
    heading = axis.centres[-1] - axis.centres[0]
    if heading[np.abs(heading).argmax()] < 0:
        turned = Axis(axis.centres[::-1], axis.frames[::-1] * [1, -1, -1])
        return turned, np.roll(radii[::-1, ::-1], 1, axis=1)
    return axis, radii


def _extended(rings: np.ndarray, along: np.ndarray, ends: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """With a copy of each end's ring further along the axis."""
    first, last = interpolated(ends + 0.1 * along[1] * np.array([-1, 1]), along, centres) - centres[[0, -1]]
    return np.concatenate([rings[:1] + first, rings, rings[-1:] + last])


def wall_edges(image: Image, rings: np.ndarray) -> tuple[float, float]:
    """How far outside these rings the wall's mean profile falls to half, on its inner and its outer side."""
    radius = mean_radius(rings)
    depths = radius * np.linspace(-0.75, 0.35, 111)
    every = max(len(rings) // 30, 1)
    values = profiles(image, rings[::every], normals_of(rings)[::every], depths).reshape(-1, len(depths))
    seen = ~np.isnan(values)
    mean = np.where(seen, values, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    peak = 30 + int(mean[30:85].argmax())
    edges = []
    for side, at in ((mean[peak::-1], depths[peak::-1]), (mean[peak:], depths[peak:])):
        edges.append(float(at[np.argmax(side <= (side[0] + side.min()) / 2)]))
    return edges[0], max(edges[1], edges[0] + 0.02 * radius)
