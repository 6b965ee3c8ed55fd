"""What the plugin registers for segmentation. Importing this loads no component."""

from frame import Entry

_ENTRIES = [
    ("initialiser", "coronary_tracker", "segmentation.tracker:CoronaryTracker", "Follows the arteries from the root"),
    ("detector", "coronary_wall", "segmentation.tracker:CoronaryWall", "The lumen's wall, allowing for blur"),
    ("initialiser", "coronary_vesselness", "segmentation.vessel_trees:VesselTrees", "Tubes that leave the aorta"),
    ("constraint", "kissing_vessels", "segmentation.kissing:KissingVessels", "Removes vessels that touch a tree"),
    ("phantom", "coronary", "phantom.chest:coronary_phantom", "CT angiogram with known coronary trees"),
]
ENTRIES = [Entry(kind, name, f"frame_coronary.{target}", summary) for kind, name, target, summary in _ENTRIES]
