"""Saved weights: one safetensors file a component, whose header holds its settings as JSON."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from frame.errors import InputError
from frame.files.atomic import write_atomically

FORMAT = 1
T = TypeVar("T")
Arrays = Mapping[str, np.ndarray]


@dataclass
class Weights:
    """Weights by name, from the first of `folders` that has them. Saving goes to the first folder."""

    folders: Sequence[Path]
    digests: dict[str, str] = field(default_factory=dict)

    def find(self, name: str) -> Path | None:
        paths = (folder / f"{name}.safetensors" for folder in self.folders)
        return next((path for path in paths if path.is_file()), None)

    def require(self, name: str) -> Path:
        path = self.find(name)
        if path is None:
            raise InputError(
                f"No weights for '{name}' were found. Make them with `frame train`, and name their folder with --model."
            )
        return path

    def load(self, name: str, build: Callable[[Arrays, dict[str, Any]], T]) -> T:
        """What `build` makes of the saved arrays and settings; a process builds each file once."""
        path = self.require(name)
        built, self.digests[name] = _load(path.resolve(), path.stat().st_mtime_ns, build)
        return built

    def save(self, name: str, arrays: Arrays, settings: Mapping[str, Any]) -> None:
        header = {"frame": json.dumps({"format": FORMAT, "settings": settings})}
        content = save({key: np.ascontiguousarray(array) for key, array in arrays.items()}, header)
        write_atomically(self.folders[0] / f"{name}.safetensors", content)


@lru_cache(maxsize=16)
def _load(path: Path, _modified: int, build: Callable[[Arrays, dict[str, Any]], Any]) -> tuple[Any, str]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["frame"])
            if header["format"] > FORMAT:
                raise InputError(f"{path.name} was saved by a newer Frame. Upgrade frame-seg to load it.")
            built = build({key: file.get_tensor(key) for key in file.keys()}, header["settings"])  # noqa: SIM118
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path.name} is damaged or is not a Frame weights file ({error}).") from error
    return built, hashlib.sha256(path.read_bytes()).hexdigest()
