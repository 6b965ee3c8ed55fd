"""Writing so that an interrupted run leaves what was there before."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frame.errors import InputError

DRAFT_PREFIX = ".frame-draft-"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_output_folder(folder: Path, overwrite: bool) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError("The output folder cannot be made: a file is in its place.")
    if not os.access(nearest, os.W_OK):
        raise InputError("The output folder cannot be written to: permission denied.")
    if not overwrite and folder.exists() and any(not p.name.startswith(DRAFT_PREFIX) for p in folder.iterdir()):
        raise InputError("The output folder is not empty. Choose another, or replace its results with --overwrite.")


@contextmanager
def output_folder(folder: Path, index: str, overwrite: bool) -> Iterator[Path]:
    """Yields a draft folder, whose files reach `folder` only once all are written.

    The JSON file `index` lists the others under "files". Only files that an earlier index lists are
    replaced or removed. The old index leaves first and the new one arrives last, so an index never
    stands beside files of another run.
    """
    check_output_folder(folder, overwrite)
    existed = folder.exists()
    draft = (folder if existed else folder.parent) / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
    try:
        draft.mkdir(parents=True)
        yield draft
        if existed:
            _swap(draft, folder, index)
        else:
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"The results could not be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(draft: Path, folder: Path, index: str) -> None:
    earlier = _listed(folder, index)
    new = sorted((path.name for path in draft.iterdir()), key=lambda name: name == index)
    for name in new:
        if name not in earlier and os.path.lexists(folder / name):
            raise InputError(f"The output folder holds a {name} that Frame did not write. Move it, or choose another.")
    attic = draft / ".earlier"
    attic.mkdir()
    moves = [(folder / name, attic / name) for name in earlier] + [(draft / name, folder / name) for name in new]
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if not os.path.lexists(source) and os.path.lexists(target):
                target.rename(source)
        raise


def _listed(folder: Path, index: str) -> list[str]:
    try:
        listed = set(json.loads((folder / index).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [
        index,
        *(path.name for path in folder.iterdir() if path.name in listed - {index} and path.is_file()),
    ]
