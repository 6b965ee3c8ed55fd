"""ImageJ TIFF, OME-TIFF, LSM and plain TIFF, as one file or as a folder of slices."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from frame.errors import InputError
from frame.files.stacks import Stack, millimetres, seconds, volume_of

_NUMBER = re.compile(r"(\d+)")
_AXIS_BEFORE_NUMBER = {"Z": r"(z|slice|plane)", "C": r"(c|ch|channel|w)", "T": r"(t|time|frame)"}


def tiff_stacks(path: Path) -> list[Stack]:
    with tifffile.TiffFile(path) as file:
        described = list(ElementTree.fromstring(file.ome_metadata or "").iterfind("{*}Image")) if file.is_ome else []
        stacks = []
        # An LSM's second series is its thumbnail.
        for number, series in enumerate(file.series[:1] if file.is_lsm else file.series):
            axes = _named_axes(series.axes)
            sizes = dict(zip(axes, series.shape, strict=True))
            stack = Stack("", sizes, [None] * 3, partial(_read, path, number))
            if series.kind == "ome":
                stack = _with_ome(stack, described[number])
            elif file.is_lsm:
                stack = _with_lsm(stack, file.lsm_metadata or {})
            elif file.is_imagej:
                stack = _with_imagej(stack, file)
            stacks.append(stack)
    # A program that saves a stack slice by slice leaves each as a series of its own.
    if (
        len(stacks) > 1
        and not described
        and all(one.sizes == stacks[0].sizes and "Z" not in one.sizes for one in stacks)
    ):
        return [replace(stacks[0], sizes={**stacks[0].sizes, "Z": len(stacks)}, read=partial(_read_pages, path))]
    return stacks


def _named_axes(axes: str) -> list[str]:
    """Pages without a name are slices, and colours are channels, unless the file has others."""
    for wanted, unnamed in (("Z", "QI"), ("C", "S")):
        candidates = [axis for axis in axes if axis in unnamed]
        if wanted not in axes and len(candidates) == 1:
            axes = axes.replace(candidates[0], wanted)
    return [axis if axes.index(axis) == place else f"{axis}{place}" for place, axis in enumerate(axes)]


def _read(path: Path, number: int, time: int, channel: int) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        series, at = file.series[number], {"T": time, "C": channel}
        axes, shape = _named_axes(series.axes), series.shape
        if "Z" not in axes:
            return volume_of(series.asarray()[None], ["Z", *axes], at)
        if series.dataoffset is not None and not series.is_multifile:
            whole = np.memmap(path, file.byteorder + series.dtype.char, "r", series.dataoffset, shape)
            return volume_of(whole, axes, at)
        # Only the pages of this channel and time are unpacked.
        paged = len(shape) - len(series.keyframe.shape)
        if math.prod(shape[:paged]) != len(series) or "Z" not in axes[:paged]:
            return volume_of(series.asarray(), axes, at)
        pages = np.arange(len(series)).reshape(shape[:paged])
        wanted = pages[tuple(slice(None) if axis == "Z" else at.get(axis, 0) for axis in axes[:paged])].tolist()
        if any(series[page] is None for page in wanted):
            raise InputError("Some of the stack's slices are missing. Keep all of an OME-TIFF's files in one folder.")
        return volume_of(file.asarray(key=wanted, series=number), ["Z", *axes[paged:]], at)


def _read_pages(path: Path, _time: int, channel: int) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        slices = np.stack([series.asarray() for series in file.series])
        return volume_of(slices, ["Z", *_named_axes(file.series[0].axes)], {"C": channel})


def _with_ome(stack: Stack, image: ElementTree.Element) -> Stack:
    pixels = next(image.iterfind("{*}Pixels"))
    voxel = [millimetres(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "XYZ"]
    interval = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    starts = [one for one in pixels.iterfind("{*}Plane[@DeltaT]") if one.get("TheZ") == one.get("TheC") == "0"]
    if interval is None and len(starts) > 1:
        span = np.ptp([float(plane.attrib["DeltaT"]) for plane in starts])
        interval = seconds(span / (len(starts) - 1), starts[0].get("DeltaTUnit", "s"))
    names = [channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")]
    return replace(stack, name=image.get("Name", ""), voxel_mm=voxel, channel_names=names, frame_seconds=interval)


def _with_lsm(stack: Stack, tags: dict[str, Any]) -> Stack:
    voxel = [millimetres(tags.get(f"VoxelSize{axis}"), "m") for axis in "XYZ"]
    names = tags.get("ChannelColors", {}).get("ColorNames", ())
    return replace(stack, voxel_mm=voxel, channel_names=names, frame_seconds=seconds(tags.get("TimeIntervall"), "s"))


def _with_imagej(stack: Stack, file: tifffile.TiffFile) -> Stack:
    tags = file.imagej_metadata or {}
    if math.prod(count for axis, count in stack.sizes.items() if axis not in "XY") < tags.get("images", 1):
        raise InputError(f"The TIFF should hold {tags['images']} images, but it has been cut short.")
    unit = tags.get("unit")
    voxel = []
    for name, own in (("XResolution", unit), ("YResolution", tags.get("yunit", unit))):
        pixels, length = file.pages.first.tags.valueof(name, (0, 0))
        voxel.append(millimetres(length / pixels, own) if pixels else None)
    voxel.append(millimetres(tags.get("spacing"), tags.get("zunit", unit)))
    return replace(stack, voxel_mm=voxel, frame_seconds=seconds(tags.get("finterval"), tags.get("tunit", "s")))


def is_one_slice(path: Path) -> bool:
    """Or one slice's channels."""
    with tifffile.TiffFile(path, is_ome=False) as file:
        return not {"Z", "T"} & set(_named_axes(file.series[0].axes))


def folder_stacks(files: list[Path]) -> list[Stack]:
    """The numbers in the files' names order the slices, and tell channels and times apart."""
    first = tiff_stacks(files[0])[0]
    if first.count("Z") > 1:  # an OME-TIFF in many files, which lists them itself
        return tiff_stacks(files[0])
    places = _places(files)
    sizes = {axis: 1 + max(place[at] for place in places) for at, axis in enumerate("TCZ")}
    if math.prod(sizes.values()) != len(files) or len(places) != len(files):
        raise InputError("The folder's channels or time points do not all have the same slices.")

    def read(time: int, channel: int) -> np.ndarray:
        by_name, within = (channel, 0) if sizes["C"] > 1 else (0, channel)
        volume = None
        for z in range(sizes["Z"]):
            plane = _read(places[time, by_name, z], 0, 0, within)
            volume = np.empty((sizes["Z"], *plane.shape[1:]), plane.dtype) if volume is None else volume
            if plane.shape != (1, *volume.shape[1:]) or plane.dtype != volume.dtype:
                raise InputError("The folder's TIFF files differ in size or type, so they are not one stack.")
            volume[z] = plane[0]
        assert volume is not None
        return volume

    return [replace(first, sizes={**first.sizes, **{axis: n for axis, n in sizes.items() if n > 1}}, read=read)]


def _places(files: list[Path]) -> dict[tuple[int, ...], Path]:
    """Each file by its (time, channel, slice)."""
    parts = [_NUMBER.split(file.stem.lower()) for file in files]
    if len({tuple(own[::2]) for own in parts}) > 1:
        raise InputError("The folder's TIFF files are not one stack: their names differ in more than their numbers.")
    numbers = np.array([own[1::2] for own in parts], object).reshape(len(files), -1)
    ranks: dict[str, np.ndarray] = {}
    varying = [column for column in range(numbers.shape[1]) if len(set(numbers[:, column])) > 1]
    for column in varying:
        before = parts[0][2 * column]
        named = (axis for axis, word in _AXIS_BEFORE_NUMBER.items() if re.search(rf"(^|[^a-z]){word}[-_= ]?$", before))
        axis = next(named, "Z")
        if axis in ranks:
            raise InputError(
                "Several numbers vary in the slices' names. Mark them with z, c and t, as in v_c0_z012.tif."
            )
        values, ranks[axis] = np.unique([int(text) for text in numbers[:, column]], return_inverse=True)
        steps = np.diff(values)
        if axis == "Z" and len(set(steps)) > 1:
            raise InputError(f"A slice is missing from the folder, after number {values[steps.argmax()]}.")
    return {tuple(int(ranks[a][row]) if a in ranks else 0 for a in "TCZ"): file for row, file in enumerate(files)}
