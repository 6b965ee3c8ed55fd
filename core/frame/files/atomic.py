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
_ATTIC, _JOURNAL = ".earlier", ".moves.json"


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
    stands beside files of another run. If the process is killed between the two, the next run puts things back.
    """
    check_output_folder(folder, overwrite)
    existed = folder.exists()
    draft = (folder if existed else folder.parent) / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
    try:
        recover(folder)
        check_output_folder(folder, overwrite)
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


def set_aside(folder: Path, index: str, target: Path) -> None:
    """Moves the files that `index` lists, and no others, to the new folder `target`."""
    draft = folder / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
    draft.mkdir()
    _swap(draft, folder, index)
    (draft / _ATTIC).rename(target)
    draft.rmdir()


def recover(folder: Path) -> None:
    """Undoes any exchange of files in `folder` that was cut short."""
    for journal in folder.glob(f"{DRAFT_PREFIX}*/{_JOURNAL}"):
        try:
            earlier, new = ([Path(name).name for name in names] for names in json.loads(journal.read_bytes()))
        except (ValueError, TypeError):
            continue
        _undo(_moves(journal.parent, folder, earlier, new), journal)
        shutil.rmtree(journal.parent, ignore_errors=True)


def remove_drafts(folder: Path) -> None:
    """What killed runs left in `folder`. No other run may be writing there."""
    recover(folder)
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)


def _swap(draft: Path, folder: Path, index: str) -> None:
    earlier = _listed(folder, index)
    new = sorted((path.name for path in draft.iterdir()), key=lambda name: name == index)
    for name in new:
        if name not in earlier and os.path.lexists(folder / name):
            raise InputError(f"The output folder holds a {name} that Frame did not write. Move it, or choose another.")
    (draft / _ATTIC).mkdir()
    moves = _moves(draft, folder, earlier, new)
    write_atomically(draft / _JOURNAL, json.dumps([earlier, new]).encode())
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        _undo(moves, draft / _JOURNAL)
        raise
    (draft / _JOURNAL).unlink()


def _moves(draft: Path, folder: Path, earlier: list[str], new: list[str]) -> list[tuple[Path, Path]]:
    return [(folder / name, draft / _ATTIC / name) for name in earlier] + [
        (draft / name, folder / name) for name in new
    ]


def _undo(moves: list[tuple[Path, Path]], journal: Path) -> None:
    for source, target in reversed(moves):
        if not os.path.lexists(source) and os.path.lexists(target):
            target.rename(source)
    journal.unlink()


def _listed(folder: Path, index: str) -> list[str]:
    try:
        listed = set(json.loads((folder / index).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return []
    return [
        index,
        *(path.name for path in folder.iterdir() if path.name in listed - {index} and path.is_file()),
    ]
