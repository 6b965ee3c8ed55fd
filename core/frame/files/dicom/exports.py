"""The files of a DICOM export, which is a folder, a zip or one file. Importing this is quick."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from frame.errors import InputError

SIGNATURE_BYTES = 132


@dataclass(frozen=True)
class File:
    """A file on disk, or the `member` of the zip at `path`."""

    path: Path
    size: int
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    def open(self) -> IO[bytes]:
        return self.member[0].open(self.member[1]) if self.member else self.path.open("rb")


def has_signature(start: bytes) -> bool:
    """Old exports lack the preamble, and start with a low element of the group 2 or 8."""
    return start[128:132] == b"DICM" or (start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0" and start[2] < 0x20)


def is_dicom_file(path: Path) -> bool:
    with path.open("rb") as file:
        return has_signature(file.read(SIGNATURE_BYTES))


def is_export(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".zip", ".dcm", ".ima") or (path.is_file() and is_dicom_file(path))


def files_of(export: Path) -> list[File]:
    """A DICOMDIR stands for its folder. What it lists is not trusted, since copies often rename or lose files."""
    if export.name.upper() == "DICOMDIR" and export.is_file():
        export = export.parent
    if export.is_dir():
        return [File(path, path.stat().st_size) for path in walk(export)]
    if export.suffix.lower() != ".zip":
        return [File(export, export.stat().st_size)]
    try:
        archive = zipfile.ZipFile(export)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError("The zip cannot be opened: it is damaged or cut short. Copy it again.") from error
    members = sorted((one for one in archive.infolist() if not one.is_dir()), key=lambda one: one.filename)
    if any(one.flag_bits & 1 or one.compress_type not in (0, 8, 12, 14) for one in members):
        raise InputError("The zip has a password or an unusual compression. Unpack it, and give the folder.")
    return [File(export, one.file_size, (archive, one)) for one in members]


def walk(folder: Path) -> Iterator[Path]:
    """Every regular file below `folder`, in order. Links are followed, but to each folder only once."""
    seen = {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = {Path(parent, name).resolve(): name for name in sorted(folders, reverse=True)}
        folders[:] = sorted(name for path, name in real.items() if path not in seen)
        seen.update(real)
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())
