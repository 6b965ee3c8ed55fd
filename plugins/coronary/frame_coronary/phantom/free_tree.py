"""Left and right coronary trees on an ellipsoid that stands for the heart, with no scan around them."""

from dataclasses import dataclass

import numpy as np

from frame.geometry import arc_length, basis, nearest_on, random_rotation, rotation, unit
from frame_coronary.phantom.tree import STEP_MM, Branch, Tree

# The heart's frame in LPS: z runs from the apex to the base, and x to the anterior interventricular groove.
_USUAL_AXES = basis([-0.62, 0.58, 0.53], towards=[0.35, -0.45, 0.82])
# Courses as (longitude, latitude) in degrees and millimetres above the heart. Longitude grows to the left.
_LEFT = ((0, 58, 8), (12, 47, 3), (6, 28, 0), (0, 0, 0), (-4, -30, 0), (-4, -62, 0))
_CIRCUMFLEX = ((42, 44, 0), (75, 38, 0), (105, 33, 0), (128, 24, 0))
_RIGHT = ((-62, 62, 8), (-66, 46, 2), (-92, 34, 0), (-130, 31, 0), (-165, 30, 0), (-196, 28, 0))
_TIP_RADIUS_MM = (0.5, 0.7)
_CLEARANCE_MM = 1.5


@dataclass(frozen=True)
class _Heart:
    axes: np.ndarray
    half_sizes: np.ndarray

    def place(self, course: np.ndarray) -> np.ndarray:
        east, north = np.radians(course[:, :2].T)
        direction = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
        return (direction * (self.half_sizes + course[:, 2:])) @ self.axes.T

    def outward(self, point: np.ndarray) -> np.ndarray:
        return unit(self.axes @ (point @ self.axes / self.half_sizes**2))

    def level(self, point: np.ndarray) -> float:
        return float(np.linalg.norm(point @ self.axes / self.half_sizes))


def free_tree(rng: np.random.Generator) -> Tree:
    """Healthy, with taper, winding, oval sections, and radii that follow Murray's law at each bifurcation."""
    heart = _Heart(random_rotation(rng, 15) @ _USUAL_AXES, np.array([42, 42, 58]) * rng.uniform(0.85, 1.15, 3))

    def course(marks: tuple[tuple[int, int, int], ...]) -> np.ndarray:
        return heart.place(np.array(marks) + rng.normal(size=(len(marks), 3)) * [2.5, 2, 0.7])

    left = course(_LEFT)
    lines = [winding(left, rng), winding(course(_RIGHT), rng)]
    fork = int(np.linalg.norm(lines[0] - left[1], axis=1).argmin())
    lines.append(winding(np.vstack([lines[0][fork], course(_CIRCUMFLEX)]), rng))
    parents: list[int | None] = [None, None, 0]
    origins, names = [0, 0, fork], ["LAD", "RCA", "LCx"]
    for parent in rng.permutation([0, 0, 0, 1, 1, 2, 2, *rng.integers(0, 3, rng.integers(0, 3))]).tolist():
        taken = [origin for origin, other in zip(origins, parents, strict=True) if other == parent]
        for _ in range(30):
            origin = int(rng.uniform(0.2, 0.8) * len(lines[parent]))
            if any(abs(origin - other) * STEP_MM < 9 for other in taken):
                continue
            line = _side_branch(heart, lines[parent], origin, parent, rng)
            if all(nearest_on(other, line[int(12 / STEP_MM) :: 4])[0].min() > 3.5 + _CLEARANCE_MM for other in lines):
                lines, parents, origins = [*lines, line], [*parents, parent], [*origins, origin]
                names.append(f"{names[parent]} side {len(taken) + 1}")
                break
    radii = murray_radii(lines, parents, origins, rng)
    aspects = rng.uniform(1, 1.2, len(lines)).tolist()
    return Tree(tuple(map(Branch, lines, radii, parents, names, aspects)))


def winding(marks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    smooth = Branch.through(marks, 1.0)
    waves = np.sin(2 * np.pi * smooth.along[:, None] / rng.uniform(16, 40, 2) + rng.uniform(0, 2 * np.pi, 2))
    waves *= rng.uniform(0.2, 1.3, 2) * np.tanh(smooth.along[:, None] / 15) ** 2
    return Branch.through(smooth.points + np.einsum("nij,nj->ni", smooth.frames[..., :2], waves), 1.0).points


def _side_branch(heart: _Heart, main: np.ndarray, origin: int, parent: int, rng: np.random.Generator) -> np.ndarray:
    point, forward = main[origin], unit(main[origin + 1] - main[origin - 1])
    outward, level = heart.outward(point), heart.level(point)
    # Branches of the arteries in the atrioventricular groove head for the apex.
    side = rng.choice([-1, 1]) if parent == 0 else -np.sign(np.cross(outward, forward) @ heart.axes[:, 2])
    heading = rotation(outward * side * np.radians(rng.uniform(35, 95))) @ forward
    marks, bend = [point], rng.normal(0, 0.08)
    for _ in range(rng.integers(4, 10)):
        ahead = marks[-1] + 6 * heading
        marks.append(ahead * level / heart.level(ahead))
        heading = rotation(heart.outward(marks[-1]) * bend) @ unit(marks[-1] - marks[-2])
    return winding(np.array(marks), rng)


def murray_radii(
    lines: list[np.ndarray], parents: list[int | None], origins: list[int], rng: np.random.Generator
) -> list[np.ndarray]:
    """From the tips up: each side branch adds its share to the cube, or a lower power, of its parent's radius."""
    power = rng.uniform(2.3, 3)
    radii: dict[int, np.ndarray] = {}
    for number in reversed(range(len(lines))):
        along = arc_length(lines[number])
        # Branches too thin to be drawn make a vessel taper, too.
        gain = rng.uniform(0.004, 0.009) * (1 if number < 3 else 1.6)
        flow = (rng.uniform(*_TIP_RADIUS_MM) + gain * (along[-1] - along)) ** power
        for child in (child for child, parent in enumerate(parents) if parent == number):
            past = (along - along[origins[child]]) / rng.uniform(0.5, 2) - 1
            flow = flow + radii[child][0] ** power * (1 - np.tanh(past)) / 2
        radii[number] = flow ** (1 / power)
    return [radii[number] for number in range(len(lines))]
