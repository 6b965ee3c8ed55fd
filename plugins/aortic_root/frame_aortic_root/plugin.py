"""Registers the aortic root's components, pipelines, phantom and weights."""

from pathlib import Path

from frame import Entry, hookimpl

_HERE = Path(__file__).parent
_ENTRIES = [
    ("initialiser", "aorta_tracker", "aorta.tracker:AortaTracker", "Follows the aorta from a fitted root"),
    ("quantifier", "tavi", "tavi:Tavi", "Annulus, sinuses, junction, coronary heights, calcium and C-arm views"),
    ("quantifier", "aorta_diameters", "aorta.sizing:AortaDiameters", "The aorta's diameters and tortuosity"),
    ("phantom", "chest", "phantom.chest:chest_phantom", "Contrast chest CT with a known root"),
]


@hookimpl
def frame_entries() -> list[Entry]:
    return [Entry(kind, name, f"frame_aortic_root.{target}", summary) for kind, name, target, summary in _ENTRIES]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((_HERE / "pipelines").glob("*.toml"))


@hookimpl
def frame_weights() -> Path:
    return _HERE / "weights"
