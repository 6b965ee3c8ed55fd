"""Registers the coronary components, pipelines, phantoms and weights."""

from pathlib import Path

from frame import Entry, hookimpl
from frame_coronary.quantification import entries as quantification
from frame_coronary.segmentation import entries as segmentation

_HERE = Path(__file__).parent


@hookimpl
def frame_entries() -> list[Entry]:
    return [*segmentation.ENTRIES, *quantification.ENTRIES]


@hookimpl
def frame_pipelines() -> list[Path]:
    return sorted((_HERE / "pipelines").glob("*.toml"))


@hookimpl
def frame_weights() -> Path:
    return _HERE / "weights"
