"""Zeiss CZI, Nikon ND2 and Leica LIF, through the readers of the extra `microscopy`."""

from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from frame.files.stacks import Stack, millimetres, seconds, volume_of


def czi_stacks(path: Path) -> list[Stack]:
    from pylibCZIrw.czi import open_czi

    def read(scene: int | None, time: int, channel: int) -> np.ndarray:
        at = {"T": time + box.get("T", (0,))[0], "C": channel + box.get("C", (0,))[0]}
        with open_czi(str(path)) as file:
            return np.stack([file.read(plane={**at, "Z": z}, scene=scene)[..., 0] for z in range(*box["Z"])])

    with open_czi(str(path)) as file:
        box, tags = file.total_bounding_box, ElementTree.fromstring(file.raw_metadata)
        scenes = file.scenes_bounding_rectangle or {None: file.total_bounding_rectangle}
        colours = {"colour": 3} if any(kind.startswith("Bgr") for kind in file.pixel_types.values()) else {}
    voxel = [millimetres(tags.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value"), "m") for axis in "XYZ"]
    names = [channel.get("Name", "") for channel in tags.iterfind(".//Information/Image/Dimensions/Channels/Channel")]
    interval = seconds(tags.findtext(".//Dimensions/T/Positions/Interval/Increment"), "s")
    sizes = {axis: high - low for axis, (low, high) in box.items()} | colours
    return [
        Stack("", sizes | {"X": area.w, "Y": area.h}, voxel, partial(read, scene), names, interval)
        for scene, area in scenes.items()
    ]


def nd2_stacks(path: Path) -> list[Stack]:
    from nd2 import ND2File

    def read(position: int, time: int, channel: int) -> np.ndarray:
        with ND2File(path) as file:
            planes = np.stack([file.read_frame(number) for number in numbers(file, position, time)])
        return volume_of(planes, ["Z", *(axis for axis in sizes if axis in "CYXS")], {"C": channel})

    def numbers(file: ND2File, position: int, time: int) -> list[int]:
        return [n for n, at in enumerate(file.loop_indices) if (at.get("P", 0), at.get("T", 0)) == (position, time)]

    with ND2File(path) as file:
        sizes, channels = dict(file.sizes), file.metadata.channels or []
        volume, interval = channels[0].volume, None
        stated = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
        voxel = [millimetres(size, "µm") if calibrated else None for size, calibrated in stated]
        if (times := sizes.get("T", 1)) > 1 and not file.is_legacy:
            # The period that was asked for is 0 where the microscope ran as fast as it could.
            ends = [file.frame_metadata(numbers(file, 0, time)[0]) for time in (0, times - 1)]
            first, last = (end.channels[0].time.relativeTimeMs for end in ends)  # type: ignore[union-attr]
            interval = seconds((last - first) / (times - 1), "ms")
    names, positions = [one.channel.name for one in channels], sizes.pop("P", 1)
    return [Stack("", sizes, voxel, partial(read, position), names, interval) for position in range(positions)]


def lif_stacks(path: Path) -> list[Stack]:
    from liffile import LifFile

    def read(number: int, axes: list[str], tile: int, time: int, channel: int) -> np.ndarray:
        with LifFile(path) as file:
            return volume_of(file.images[number].asarray(out="memmap"), axes, {"M": tile, "T": time, "C": channel})

    stacks = []
    with LifFile(path) as file:
        for number, image in enumerate(file.images):
            # The bands of a spectral scan serve as its channels.
            axes = ["C" if axis in "λΛ" and "C" not in image.dims else axis for axis in image.dims]
            sizes = dict(zip(axes, image.shape, strict=True))
            steps = {
                int(one.attrib["DimID"]): (float(one.attrib["Length"]) / (count - 1), one.get("Unit"))
                for one in image.xml_element.iterfind("./Data/Image/ImageDescription/Dimensions/DimensionDescription")
                if (count := int(one.attrib["NumberOfElements"])) > 1
            }
            voxel = [millimetres(*steps.get(axis, (None, None))) for axis in (1, 2, 3)]
            interval = seconds(*steps.get(4, (None, None)))
            for tile in range(sizes.pop("M", 1)):
                stacks.append(Stack(image.name, sizes, voxel, partial(read, number, axes, tile), (), interval))
    return stacks
