"""What is the same for every case of a batch, and the record by which a finished case is known again."""

import hashlib
import json
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frame import __version__
from frame.batches.lists import Scan
from frame.files.atomic import write_atomically
from frame.files.dicom.exports import walk

if TYPE_CHECKING:
    from frame.pipeline import Pipeline

STATE = ".frame-batch"
Record = dict[str, Any]
"""A case's `status`, `reasons` and `measurements`, with the hashes of what they came from."""
Results = Generator[tuple[Scan, Record], None, None]


@dataclass(frozen=True)
class Job:
    """All paths are absolute, and `settings` is JSON. `key` is the hash of everything here that decides a result."""

    pipeline: str
    settings: str
    model: Path | None
    device: str
    report: bool
    dicom_seg: bool
    output: Path
    key: str = ""

    def load(self) -> "tuple[Pipeline, str]":
        """The pipeline and the key, as this process finds them."""
        from frame.pipeline import Pipeline

        pipeline = Pipeline.load(self.pipeline, json.loads(self.settings))
        weights = pipeline.weights(self.model)
        files = {path.name: path for folder in weights.folders[::-1] for path in folder.glob("*.safetensors")}
        config = {key: value for key, value in pipeline.config.items() if key not in ("description", "demo")}
        versions = [__version__, {plugin.name: plugin.version for plugin in pipeline.plugins}]
        digests = {name: _content(path) for name, path in files.items()}
        return pipeline, _hash([config, versions, digests, self.device, self.report, self.dicom_seg])

    def case_key(self, scan: Scan) -> str:
        landmarks = scan.landmarks and (_content(scan.landmarks) or "missing")
        return _hash([self.key, scan.series, scan.phase, scan.channel, scan.spacing, landmarks])

    def record_path(self, scan: Scan) -> Path:
        return self.output / STATE / "cases" / f"{scan.name}.json"

    def recorded(self, scan: Scan) -> Record | None:
        """The case's record, if it was made with this job and the case's files are still as they were written."""
        folder = self.output / scan.name
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self.record_path(scan).read_bytes())
            whole = all((folder / name).stat().st_size == size for name, size in record["files"].items())
            if whole and record["key"] == self.case_key(scan) and record["index"] == _content(folder / "result.json"):
                return record
        return None

    def finished(self, scan: Scan) -> Record | None:
        """The record, if the input's files are untouched too."""
        record = self.recorded(scan)
        return record if record and record["stamp"] and record["stamp"] == stamp(scan.path) else None

    def save_record(self, scan: Scan, record: Record) -> None:
        index = self.output / scan.name / "result.json"
        names = json.loads(index.read_bytes())["files"] if index.exists() else []
        files = {name: index.with_name(name).stat().st_size for name in names}
        content = record | {"index": _content(index), "files": files}
        write_atomically(self.record_path(scan), json.dumps(content).encode())


def failure(reason: str) -> Record:
    return {"status": "failed", "reasons": [reason], "measurements": {}}


def stamp(path: Path) -> str | None:
    """Changes whenever a file of the input does, without reading it. None for headers that point to other files."""
    if path.suffix.lower() in (".mhd", ".nhdr"):
        return None
    try:
        stats = [(str(file), file.stat()) for file in (walk(path) if path.is_dir() else [path])]
    except OSError:
        return None
    # Copying tools can keep the time of modification, but not that of change.
    return _hash([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats])


def _content(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
