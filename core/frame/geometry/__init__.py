"""Plain functions on points, meshes and contours. Part of the public API for plugins."""

from frame.geometry.bspline import bspline_displacement
from frame.geometry.curves import (
    arc_length,
    even_steps,
    interpolate,
    nearest_on,
    resampled,
    rotation_minimising_frames,
    tangents,
)
from frame.geometry.frangi import vesselness
from frame.geometry.intersections import intersecting_faces
from frame.geometry.lattice import touching_voxels
from frame.geometry.meshes import (
    adjacency,
    area,
    border_edges,
    capped,
    directed_edges,
    face_normals,
    farthest_points,
    pieces,
    sample_surface,
    taubin_smooth,
    tube_faces,
    vertex_normals,
    volume,
    without_unused,
)
from frame.geometry.mixtures import Mixture
from frame.geometry.profiles import peak_positions
from frame.geometry.sections import Contour, section, section_segments
from frame.geometry.surface_nets import surface_nets
from frame.geometry.thin_plate import local_warp, thin_plate_warp
from frame.geometry.transforms import (
    RAS_LPS,
    affine,
    angle_between,
    basis,
    centred_grid,
    fit_similarity,
    grid_corners,
    nearest_rotation,
    random_rotation,
    rotation,
    scale_of,
    transform,
    unit,
)

__all__ = [
    "RAS_LPS",
    "Contour",
    "Mixture",
    "adjacency",
    "affine",
    "angle_between",
    "arc_length",
    "area",
    "basis",
    "border_edges",
    "bspline_displacement",
    "capped",
    "centred_grid",
    "directed_edges",
    "even_steps",
    "face_normals",
    "farthest_points",
    "fit_similarity",
    "grid_corners",
    "interpolate",
    "intersecting_faces",
    "local_warp",
    "nearest_on",
    "nearest_rotation",
    "peak_positions",
    "pieces",
    "random_rotation",
    "resampled",
    "rotation",
    "rotation_minimising_frames",
    "sample_surface",
    "scale_of",
    "section",
    "section_segments",
    "surface_nets",
    "tangents",
    "taubin_smooth",
    "thin_plate_warp",
    "touching_voxels",
    "transform",
    "tube_faces",
    "unit",
    "vertex_normals",
    "vesselness",
    "volume",
    "without_unused",
]
