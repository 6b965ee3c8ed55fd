"""A plugin written with public names only: two balls, as surfaces or as level sets."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyvista
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree

import frame
from frame.geometry import unit
from shapes import balls_image, positions, sphere

BALLS = {"small": (np.array([-13.0, 1, 0]), 7.3), "large": (np.array([11.0, -1, 1]), 10.6)}


@dataclass(frozen=True)
class LevelSet:
    kind = "level_set"

    phi: frame.Image

    def surface(self):
        grid = pyvista.ImageData(dimensions=self.phi.shape)
        mesh = frame.Surface.from_pyvista(grid.contour([0], self.phi.array.ravel(), method="flying_edges"))
        return frame.Surface(self.phi.position(mesh.vertices), mesh.faces[:, ::-1])

    def boundary(self):
        points = self.surface().vertices
        slope = [self.phi.sample(points + step) - self.phi.sample(points - step) for step in np.eye(3)]
        return points, unit(np.transpose(slope)), np.zeros(len(points), int)

    def signed_distance(self, points):
        return self.phi.sample(points)

    def moved(self, offsets):
        nearest = cKDTree(self.boundary()[0]).query(positions(self.phi.affine, tuple(self.phi.shape)), eps=0.2)[1]
        return self.with_phi(self.phi.array - offsets[nearest])

    def blended(self, other, weight):
        return self.with_phi(self.phi.array + weight * (other.phi.array - self.phi.array))

    def offsets_to(self, other):
        return -other.signed_distance(self.boundary()[0])

    def with_phi(self, array):
        return LevelSet(replace(self.phi, array=array))


class Seeds(frame.Initialiser):
    """Two balls, each too small and a little off."""

    large_as: Literal["surface", "level_set"] = "surface"

    def initialise(self, context):
        structures = {name: sphere(radius - 2, centre + 0.5) for name, (centre, radius) in BALLS.items()}
        if self.large_as == "level_set":
            image, (centre, radius) = context.image, BALLS["large"]
            distance = np.linalg.norm(positions(image.affine, tuple(image.shape)) - centre - 0.5, axis=-1)
            structures["large"] = LevelSet(frame.Image(distance - radius + 2, image.affine))
        return frame.Model(structures, {"middle": np.zeros(3), "_hidden": np.ones(3)})


class SurfaceSeeds(Seeds):
    kinds = ("surface",)


class Flow(frame.Regulariser):
    kinds = ("level_set",)

    def regularise(self, model, evidence, context):
        moved = {name: model.structures[name].moved(seen.distances) for name, seen in evidence.offsets.items()}
        return model.with_structures({n: s.with_phi(gaussian_filter(s.phi.array, 0.6)) for n, s in moved.items()})


class Push(frame.BoundaryDetector):
    """Always the same offset, with one wild point if asked."""

    by_mm: float = 1.0
    outlier_mm: float = 0.0

    def detect(self, boundary, context):
        offsets = np.full(len(boundary.points), self.by_mm)
        offsets[0] += self.outlier_mm
        return frame.Offsets(offsets, np.ones(len(offsets)))


class Round(frame.ShapeConstraint):
    kinds = ("surface",)

    radius_mm: float | None = None

    def plausible(self, model, context):
        rounded = {}
        for name, (centre, _) in BALLS.items():
            spokes = model.surface(name).vertices - centre - 0.5
            radius = self.radius_mm or np.median(np.linalg.norm(spokes, axis=1))
            rounded[name] = model.surface(name).with_vertices(centre + 0.5 + radius * unit(spokes))
        return model.with_structures(rounded)


class Radii(frame.Quantifier):
    note: str = "plain"

    def quantify(self, model, context):
        volumes = {name: model.surface(name).to_pyvista().volume for name in model.structures}
        radii = {name: frame.Measurement(np.cbrt(volume * 0.75 / np.pi), "mm") for name, volume in volumes.items()}
        figure = frame.PlaneFigure(self.note, np.eye(4), 50, (0, 100), {self.note: np.zeros(3)})
        return frame.Findings(
            {**radii, "none": frame.Measurement(None, "mm", self.note)}, {"notes": [{"note": self.note}]}, [figure]
        )


def balls(seed):
    truth = frame.Model({name: sphere(radius, centre) for name, (centre, radius) in BALLS.items()})
    return frame.Phantom(balls_image(BALLS.values()), truth)


@frame.hookimpl
def frame_entries():
    classes = {
        "seeds": Seeds,
        "surface_seeds": SurfaceSeeds,
        "flow": Flow,
        "push": Push,
        "round": Round,
        "radii": Radii,
    }
    entries = [frame.Entry(kind.stage, name, f"toy_plugin:{kind.__name__}", "A toy") for name, kind in classes.items()]
    return [*entries, frame.Entry("phantom", "balls", "toy_plugin:balls", "Two balls")]


@frame.hookimpl
def frame_pipelines():
    return [Path(__file__).parent / "toy.toml"]
