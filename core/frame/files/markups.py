"""Landmarks as 3D Slicer markups."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from frame.errors import InputError, unknown
from frame.geometry import RAS_LPS
from frame.units import MM_IN, LengthUnit

MARKUPS_SUFFIX = ".mrk.json"
MAX_LANDMARK_BYTES = 16 << 20
TO_LPS = {"LPS": np.ones(3), "RAS": np.diag(RAS_LPS)[:3]}
_STATUSES = ("defined", "undefined", "preview", "missing")
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def landmark_name(label: str) -> str:
    return "_".join(label.lower().replace("-", " ").split())


def write_markups(path: Path, landmarks: Mapping[str, Sequence[float]], unit: LengthUnit = "mm") -> None:
    points = [
        {"id": str(number), "label": name, "position": list(position), "positionStatus": "defined"}
        for number, (name, position) in enumerate(landmarks.items(), start=1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": unit, "controlPoints": points}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n", "utf-8")


def _is_placed(status: str) -> bool:
    if status not in _STATUSES:
        raise unknown("positionStatus", status, _STATUSES)
    return status == "defined"


def read_markups(path: Path) -> dict[str, np.ndarray]:
    """The placed points of every list in the file, in LPS millimetres, by their labels in lower case."""
    landmarks: dict[str, np.ndarray] = {}
    try:
        if path.stat().st_size > MAX_LANDMARK_BYTES:
            raise InputError(f"{path.name} is over 16 MiB, too large for landmarks.")
        for markup in json.loads(path.read_bytes())["markups"]:
            to_lps = TO_LPS[markup.get("coordinateSystem", "LPS").upper()]
            unit = markup.get("coordinateUnits", "mm")
            to_mm = MM_IN[unit if isinstance(unit, str) else unit[0]]
            for point in markup.get("controlPoints", []):
                if _is_placed(point.get("positionStatus", "defined").strip().lower()):
                    name, position = landmark_name(point["label"]), np.array(point["position"], float).reshape(3)
                    if name in landmarks or not np.isfinite(position).all():
                        raise InputError(f"In {path.name}, the landmark '{name}' is there twice or is not finite.")
                    landmarks[name] = to_mm * to_lps * position
    except KeyError as error:
        raise InputError(f"{path.name} is not 3D Slicer markups: {error} is missing or unknown.") from error
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name} cannot be read as 3D Slicer markups ({type(error).__name__}: {error})."
        ) from error
    return landmarks
