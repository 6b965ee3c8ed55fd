"""Registers the aortic root's components, pipelines, phantom and weights."""

from pathlib import Path

from frame import Entry, hookimpl

_HERE = Path(__file__).parent


@hookimpl
def frame_entries() -> list[Entry]:
    return [
        Entry(
            "quantifier",
            "tavi",
            "frame_aortic_root.tavi:Tavi",
            "Annulus, sinuses, junction and coronary heights",
        ),
        Entry(
            "phantom",
            "chest",
            "frame_aortic_root.phantom.chest:chest_phantom",
            "Contrast chest CT with a known root",
        ),
    ]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((_HERE / "pipelines").glob("*.toml"))


@hookimpl
def frame_weights() -> Path:
    return _HERE / "weights"
