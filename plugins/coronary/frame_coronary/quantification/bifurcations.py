"""Each bifurcation's angles and diameters, and the reference surfaces through it."""

from collections.abc import Iterator

import numpy as np

from frame import Mesh
from frame.geometry import angle_between, arc_length, tube_faces
from frame_coronary.quantification.branches import STEP_MM, smoothed
from frame_coronary.quantification.ellipses import Ellipses
from frame_coronary.quantification.lesions import Disease
from frame_coronary.quantification.limbs import Limb, limbs_of
from frame_coronary.quantification.tree import MeasuredTree
from frame_coronary.quantification.tube_fit import Tube
from frame_coronary.quantification.wall import RAYS, Wall

_PAST_END_MM = 2.0


class Bifurcations:
    """`junctions` gives the limbs at the end of each branch that forks."""

    def __init__(self, wall: Wall, disease: Disease, circularity: float) -> None:
        self.wall, self.disease, self.tree = wall, disease, disease.tree
        forking = [number for course in self.tree.courses for number in course[:-1]]
        self.junctions = {number: limbs_of(wall, self.tree.branches, number, circularity) for number in forking}

    def rows(self, graded: bool) -> list[dict[str, object]]:
        """One for each side branch, so a trifurcation has two."""
        tree, rows = self.tree, []
        for junction, (number, (proximal, *daughters)) in enumerate(self.junctions.items(), 1):
            distal = next(limb for limb in daughters if limb.number == tree.names.onward[number])
            for side in (limb for limb in daughters if limb is not distal):
                ends = {"proximal": proximal, "distal": distal, "side": side}
                ends_at = {name: _points(tree, limb)[-1] for name, limb in ends.items()}
                row: dict[str, object] = {"junction": junction, "artery": tree.names.arteries[number]}
                row |= {"side_branch": tree.names.arteries[side.number]}
                row |= dict(zip("xyz", proximal.outward.points[0].tolist(), strict=True))
                row |= {
                    "angle": angle_between(_heading(distal), _heading(side)),
                    "angle_proximal_side": angle_between(_heading(proximal), _heading(side)),
                    "angle_proximal_distal": angle_between(_heading(proximal), _heading(distal)),
                }
                for kind, radii in (("diameter", self.disease.radii), ("reference", self.disease.reference)):
                    row |= {f"{name}_{kind}": 2 * float(radii[at]) if graded else None for name, at in ends_at.items()}
                rows.append(row | {"medina": self.disease.medina(number) if graded else None})
        return rows

    def reference_surfaces(self, circular: bool) -> Mesh:
        """An open tube from each parent into each daughter: the fitted ellipses, at the healthy size."""
        points: list[np.ndarray] = []
        faces, junctions, names = [], [], []
        for junction, tube, rings in self._tubes(circular):
            faces.append(tube_faces(len(rings), RAYS) + sum(len(own) for own in points))
            points.append(rings.reshape(-1, 3))
            junctions.append(np.full(len(faces[-1]), junction))
            names.append(np.full(len(faces[-1]), tube.daughter.number))
        cells = {"junction": np.concatenate(junctions), "branch": np.concatenate(names)}
        return Mesh(np.vstack(points), np.vstack(faces), cell_data=cells)

    def _tubes(self, circular: bool) -> Iterator[tuple[int, Tube, np.ndarray]]:
        for junction, limbs in enumerate(self.junctions.values(), 1):
            for tube in Tube.all_of(limbs):
                sections = tube.sections(self.wall, tube.first_axis(STEP_MM))
                shapes, count = tube.ellipses(sections, circular).shapes, len(sections.rays)
                route = np.concatenate([_points(self.tree, tube.parent)[::-1], _points(self.tree, tube.daughter)[1:]])
                along = arc_length(self.tree.points[route])
                healthy = np.interp(np.linspace(0, along[-1], count), along, self.disease.reference[route])
                shapes = smoothed(np.column_stack([np.log(healthy), shapes[:, 1:]]), np.ones(count), healthy / STEP_MM)
                outlines = Ellipses(np.zeros((count, 2)), shapes).outlines()
                yield junction, tube, sections.centres[:, None] + outlines @ sections.frames[..., :2].swapaxes(1, 2)


def _points(tree: MeasuredTree, limb: Limb) -> np.ndarray:
    """The numbers of a limb's points, from the junction to its end section."""
    return tree.numbers[limb.number][:: -1 if limb.incoming else 1][: limb.end + 1]


def _heading(limb: Limb) -> np.ndarray:
    """Around the end section, since deep in the confluence an axis is only inferred."""
    end = limb.outward.along[limb.end]
    return limb.outward.at(end + _PAST_END_MM) - limb.outward.at(end / 2)
