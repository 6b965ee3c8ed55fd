"""The learned pipeline's initialiser and detector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from frame import (
    AnatomyError,
    Boundary,
    BoundaryDetector,
    Context,
    Image,
    Initialiser,
    LevelSet,
    Model,
    Offsets,
    Weights,
)
from frame_coronary.root import OSTIA, find_root, warm_up_root
from frame_coronary.segmentation.origin import Origin
from frame_coronary.segmentation.tracing import Path, trace
from frame_coronary.segmentation.tubes import Tube, tube_distance
from frame_coronary.segmentation.veins import SHARP_MM, arterial_length
from frame_coronary.segmentation.wide_tubes import wide_tubes

_FINDER, _WALL, _ARTERIES = "coronary_finder", "coronary_wall", "coronary arteries"
# From the middle of the annulus, in LPS mm: a box that holds a large heart.
_HEART_BOX = np.array([[-68, -88, -108], [118, 78, 52]])
_WORTH_A_FLAG_MM, _MAIN_STEM_MM = 3.0, 14.0
# Sections of a branch, of which the first lie in its parent.
_LEAST_SECTIONS = 16
_NONE = "No coronary artery could be followed from the aortic root."


@dataclass(frozen=True, eq=False)
class Arteries:
    """`tubes` follow `paths`, one for one."""

    origin: Origin
    paths: Sequence[Path]
    tubes: Sequence[Tube]
    least_radius: float

    @property
    def ostia(self) -> dict[str, np.ndarray]:
        pairs = zip(self.paths, self.tubes, strict=True)
        return {path.ostium: self.origin.on_wall(tube.points[0]) for path, tube in pairs if path.parent is None}

    def read_again(self, context: Context) -> "Arteries":
        return replace(self, tubes=_read([tube.points for tube in self.tubes], self.paths, self.origin, context))

    def without_veins(self, image: Image) -> "Arteries":
        """Each cut where it stops looking like an artery, with the branches that leave it farther on."""
        kept: dict[int, tuple[Path, Tube]] = {}
        for number, (path, tube) in enumerate(zip(self.paths, self.tubes, strict=True)):
            upstream, widest = None, np.inf
            if path.parent is not None:
                if path.parent not in kept:
                    continue
                trunk = kept[path.parent][1]
                apart = np.linalg.norm(trunk.points - tube.points[0], axis=1)
                if apart.min() > 1:
                    continue
                widest = 0.2 + 1.2 * trunk.radii[max(apart.argmin() - 40, 0) : apart.argmin() + 20].max()
                upstream = trunk.up_to(int(apart.argmin()))
                path = replace(path, parent=list(kept).index(path.parent))
            tube = tube.up_to(arterial_length(tube, upstream, image, self.origin.blood_hu, widest)).trimmed()
            if len(tube.points) >= _LEAST_SECTIONS:
                last = np.linalg.norm(path.points - tube.points[-1], axis=1).argmin() + 1
                kept[number] = replace(path, points=path.points[:last], heat=path.heat[:last]), tube
        return replace(self, paths=[path for path, _ in kept.values()], tubes=[tube for _, tube in kept.values()])

    def distance(self, points: np.ndarray) -> np.ndarray:
        """The lumen ends at the aorta's wall."""
        distances = tube_distance(self.tubes, points, self.least_radius)
        for ostium in self.ostia.values():
            near = np.flatnonzero((np.abs(points - ostium) < 5).all(axis=1) & (distances < 1))
            distances[near] = np.maximum(distances[near], -self.origin.height(points[near]))
        return distances


class CoronaryTracker(Initialiser):
    """Follows the arteries that a network marks from the ostia of the aortic root, and makes a level set of them."""

    kinds = ("level_set",)
    needs = (_FINDER, _WALL)

    voxel_mm: float = Field(0.3, ge=0.15, le=1, description="Of the level set. No lumen is under 1.7 of them wide.")
    gap_mm: float = Field(5.0, ge=0, le=15, description="The longest gap in an artery that is bridged.")
    least_branch_mm: float = Field(2.5, gt=0, le=100, description="A branch needs the evidence of so long a clear one.")

    def warm_up(self, weights: Weights) -> None:
        from frame_coronary.segmentation.finder import Finder
        from frame_coronary.segmentation.wall_network import WallNetwork

        warm_up_root()
        Finder.load(weights)
        WallNetwork.load(weights)

    def initialise(self, context: Context) -> Model:
        arteries = context.cache[_ARTERIES] = self.arteries(context)
        points = np.vstack([tube.points for tube in arteries.tubes])
        reach = 2 * max(tube.radii.max() for tube in arteries.tubes)
        lumen = LevelSet.from_function(arteries.distance, np.vstack([points - reach, points + reach]), self.voxel_mm)
        return Model({"lumen": lumen}, arteries.ostia)

    def arteries(self, context: Context) -> Arteries:
        from frame_coronary.segmentation.finder import Finder, box_of

        image, root = context.image, find_root(context)
        origin = Origin.of(root, image)
        low, high = np.clip(root.annulus_centre + _HEART_BOX, image.corners.min(axis=0), image.corners.max(axis=0))
        box = box_of(image, low, high)
        heat = Finder.load(context.weights).look(box, origin.blood_hu, context.device)
        # The coarser the scan, the less sure the network is of just where an axis lies, and the lower its peak.
        heat.array[:] **= np.float32(np.interp(image.coarsest_mm, [0.5, 1.5], [0.8, 0.58]))
        expected = {name: (root.ostia[name], 9 - 5 * root.confidence[name]) for name in OSTIA}
        expected |= {name: (at, 2.5) for name, at in context.landmarks.items() if name in OSTIA}
        paths = trace(heat, origin, expected, self.gap_mm, self.least_branch_mm)
        if image.coarsest_mm <= SHARP_MM:
            # A wide left main may be doubted from its very start.
            stems = [heat.around(at, _MAIN_STEM_MM / heat.spacing) for at, _ in expected.values()]
            hot = [stem.position(np.argwhere(stem.array > 0.4)[:, ::-1]) for stem in stems]
            index, plain = wide_tubes(box, np.vstack([*hot, *(path.points for path in paths)]), origin)
            np.maximum.at(heat.array, tuple(index.T), plain)
            paths = trace(heat, origin, expected, self.gap_mm, self.least_branch_mm)
        first = Arteries(
            origin, paths, _read([path.points for path in paths], paths, origin, context), 0.87 * self.voxel_mm
        )
        arteries = first.read_again(context).without_veins(image)
        if not arteries.paths:
            raise AnatomyError(_NONE)
        for path in arteries.paths:
            length, (x, y, z) = path.longest_gap
            if length > _WORTH_A_FLAG_MM:
                context.flag(
                    f"A gap of {length:.0f} mm was bridged at ({x:.0f}, {y:.0f}, {z:.0f}). It may be an artefact or "
                    "an occlusion, and what lies beyond may be another vessel."
                )
        return arteries


class CoronaryWall(BoundaryDetector):
    """Moves each point to the wall that a network reads around the arteries' axes, which it centres anew each time.

    After another initialiser than `coronary_tracker`, it first finds the axes as that would.
    """

    needs = (_FINDER, _WALL)

    search_mm: float = Field(1.0, gt=0, le=10, description="A point farther than this from the wall stays put.")

    def detect(self, boundary: Boundary, context: Context) -> Offsets:
        known = context.cached(_ARTERIES, lambda: CoronaryTracker().arteries(context))
        arteries = context.cache[_ARTERIES] = known.read_again(context)
        offsets = -arteries.distance(boundary.points)
        seen = np.abs(offsets) <= self.search_mm
        return Offsets(offsets * seen, seen.astype(float))


def _read(axes: Sequence[np.ndarray], paths: Sequence[Path], origin: Origin, context: Context) -> list[Tube]:
    from frame_coronary.segmentation.wall_network import WallNetwork

    network, tubes = WallNetwork.load(context.weights), []
    for axis, path in zip(axes, paths, strict=True):
        tubes.append(Tube.read(axis, context.image, origin.blood_hu, network, context.device).trimmed())
        if path.parent is not None:
            trunk, points = tubes[path.parent].points, tubes[-1].points
            shift = trunk[np.linalg.norm(trunk - points[0], axis=1).argmin()] - points[0]
            points[:8] += shift * np.linspace(1, 0.125, 8)[: len(points), None]
    return tubes
