"""NRRD and MHA files and in-memory images, through SimpleITK, which also speaks LPS."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from frame.errors import InputError
from frame.files.formats import ITK_READERS
from frame.files.limits import NO_VOXEL_SIZE, check_size, check_stored
from frame.geometry import affine
from frame.image import Image

if TYPE_CHECKING:
    import SimpleITK

# ITK takes a missing voxel size for 1 and ignores NRRD's units, so the header's text is asked.
_STATES_SPACING = re.compile(
    rb"^\s*(space directions|spacings|ElementSpacing|ElementSize)\s*[:=](?!.*nan)", re.M | re.I
)
_DETACHED = re.compile(rb"^\s*(data ?file\s*:|ElementDataFile\s*=(?!\s*LOCAL))", re.M | re.I)
_NRRD_UNIT = re.compile(rb'^(?:space )?units:\s*"([^"]+)"', re.M | re.I)
_MM_IN = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3}
_HEADER_BYTES = 1 << 16


def read_itk(path: Path, needs_spacing: bool) -> Image:
    import SimpleITK

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO(ITK_READERS[path.suffix.lower()])
    reader.SetFileName(str(path))
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
        reader.ReadImageInformation()
        check_size(reader.GetSize()[:3] if set(reader.GetSize()[3:]) == {1} else reader.GetSize())
        if not _DETACHED.search(header):
            check_stored(math.prod(reader.GetSize()), path, compressed=True)
        if needs_spacing and not _STATES_SPACING.search(header):
            raise InputError(NO_VOXEL_SIZE)
        volume = reader.Execute()
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"The file cannot be read as {path.suffix}: it is damaged, cut short or another format."
        ) from error
    unit = match[1].decode(errors="replace").lower() if (match := _NRRD_UNIT.search(header)) else "mm"
    if unit not in _MM_IN and needs_spacing:
        raise InputError(f"The file's length unit '{unit}' is unknown. Give the voxel size in mm with --spacing X,Y,Z.")
    image = from_itk(volume)
    return Image(image.array, affine(_MM_IN.get(unit, 1.0)) @ image.affine)


class _Voxels:
    """Lends an ITK image's memory to numpy, and keeps the image alive for as long as the array."""

    def __init__(self, volume: "SimpleITK.Image") -> None:
        import SimpleITK

        self.volume = volume
        self.__array_interface__ = SimpleITK.GetArrayViewFromImage(volume).__array_interface__


def from_itk(volume: "SimpleITK.Image") -> Image:
    if volume.GetNumberOfComponentsPerPixel() != 1:
        raise InputError("The image has several values in each voxel, such as colours, where one is needed.")
    if volume.GetSize()[3:] == (1,):
        volume = volume[:, :, :, 0]
    check_size(volume.GetSize())
    linear = np.reshape(volume.GetDirection(), (3, 3)) * volume.GetSpacing()
    return Image(np.asarray(_Voxels(volume)), affine(linear, volume.GetOrigin()))
