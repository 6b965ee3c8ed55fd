"""Starting from the user's own mask or mesh of a vessel tree."""

import numpy as np

from frame import AnatomyError, Context, Image, Initialiser, InputError, Model, Surface
from frame.geometry import affine, directed_edges
from frame_coronary.quantification.aorta import without_aorta
from frame_coronary.quantification.mask_surface import mask_surface
from frame_coronary.quantification.voxels import Voxels, index_of, overlaps_itself
from frame_coronary.quantification.wall import Wall
from frame_coronary.root import OSTIA, find_root

ROOT_HINT = "_root_"
_MOST_VOXELS, _MOST_REDRAWN = 8_000_000, 1e8
# A mesh is in another unit if it is shorter than the first, or than the second and also thinner than the third.
_SHORTEST_MM, _SHORT_MM, _THIN_MM = 10.0, 25.0, 0.3
_LONGEST_MM = 1000.0
# Coronary trees have a mean radius of 1 to 2 mm.
_WIDE_MM = 2.5


class GivenLumen(Initialiser):
    """The lumen that `frame measure` was given, without the aorta. With a scan, the ostia come from the root."""

    kinds = ("surface",)

    def initialise(self, context: Context) -> Model:
        given = context.segmentation
        if given is None:
            raise InputError("given_lumen works on your own segmentation. Use `frame measure`.")
        if isinstance(given, Image) and np.count_nonzero(given.array) > _MOST_VOXELS:
            raise AnatomyError(f"The mask holds over {_MOST_VOXELS:,} voxels, which no coronary tree does.")
        surface = mask_surface(given) if isinstance(given, Image) else _tidied(given)
        wall, landmarks = Wall(surface), {}
        _require_millimetres(wall, isinstance(given, Surface))
        if isinstance(given, Surface) and wall.mean_radius > 0.01:
            surface = _merged(surface, wall)
        if wall.mean_radius > _WIDE_MM and (cut := without_aorta(surface, given if isinstance(given, Image) else None)):
            surface, landmarks = cut[0], {f"{ROOT_HINT}{number}": at for number, at in enumerate(cut[1])}
        if context.has_scan and not context.landmarks.keys() >= set(OSTIA):
            try:
                landmarks |= find_root(context).ostia
            except AnatomyError as error:
                context.flag(f"The roots were chosen from the lumen's shape, since the scan gave none: {error}")
        return Model({"lumen": surface}, landmarks)


def _require_millimetres(wall: Wall, is_mesh: bool) -> None:
    span = float(wall.extent.max())
    small = span < _SHORTEST_MM or (span < _SHORT_MM and abs(wall.mean_radius) < _THIN_MM)
    if is_mesh and (small or span > _LONGEST_MM):
        raise InputError(
            f"The mesh would be {span:.3g} mm long, which no coronary tree is. "
            "Give its unit with --unit m, cm, mm or um."
        )
    if span > _LONGEST_MM or span < 1:
        raise AnatomyError(
            f"The lumen is {span:.3g} mm long, which no coronary tree is. Check the label and voxel size."
        )


def _tidied(surface: Surface) -> Surface:
    """With coincident vertices made one, and all triangles running the same way round."""
    vertices, place = np.unique(surface.vertices.round(6) + 0.0, axis=0, return_inverse=True)
    faces = place.ravel()[surface.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        raise InputError("The mesh has no size in millimetres. Give its unit with --unit m, cm, mm or um.")
    tidy = Surface(vertices, faces)
    if not np.diff(np.sort(directed_edges(faces).astype(np.int64) @ [len(vertices), 1])).all():
        tidy = Surface.from_pyvista(tidy.to_pyvista().compute_normals(consistent_normals=True))
    return tidy if Wall(tidy).volume >= 0 else Surface(tidy.vertices, tidy.faces[:, ::-1])


def _merged(surface: Surface, wall: Wall) -> Surface:
    """Tubes that run through each other would have walls inside the lumen, so their union is drawn afresh."""
    if not overlaps_itself(wall.vertices, wall.faces, wall.mean_radius / 2):
        return surface
    size = max(wall.mean_radius / 10, float(np.cbrt(wall.extent.prod() / _MOST_REDRAWN)))
    voxels = Voxels.inside(*wall.small_triangles(2 * size), size)
    index = index_of(voxels.keys)
    mask = np.zeros(index.max(axis=0)[::-1] + 1, np.uint8)
    mask[tuple(index.T[::-1])] = 1
    return mask_surface(Image(mask, affine(size, voxels.origin)))
