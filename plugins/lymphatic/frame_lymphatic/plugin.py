"""Registers the lymphatic vessel's components, pipelines, phantom and weights."""

from pathlib import Path

from frame import Entry, hookimpl

_HERE = Path(__file__).parent
_ENTRIES = [
    ("initialiser", "vessel_tracker", "tracking.tracker:VesselTracker", "Follows a hollow tube of any size and course"),
    ("initialiser", "polar_haar", "palmer.polar:PolarHaar", "A Haar filter in polar sections, with ellipses"),
    ("initialiser", "given_walls", "labelled:GivenWalls", "A vessel's walls from a mask or a mesh"),
    ("initialiser", "stack_edges", "walls:StackEdges", "Cuts the walls off at the stack's faces"),
    ("detector", "wall_cnn", "network.detector:WallCnn", "A U-Net on the unrolled wall"),
    ("detector", "wall_mlp", "palmer.patches:WallMlp", "A perceptron on a 40 x 20 patch, for each wall"),
    ("regulariser", "wall_spline", "walls:WallSpline", "Both walls as a smooth middle surface and a thickness"),
    ("regulariser", "wall_bspline", "palmer.deformation:WallBSpline", "B-spline deformation at the vessel's scale"),
    ("constraint", "nested_walls", "walls:NestedWalls", "Keeps the inner wall inside the outer"),
    ("constraint", "ellipse_outliers", "palmer.ellipses:EllipseOutliers", "Returns stray points to a ring's ellipse"),
    ("quantifier", "vessel_walls", "measuring.quantifier:VesselWalls", "Diameters, wall, valves and contraction"),
    ("phantom", "confocal", "phantom.confocal:confocal_phantom", "A confocal stack of a lymphatic vessel"),
]


@hookimpl
def frame_entries() -> list[Entry]:
    return [Entry(kind, name, f"frame_lymphatic.{target}", summary) for kind, name, target, summary in _ENTRIES]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((_HERE / "pipelines").glob("*.toml"))


@hookimpl
def frame_weights() -> Path:
    return _HERE / "weights"
