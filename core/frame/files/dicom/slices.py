"""The slices in an export's files, and why the other files hold none."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pydicom

from frame.files.dicom import cardiac
from frame.files.dicom.exports import File
from frame.files.dicom.headers import Attributes, Header, read_header

DAMAGED, NOT_DICOM, UNPLACED = "damaged or unreadable", "not DICOM", "images without a position"
_STORAGE = "1.2.840.10008.5.1.4.1.1."
_SECONDARY_CAPTURE = "7"
_OTHER_CLASSES = {"66": "segmentations", "88": "reports", "104": "reports", "481": "radiotherapy objects"}


@dataclass(frozen=True, eq=False)
class Slice:
    """The `frame` of a file, or the rows and columns `tile` of a mosaic. `directions` run along a row and a column."""

    header: Header
    attributes: Attributes
    position: np.ndarray
    directions: np.ndarray
    shape: tuple[int, int]
    frame: int = 0
    tile: tuple[slice, slice] | None = None

    def number(self, keyword: str) -> float | None:
        return cardiac.number(self.attributes, keyword)

    @cached_property
    def phase(self) -> float | None:
        return cardiac.phase_of(self.attributes)


@dataclass
class Contents:
    """`passed_over` counts the other files by their kind.

    `identities` are the UIDs of each DICOM file's study and series, and `broken` those of series with a damaged file.
    """

    slices: list[Slice] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    identities: list[tuple[str, str]] = field(default_factory=list)
    broken: set[str] = field(default_factory=set)


def read_slices(files: list[File]) -> Contents:
    contents = Contents()
    for file in files:
        header = None
        try:
            header = read_header(file)
            found = _slices(header) if header else NOT_DICOM if file.size else DAMAGED
        except Exception:
            found = DAMAGED
        if header:
            contents.identities.append((header.first("StudyInstanceUID", ""), header.first("SeriesInstanceUID", "")))
        if isinstance(found, str):
            contents.passed_over[found] += 1
            if found == DAMAGED and header:
                contents.broken.add(header.first("SeriesInstanceUID", ""))
        else:
            contents.slices += found
    # A screenshot may have kept the position of the slice that it shows. Some converters write nothing else, though.
    captured = {one.header for one in contents.slices if _family(one.header) == _SECONDARY_CAPTURE}
    if captured and (others := [one for one in contents.slices if one.header not in captured]):
        contents.slices = others
        contents.passed_over["screenshots"] += len(captured)
    return contents


def _family(header: Header) -> str:
    return str(header.stated_class[0]).removeprefix(_STORAGE).split(".")[0]


def _slices(header: Header) -> list[Slice] | str:
    """Or the kind of file that it is instead."""
    storage, family = str(header.stated_class[0] or ""), _family(header)
    if family in _OTHER_CLASSES:
        return _OTHER_CLASSES[family]
    if "LOCALIZER" in header.attributes.get("ImageType", ()):
        return "scouts"
    if not header.pixels:
        return DAMAGED if not storage or "Image Storage" in pydicom.uid.UID(storage).name else "not images"
    if header.first("SamplesPerPixel", 1) != 1 or header.first("PhotometricInterpretation") == "PALETTE COLOR":
        return "screenshots"
    if int(header.first("NumberOfFrames") or 1) != len(header.frames) or not all(
        "ImagePositionPatient" in frame and "ImageOrientationPatient" in frame for frame in header.frames
    ):
        return "screenshots" if family == _SECONDARY_CAPTURE else UNPLACED
    slices, shape = [], (int(header.first("Rows")), int(header.first("Columns")))
    for number, frame in enumerate(header.frames):
        placement = np.array(frame["ImagePositionPatient"] + frame["ImageOrientationPatient"], float).reshape(3, 3)
        if not np.isfinite(placement).all():
            return DAMAGED
        slices.append(Slice(header, frame, placement[0], placement[1:], shape, number))
    return _tiles(slices[0]) if "MOSAIC" in header.attributes.get("ImageType", ()) else slices


def _tiles(mosaic: Slice) -> list[Slice]:
    """Siemens MR can store a volume as one picture, placed as if that were a single large slice."""
    from nibabel.nicom import csareader

    with mosaic.header.file.open() as stream:
        private = csareader.get_csa_header(pydicom.dcmread(stream, stop_before_pixels=True, force=True))
    count, normal = csareader.get_n_mosaic(private), csareader.get_slice_normal(private)
    across = int(np.ceil(np.sqrt(count)))
    rows, columns = (side // across for side in mosaic.shape)
    margin = (np.array(mosaic.shape) - (rows, columns)) / 2 * mosaic.attributes["PixelSpacing"]
    corner = mosaic.position + margin[::-1] @ mosaic.directions
    step = normal * mosaic.attributes["SpacingBetweenSlices"][0]
    starts = [(number // across * rows, number % across * columns) for number in range(count)]
    return [
        replace(mosaic, position=corner + k * step, shape=(rows, columns), tile=np.s_[y : y + rows, x : x + columns])
        for k, (y, x) in enumerate(starts)
    ]
