"""Sorting slices into volumes: by series and grid, and then by whatever tells apart slices at one position."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np

from frame.errors import InputError
from frame.files.dicom import cardiac
from frame.files.dicom.pixels import CUT_SHORT, read_voxels, why_unreadable
from frame.files.dicom.slices import Contents, Slice

_SAME_PLACE_MM = 1e-3
_FEWEST_SLICES = 4
_SERIES = ("StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
_PARTING = (
    "TemporalPositionIdentifier", "TemporalPositionIndex", "NominalCardiacTriggerDelayTime", "TriggerTime",
    "EchoNumbers", "StackID", "ImageType", "FrameType", "ConvolutionKernel", "SliceThickness", "PixelSpacing",
    "AcquisitionNumber",
)  # fmt: skip


@dataclass(frozen=True)
class Volume:
    """`slices` are in order along their normal. `number` is for --series; the phases of a series share theirs."""

    slices: list[Slice]
    phase: float | None = None
    problem: str | None = None
    number: int = 0

    @property
    def gated(self) -> bool:
        return self.phase is not None or cardiac.is_gated(self.slices[0].attributes)


def find_volumes(contents: Contents) -> list[Volume]:
    """Slices that belong to none are added to the contents' `passed_over`."""
    grids = list(_grids(contents.slices))
    fewest = _FEWEST_SLICES if any(len(_places(grid)) >= _FEWEST_SLICES for grid in grids) else 2
    series: list[list[Volume]] = []
    for grid in grids:
        if len(_places(grid)) < fewest:
            contents.passed_over["single images"] += len({one.header for one in grid})
            continue
        problem = next(filter(None, map(why_unreadable, dict.fromkeys(one.header for one in grid))), None)
        if grid[0].header.first("SeriesInstanceUID", "") in contents.broken:
            problem = CUT_SHORT
        found = [Volume(grid, problem=problem)] if problem else _volumes(grid)
        phases = [volume.phase for volume in found]
        series += [found] if None not in phases and len(set(phases)) == len(found) else [[one] for one in found]
    return sorted(_numbered(series), key=lambda volume: (volume.number, volume.phase or 0))


def _grids(slices: list[Slice]) -> Iterator[list[Slice]]:
    for series in _grouped(slices, lambda one: (one.shape, *map(one.attributes.get, _SERIES))):
        directions = np.array([one.directions.ravel() for one in series])
        left = np.arange(len(series))
        while len(left):
            alike = np.abs(directions[left] - directions[left[0]]).max(axis=1) < 2e-3
            normal = np.cross(*series[left[0]].directions)
            yield sorted((series[index] for index in left[alike]), key=lambda one: float(one.position @ normal))
            left = left[~alike]


def _places(slices: list[Slice]) -> list[list[Slice]]:
    """The slices at each position."""
    heights = np.array([one.position for one in slices]) @ np.cross(*slices[0].directions)
    starts = [0, *(np.flatnonzero(np.diff(heights) > _SAME_PLACE_MM) + 1), len(slices)]
    return [slices[start:end] for start, end in pairwise(starts)]


def _volumes(grid: list[Slice]) -> list[Volume]:
    try:
        slices = [one for place in _places(grid) for one in _without_copies(place)]
    except InputError as error:
        return [Volume(grid, problem=str(error))]
    stated = [cardiac.stated_phase(one.attributes) for one in slices]
    interleaved = sum(one != other for one, other in pairwise(stated)) > len(slices) / 2
    if len(_places(slices)) == len(slices) and not (interleaved and len(set(stated)) < len(slices) / 2):
        return [Volume(slices, _phase(slices))]
    # Each phase is a volume even if it is incomplete, since the one that is asked for may be whole.
    for source in (cardiac.stated_phase, cardiac.described_phase):
        phases = {one: source(one.attributes) for one in slices}
        parts = _grouped(slices, phases.get)
        if None not in phases.values() and len(parts) > 1 and max(map(len, parts)) > len(_places(slices)) / 2:
            return [replace(own, phase=phases[part[0]]) for part in parts for own in _parted(part)]
    return _parted(slices)


def _parted(slices: list[Slice]) -> list[Volume]:
    places = _places(slices)
    if len(places) == len(slices):
        return [Volume(slices, _phase(slices))]
    for parts in _partings(slices, places):
        if all(len(places) / 2 < len(part) == len(_places(part)) for part in parts):
            return [Volume(part, _phase(part)) for part in parts]
    problem = (
        "Different slices lie at one position, and nothing in their headers sorts them into whole phases. "
        "Export the one phase or range that you want."
    )
    return [Volume(slices, problem=problem)]


def _partings(slices: list[Slice], places: list[list[Slice]]) -> Iterator[list[list[Slice]]]:
    for keyword in _PARTING:
        parts = _grouped(slices, {one: one.attributes.get(keyword) for one in slices}.get)
        yield sorted(parts, key=lambda part: part[0].number(keyword) or 0)
    if len({len(place) for place in places}) > 1:
        return
    # Delays differ a little from beat to beat, but their order at each position does not.
    if all(len({cardiac.delay_ms(one.attributes) for one in place} - {None}) == len(place) for place in places):
        yield _ranked(places, lambda one: cardiac.delay_ms(one.attributes) or 0)
    parts = _ranked(places, lambda one: one.number("InstanceNumber") or 0)
    steps = {step for part in parts for step in np.diff([one.number("InstanceNumber") or 0 for one in part])}
    if len(steps) == 1 and steps != {0} and all(len({o.number("InstanceNumber") for o in p}) > 1 for p in places):
        yield parts


def _ranked(places: list[list[Slice]], key: Callable[[Slice], float]) -> list[list[Slice]]:
    return [list(part) for part in zip(*(sorted(place, key=key) for place in places), strict=True)]


def _without_copies(place: list[Slice]) -> list[Slice]:
    """Copies are known by their pixels, since anonymisers both renew and repeat UIDs."""
    if len(place) == 1:
        return place
    kept = []
    for rivals in _grouped(place, lambda one: (one.phase, *map(one.attributes.get, ("ImageComments", *_PARTING)))):
        kept += [copies[0] for copies in _grouped(rivals, _digest)] if len(rivals) > 1 else rivals
    return kept


def _digest(one: Slice) -> bytes:
    return hashlib.sha256(read_voxels([one]).data).digest()


def _phase(slices: list[Slice]) -> float | None:
    phases = [one.phase for one in slices if one.phase is not None]
    return float(np.median(phases)) if len(phases) > len(slices) / 2 and np.ptp(phases) <= 10 else None


def _numbered(series: list[list[Volume]]) -> Iterator[Volume]:
    """By the files' own series number. Where several have the number 3, they become 301, 302 and so on."""
    stated = [int(volumes[0].slices[0].number("SeriesNumber") or 0) for volumes in series]
    shared, taken = Counter(stated), set(stated)
    for number, volumes in zip(stated, series, strict=True):
        if shared[number] > 1:
            number = next(free for free in count(100 * number + 1) if free not in taken)
            taken.add(number)
        yield from (replace(volume, number=number) for volume in volumes)


def _grouped(slices: Iterable[Slice], key: Callable[[Slice], Hashable]) -> list[list[Slice]]:
    groups = defaultdict(list)
    for one in slices:
        groups[key(one)].append(one)
    return list(groups.values())
