"""Landmarks as 3D Slicer markups."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def write_markups(path: Path, landmarks: Mapping[str, Sequence[float]]) -> None:
    points = [
        {"id": str(number), "label": name, "position": list(position), "positionStatus": "defined"}
        for number, (name, position) in enumerate(landmarks.items(), start=1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n", "utf-8")
