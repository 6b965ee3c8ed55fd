"""Finding and reading a pipeline's TOML."""

import re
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
        return tomllib.loads(text := path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        # Quoted with escapes, which shows up the no-break spaces and curly quotes of pasted text.
        line = (
            f": {text.split(chr(10))[int(at[1]) - 1][:120]!a}" if (at := re.search(r"line (\d+)", str(error))) else ""
        )
        raise InputError(f"{path.name} cannot be read as TOML: {error}{line}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be read as TOML: {error}") from error
