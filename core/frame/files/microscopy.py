"""A microscope's stack as an image: one series, one channel, and its true voxel size."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from frame.errors import FrameError, InputError
from frame.files.limits import check_size
from frame.files.stacks import Stack
from frame.geometry import affine
from frame.image import Image
from frame.units import MM_IN

_TIFF_SUFFIXES = (".ome.tif", ".ome.tiff", ".tif", ".tiff")
MICROSCOPY_SUFFIXES = (*_TIFF_SUFFIXES, ".lsm", ".czi", ".nd2", ".lif")


@dataclass(frozen=True, eq=False)
class Frames(Sequence[Image]):
    """The volumes of a time series. Each is read when it is asked for, and not kept."""

    read: Callable[[int], np.ndarray]
    length: int
    affine: np.ndarray

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, at: Any) -> Any:
        times = range(self.length)[at]
        return Image(self.read(times), self.affine) if isinstance(times, int) else [self[time] for time in times]

    def with_affine(self, matrix: np.ndarray) -> "Frames":
        return replace(self, affine=matrix)


def is_microscopy(path: Path) -> bool:
    """A file with a microscope's suffix, or a folder of single TIFF slices."""
    if not path.is_dir():
        return path.name.lower().endswith(MICROSCOPY_SUFFIXES)
    files = _slice_files(path)
    if len(files) < 2 or 2 * len(files) <= sum(not one.name.startswith(".") for one in path.iterdir()):
        return False
    from frame.files.tiff_stacks import is_one_slice

    try:
        with _reading():
            return is_one_slice(files[0])
    except InputError:
        return True  # reading it will say what is wrong


def read_microscopy(
    path: Path, channel: int | None = None, series: int | None = None, needs_spacing: bool = True
) -> Image:
    """Channels and series count from 0. Without `needs_spacing`, the caller sets the voxel size."""
    stack = _chosen_series(_stacks(path), series)
    if others := [axis for axis, count in stack.sizes.items() if axis not in tuple("XYZCT") and count > 1]:
        raise InputError(
            f"The stack has axes besides x, y, z, channel and time ({', '.join(others)}). Save one volume."
        )
    if stack.count("Z") == 1 and stack.count("T") > 1:
        raise InputError(
            f"The file holds {stack.count('T')} time points of one slice, not a 3D stack. If they are slices, "
            "say so in Fiji under Image > Properties."
        )
    check_size(stack.shape)
    chosen = _chosen_channel(stack, channel)
    if needs_spacing and None in stack.voxel_mm:
        missing = " and ".join(axis for axis, size in zip("xyz", stack.voxel_mm, strict=True) if size is None)
        known = ",".join(f"{size:.6g}" if size else axis for axis, size in zip("XYZ", _microns(stack), strict=True))
        raise InputError(
            f"The file does not state its voxel size along {missing}. Give it in µm with --spacing {known}."
        )
    matrix = affine([size or 1.0 for size in stack.voxel_mm])

    def read(time: int) -> np.ndarray:
        with _reading():
            return stack.read(time, chosen)

    if stack.count("T") == 1:
        return Image(read(0), matrix)
    return Image(read(0), matrix, frames=Frames(read, stack.count("T"), matrix), frame_seconds=stack.frame_seconds)


def describe_microscopy(path: Path) -> list[dict[str, Any]]:
    """One entry for each series, from the headers alone. A size that the file does not state is None."""
    return [
        {
            "series": number,
            "name": stack.name,
            "size": stack.shape,
            "spacing_um": _microns(stack),
            "channels": _channels(stack),
            "frames": stack.count("T"),
            "frame_seconds": stack.frame_seconds if stack.count("T") > 1 else None,
        }
        for number, stack in enumerate(_stacks(path))
    ]


def _slice_files(folder: Path) -> list[Path]:
    return sorted(one for one in folder.iterdir() if one.name.lower().endswith(_TIFF_SUFFIXES) and one.name[0] != ".")


def _stacks(path: Path) -> list[Stack]:
    from frame.files import tiff_stacks, vendor_stacks

    readers = {".czi": vendor_stacks.czi_stacks, ".nd2": vendor_stacks.nd2_stacks, ".lif": vendor_stacks.lif_stacks}
    with _reading():
        if path.is_dir():
            return tiff_stacks.folder_stacks(_slice_files(path))
        stacks = readers.get(path.suffix.lower(), tiff_stacks.tiff_stacks)(path)
    if not stacks:
        raise InputError("The file holds no image. It may be damaged or cut short.")
    return stacks


@contextmanager
def _reading() -> Iterator[None]:
    logger = logging.getLogger("tifffile")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    except (FrameError, MemoryError):
        raise
    except ImportError as error:
        raise InputError("CZI, ND2 and LIF files need an extra: pip install 'frame-seg[microscopy]'.") from error
    except PermissionError as error:
        raise InputError("The stack cannot be opened: permission is denied.") from error
    except Exception as error:  # four libraries, each with its own errors for a damaged file
        raise InputError(
            f"The stack cannot be read ({type(error).__name__}): it is damaged, cut short, or not what its suffix says."
        ) from error
    finally:
        logger.disabled = was_disabled


def _microns(stack: Stack) -> list[float | None]:
    return [size and float(f"{size / MM_IN['um']:.8g}") for size in stack.voxel_mm]


def _channels(stack: Stack) -> list[str]:
    names = stack.channel_names if len(stack.channel_names) == stack.count("C") else [""] * stack.count("C")
    return [f"{number} ({name})" if name else str(number) for number, name in enumerate(names)]


def _chosen_series(stacks: list[Stack], series: int | None) -> Stack:
    if series is not None and 0 <= series < len(stacks):
        return stacks[series]
    volumes = [stack for stack in stacks if min(stack.shape) > 1]
    if series is None and len(volumes) <= 1:
        return (volumes or stacks)[0]
    listing = "; ".join(
        f"{number} ({' x '.join(map(str, stack.shape))}{stack.name and ', ' + stack.name})"
        for number, stack in enumerate(stacks)
    )
    fault = "holds several stacks" if series is None else f"has no series {series}"
    raise InputError(f"The file {fault}. Choose with --series N from: {listing}.")


def _chosen_channel(stack: Stack, channel: int | None) -> int:
    count = stack.count("C")
    if count == 1 if channel is None else 0 <= channel < count:
        return channel or 0
    fault = f"has {count} channels" if channel is None else f"has no channel {channel}"
    raise InputError(f"The stack {fault}. Choose with --channel N, counting from 0: {', '.join(_channels(stack))}.")
