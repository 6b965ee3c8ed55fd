"""What every reader checks in a header before it reads any voxel."""

import math
from collections.abc import Sequence
from pathlib import Path

from frame.errors import InputError

MAX_VOXELS = 2**34
NO_VOXEL_SIZE = "The file does not state its voxel size. Give it in mm with --spacing X,Y,Z."
_BEST_DEFLATE_RATIO = 1032


def check_size(shape: Sequence[int]) -> None:
    size = " x ".join(str(side) for side in shape)
    if len(shape) != 3 or min(shape) < 2:
        raise InputError(f"The image is not one 3D volume: its size is {size}.")
    if math.prod(int(side) for side in shape) > MAX_VOXELS:
        raise InputError(f"The image's size, {size}, is over the limit of {MAX_VOXELS:,} voxels.")


def check_stored(claimed_bytes: int, path: Path, compressed: bool) -> None:
    """A file too short for what its header claims is refused before memory is set aside."""
    if claimed_bytes > path.stat().st_size * (_BEST_DEFLATE_RATIO if compressed else 1):
        raise InputError("The file is cut short: it is too small for the voxels that its header claims. Copy it again.")
