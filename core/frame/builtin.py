"""Registers core's own components, through the same hooks as any plugin."""

from pathlib import Path

from frame.hooks import Entry, hookimpl

_COMPONENTS = [
    ("initialiser", "cnn_msl", "cnn_msl:CnnMsl", "Pose search with a coarse and a fine network"),
    ("detector", "cnn", "cnn_detector:CnnDetector", "Signed distances and landmarks from a U-Net"),
    ("initialiser", "forest_msl", "classifier_msl:ForestMsl", "Pose search with forests on Haar and spherical HOG"),
    ("initialiser", "mlp_msl", "classifier_msl:MlpMsl", "Pose search with perceptrons on pooled intensities"),
    ("initialiser", "given", "given:Given", "The segmentation that `frame measure` was given"),
    ("detector", "forest", "patch_detectors:ForestDetector", "A forest on one Haar feature across the boundary"),
    ("detector", "mlp", "patch_detectors:MlpDetector", "A perceptron on a 3 x 3 x 3 patch"),
    ("detector", "steerable", "patch_detectors:SteerableDetector", "AdaBoost on steerable features"),
    ("detector", "edge", "edge:EdgeDetector", "The image's own steepest edge, to a fraction of a voxel"),
    ("detector", "given", "given:GivenDetector", "The boundary of the segmentation that `frame measure` was given"),
    ("detector", "region", "region_statistics:RegionStatistics", "Local and global intensity statistics"),
    ("regulariser", "curvature_flow", "curvature_flow:CurvatureFlow", "Moves and smooths a level set"),
    ("regulariser", "bspline", "bspline:BSpline", "Multi-level B-spline free-form deformation"),
    ("regulariser", "shape_fit", "shape_fit:ShapeFit", "The shape model's most likely fit to the evidence"),
    ("regulariser", "taubin", "taubin:Taubin", "Smoothing without shrinkage"),
    ("constraint", "shape_model", "shape_model:ShapeModel", "Shape model limits, spread by a thin-plate warp"),
    ("constraint", "untangle", "untangle:Untangle", "Removes self-intersections"),
    ("quantifier", "volumes", "volumes:Volumes", "The volume and area of each structure"),
]


@hookimpl
def frame_entries() -> list[Entry]:
    return [Entry(kind, name, f"frame.components.{target}", summary) for kind, name, target, summary in _COMPONENTS]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((Path(__file__).parent / "pipelines").glob("*.toml"))
