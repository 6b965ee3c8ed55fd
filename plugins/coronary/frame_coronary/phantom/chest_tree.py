"""Growing whole coronary trees on a heart: main arteries in its grooves, and side branches over its walls."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates
from scipy.spatial import cKDTree
from skimage.graph import MCP_Geometric

from frame import Image
from frame.geometry import rotation, unit
from frame_coronary.phantom.free_tree import murray_radii, winding
from frame_coronary.phantom.tree import STEP_MM, Branch, Tree

_STRIDE_MM = 4.0
_CLEARANCE_MM = 4.2
_NEIGHBOURS = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])


@dataclass(frozen=True, eq=False)
class Epicardium:
    """The heart's outer surface, as the signed distance to it."""

    distance: Image

    def at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The height above the surface, and the outward direction."""
        index = self.distance.index(point + 2 * _NEIGHBOURS)
        heights = map_coordinates(self.distance.array, index.T[::-1], order=1, mode="nearest")
        return float(heights[0]), unit(heights[1:4] - heights[4:])

    def lifted(self, point: np.ndarray, least_mm: float) -> np.ndarray:
        height, outward = self.at(point)
        return point + max(least_mm - height, 0) * outward

    def wander(self, start: np.ndarray, heading: np.ndarray, length_mm: float, rng: np.random.Generator) -> np.ndarray:
        """Points of a random course that keeps close above the surface, or now and then dips into it."""
        marks, bend = [start], rng.normal(0, 0.06)
        level = rng.uniform(0.6, 3) if rng.random() < 0.85 else rng.uniform(-1.5, 0.6)
        for _ in range(max(int(length_mm / _STRIDE_MM), 2)):
            ahead = marks[-1] + _STRIDE_MM * heading
            height, outward = self.at(ahead)
            marks.append(ahead + np.clip(0.8 * (level - height), -1.8, 2.5) * outward)
            heading = rotation(outward * rng.normal(bend, 0.2)) @ unit(marks[-1] - marks[-2])
        return np.array(marks)


@dataclass(frozen=True, eq=False)
class Grooves:
    """`chambers` holds the distance to each chamber's outer wall, on one grid."""

    chambers: Mapping[str, Image]

    @cached_property
    def epicardium(self) -> Epicardium:
        nearest = np.min([field.array for field in self.chambers.values()], axis=0)
        return Epicardium(Image(nearest, self.chambers["aorta"].affine))

    def route(self, stops: list[np.ndarray], sides: tuple[str, str]) -> np.ndarray:
        """The course through `stops` that keeps outside the heart, and near both of two chambers."""
        height = self.epicardium.distance
        apart = sum(np.maximum(self.chambers[side].array, 0) ** 2 for side in sides)
        cost = 1 + np.clip(3 - height.array, 0, 7) ** 2 + np.minimum(0.02 * apart, 8)
        cost = np.where(height.array < 14, cost, 100)
        voxels = np.rint(height.index(stops)).clip(0, height.shape - 1).astype(int)[:, ::-1].tolist()
        steps = []
        for first, last in pairwise(voxels):
            search = MCP_Geometric(cost)
            search.find_costs([first], [last])
            steps += search.traceback(last)
        course = height.position(np.array(steps)[:, ::-1])
        return np.vstack([stops[0], gaussian_filter1d(course, 2, axis=0, mode="nearest")[2::2]])

    def crux(self) -> np.ndarray:
        """Where the four chambers meet, on the side away from the aorta."""
        aorta, atrium = self.chambers["aorta"].array, self.chambers["left atrium"].array
        sides = ("left ventricle", "right ventricle", "right atrium")
        return self._meeting(sides, 0.5 * atrium + 3 * np.maximum(24 - aorta, 0))

    def obtuse_margin(self) -> np.ndarray:
        """The point of the left atrioventricular groove that lies farthest from the right heart."""
        return self._meeting(("left ventricle", "left atrium"), -0.4 * self.chambers["right atrium"].array)

    def _meeting(self, sides: tuple[str, ...], extra: np.ndarray) -> np.ndarray:
        height = self.epicardium.distance
        cost = sum(np.maximum(self.chambers[side].array, 0) for side in sides) + 4 * np.abs(height.array - 3) + extra
        return height.position(np.unravel_index(cost.argmin(), cost.shape)[::-1])


def heart_tree(grooves: Grooves, necks: np.ndarray, apex: np.ndarray, rng: np.random.Generator) -> Tree:
    """`necks` holds, for the left and the right artery, its ostium and a point a little way out of the aorta."""
    left, right = necks[:, 0]
    # Unless they are lifted, the arteries can sink into the sinus below them, and have no ostium that a scan shows.
    aorta = Epicardium(grooves.chambers["aorta"])
    left_neck, right_neck = (aorta.lifted(neck, 3) for neck in necks[:, 1] + rng.normal([0, 0, -0.7], 0.9, (2, 3)))
    ventricles, crux = ("left ventricle", "right ventricle"), grooves.crux()
    heading = unit(rng.normal(unit(left_neck - left) + 0.5 * unit(apex - left), 0.2))
    fork = aorta.lifted(left_neck + rng.uniform(2, 9) * heading, 5)
    descending = winding(np.vstack([left, left_neck, grooves.route([fork, apex], ventricles)]), rng)
    origin = int(np.linalg.norm(descending - fork, axis=1).argmin())
    circumflex = grooves.route([descending[origin], grooves.obtuse_margin(), crux], ("left ventricle", "left atrium"))
    around = np.vstack([right, grooves.route([right_neck, crux], ("right ventricle", "right atrium"))])
    behind = grooves.route([crux, apex], ventricles)
    behind = behind[2 : int(rng.uniform(0.4, 0.6) * len(behind))]
    # The dominant artery, mostly the right, reaches the crux and turns towards the apex.
    if rng.random() < 0.85:
        around, circumflex = np.vstack([around[:-1], behind]), circumflex[: max(int(0.7 * len(circumflex)), 4)]
    else:
        around, circumflex = around[: max(int(0.65 * len(around)), 4)], np.vstack([circumflex[:-1], behind])
    lines = [descending, winding(around, rng), winding(circumflex, rng)]
    lines[2] = _until_touching(lines[2], lines[:1], 12)
    lines[1] = _until_touching(lines[1], lines[::2], 12)
    return with_side_branches(grooves.epicardium, lines, [None, None, 0], [0, 0, origin], rng)


def with_side_branches(
    surface: Epicardium,
    lines: list[np.ndarray],
    parents: list[int | None],
    origins: list[int],
    rng: np.random.Generator,
) -> Tree:
    """A tree from the courses of the LAD, the RCA and the LCx, with radii by Murray's law."""
    names = ["LAD", "RCA", "LCx"]
    for parent in rng.permutation([0, 0, 0, 1, 1, 2, 2, *rng.integers(0, 3, rng.integers(0, 4))]).tolist():
        main = lines[parent]
        taken = [0, *(origin for origin, other in zip(origins, parents, strict=True) if other == parent)]
        for _ in range(12):
            origin = int(rng.uniform(0.12, 0.8) * len(main))
            if any(abs(origin - other) * STEP_MM < 9 for other in taken):
                continue
            turn = surface.at(main[origin])[1] * rng.choice([-1, 1]) * np.radians(rng.uniform(35, 90))
            heading = rotation(turn) @ unit(main[origin + 1] - main[origin - 1])
            marks = surface.wander(main[origin], heading, rng.uniform(22, 65), rng)
            line = _until_touching(winding(marks, rng), lines, 9)
            if len(line) * STEP_MM > 16:
                lines, parents, origins = [*lines, line], [*parents, parent], [*origins, origin]
                names.append(f"{names[parent]} side {len(taken)}")
                break
    radii = murray_radii(lines, parents, origins, rng)
    return Tree(tuple(map(Branch, lines, radii, parents, names, rng.uniform(1, 1.2, len(lines)).tolist())))


def _until_touching(line: np.ndarray, others: list[np.ndarray], free_after_mm: float) -> np.ndarray:
    first = int(free_after_mm / STEP_MM)
    near = cKDTree(np.vstack(others)[::4]).query(line[first:])[0] < _CLEARANCE_MM
    return line[: first + int(near.argmax())] if near.any() else line
