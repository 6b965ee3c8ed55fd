"""Keeping the walls smooth, one inside the other, and within the stack."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from frame import Context, Evidence, Image, Initialiser, InputError, Model, Regulariser, ShapeConstraint, Surface
from frame.geometry import arc_length, unit, without_unused
from frame_lymphatic.rings import as_rings, centroids, depth_in, mean_radius, normals_of, smoothed, walls_of
from frame_lymphatic.smoothing import smooth_walls


class WallSpline(Regulariser):
    """Moves both walls together along their spokes, as one smooth middle surface and a smoother thickness."""

    kinds = ("surface",)

    smoothing_radii: float = Field(0.06, gt=0, le=5, description="Over what length the wall's course is smoothed.")
    evenness_radii: float = Field(0.15, gt=0, le=5, description="Over what length its thickness is smoothed.")

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        walls = walls_of(model)
        names = [name for name in walls if name in evidence.offsets]
        if not any(evidence.offsets[name].confidence.any() for name in names):
            return model
        outermost = list(walls.values())[-1]
        centres = _centres(outermost)
        spokes, radii, weights = {}, [], []
        for name in names:
            seen, spokes[name] = evidence.offsets[name], unit(walls[name] - centres)
            slant = np.einsum("rad,rad->ra", normals_of(walls[name]), spokes[name]).clip(0.4)
            before = np.linalg.norm(walls[name] - centres, axis=2)
            radii.append(np.maximum(before + as_rings(seen.distances * (seen.confidence > 0)) / slant, 0.3 * before))
            weights.append(as_rings(seen.confidence) * slant**2)
        step = arc_length(centres[:, 0])[-1] / (len(centres) - 1) / mean_radius(outermost)
        fitted = smooth_walls(radii, weights, step, self.smoothing_radii, self.evenness_radii)
        moved = {name: centres + own[..., None] * spokes[name] for name, own in zip(names, fitted, strict=True)}
        return with_rings(model, moved)


def _centres(rings: np.ndarray) -> np.ndarray:
    """Smooth, since the walls are rebuilt around them."""
    centres = centroids(rings)
    return smoothed(centres, 0.3 * mean_radius(rings) * len(rings) / arc_length(centres)[-1])[:, None]


def with_rings(model: Model, walls: dict[str, np.ndarray]) -> Model:
    return model.with_structures(
        {name: model.surface(name).with_vertices(rings.reshape(-1, 3)) for name, rings in walls.items()}
    )


class NestedWalls(ShapeConstraint):
    """Pushes the walls apart wherever they cross, or come nearer than any stack could show."""

    kinds = ("surface",)

    least_voxels: float = Field(0.5, gt=0, description="The thinnest wall, in the stack's finest voxels.")

    def plausible(self, model: Model, context: Context) -> Model:
        walls = walls_of(model)
        if "outer" not in walls:
            return model
        normals = normals_of(walls["inner"] + walls["outer"])
        thickness = np.einsum("rad,rad->ra", walls["outer"] - walls["inner"], normals)
        push = (self.least_voxels * context.image.spacing.min() - thickness).clip(0)[..., None] / 2 * normals
        return with_rings(model, {"inner": walls["inner"] - push, "outer": walls["outer"] + push})


class StackEdges(Initialiser):
    """In a last phase, cuts the walls off at the stack's faces. Nothing was seen beyond them."""

    kinds = ("surface",)

    def initialise(self, context: Context) -> Model:
        if context.model is None:
            raise InputError("`stack_edges` cuts walls that are already there. Use it in a pipeline's last phase.")
        return cut_to_stack(context.model, context.image)


def cut_to_stack(model: Model, image: Image) -> Model:
    whole = {name: model.uncut.get(name) or model.surface(name) for name in model.structures}
    cut = {name: _clipped(surface, depth_in(image, surface.vertices)) for name, surface in whole.items()}
    return replace(model, structures=cut, uncut=whole)


def _clipped(surface: Surface, depth: np.ndarray) -> Surface:
    """The part where `depth` is positive."""
    inside = depth[surface.faces] > 0
    count = inside.sum(axis=1)
    crossing = (count == 1) | (count == 2)
    # Each crossing triangle is turned so that its first corner is alone on its side.
    alone = (inside[crossing] == (count[crossing] == 1)[:, None]).argmax(axis=1)
    a, b, c = np.take_along_axis(surface.faces[crossing], (alone[:, None] + np.arange(3)) % 3, axis=1).T
    edges, number = np.unique(
        np.sort(np.stack([[a, b], [a, c]]).swapaxes(1, 2).reshape(-1, 2)), axis=0, return_inverse=True
    )
    (start, end), (near, far) = surface.vertices[edges.T], depth[edges.T]
    added = start + (near / (near - far)).clip(1e-3, 1 - 1e-3)[:, None] * (end - start)
    ab, ac = len(depth) + number.reshape(2, -1)
    tip = depth[a] > 0
    faces = [
        np.column_stack(corners)[kept]
        for corners, kept in (((a, ab, ac), tip), ((ab, b, c), ~tip), ((ab, c, ac), ~tip))
    ]
    return Surface(
        *without_unused(np.vstack([surface.vertices, added]), np.vstack([surface.faces[count == 3], *faces]))
    )
