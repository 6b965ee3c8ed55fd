"""Registers the coronary components, pipelines, phantom and weights."""

from pathlib import Path

from frame import Entry, hookimpl

_HERE = Path(__file__).parent
_ENTRIES = [
    ("initialiser", "coronary_tracker", "segmentation.tracker:CoronaryTracker", "Follows the arteries from the root"),
    ("initialiser", "coronary_vesselness", "segmentation.vessel_trees:VesselTrees", "Tubes that leave the aorta"),
    ("initialiser", "given_lumen", "quantification.given:GivenLumen", "Your own mask or mesh of a vessel tree"),
    ("detector", "coronary_wall", "segmentation.tracker:CoronaryWall", "The lumen's wall, allowing for blur"),
    ("constraint", "kissing_vessels", "segmentation.kissing:KissingVessels", "Removes vessels that touch a tree"),
    ("quantifier", "coronary", "quantification.quantifier:Coronary", "Centrelines, stenoses, plaque and virtual FFR"),
    ("phantom", "coronary", "phantom.chest:coronary_phantom", "CT angiogram with known coronary trees"),
]


@hookimpl
def frame_entries() -> list[Entry]:
    return [Entry(kind, name, f"frame_coronary.{target}", summary) for kind, name, target, summary in _ENTRIES]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((_HERE / "pipelines").glob("*.toml"))


@hookimpl
def frame_weights() -> Path:
    return _HERE / "weights"
