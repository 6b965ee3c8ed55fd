"""Finding and reading a pipeline's TOML."""

import tomllib
from pathlib import Path
from typing import Any

from frame.errors import InputError, unknown
from frame.registry import Plugin, registry

MAX_BYTES = 1 << 20


def locate(pipeline: str | Path) -> tuple[Path, Plugin | None]:
    """The file behind a name or a path, and the plugin that ships it, if one does."""
    shipped = registry().pipelines
    if isinstance(pipeline, str) and pipeline in shipped:
        return shipped[pipeline]
    path = Path(pipeline)
    if path.is_file():
        return path, None
    if path.suffix.lower() == ".toml":
        raise InputError(f"The pipeline file {path} does not exist.")
    raise InputError(" ".join([str(unknown("pipeline", str(pipeline), shipped)), *registry().problems]))


def read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is over 1 MiB, too large for a pipeline file.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be read as TOML: {error}") from error
