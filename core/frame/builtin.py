"""Registers core's own components, through the same hooks as any plugin."""

from frame.hooks import Entry, hookimpl

_COMPONENTS = [
    ("initialiser", "cnn_msl", "cnn_msl:CnnMsl", "Pose search with a coarse and a fine network"),
    ("detector", "cnn", "cnn_detector:CnnDetector", "Signed distances and landmarks from a U-Net"),
    ("detector", "edge", "edge:EdgeDetector", "The image's own steepest edge, to a fraction of a voxel"),
    ("regulariser", "bspline", "bspline:BSpline", "Multi-level B-spline free-form deformation"),
    ("regulariser", "shape_fit", "shape_fit:ShapeFit", "The shape model's most likely fit to the evidence"),
    ("regulariser", "taubin", "taubin:Taubin", "Smoothing without shrinkage"),
    (
        "constraint",
        "shape_model",
        "shape_model:ShapeModel",
        "Shape model limits, spread by a thin-plate warp",
    ),
    ("constraint", "untangle", "untangle:Untangle", "Removes self-intersections"),
]


@hookimpl
def frame_entries() -> list[Entry]:
    return [Entry(kind, name, f"frame.components.{target}", summary) for kind, name, target, summary in _COMPONENTS]
