"""The few attributes that Frame needs of a DICOM file. None of them is about the patient."""

from functools import lru_cache
from io import BytesIO
from typing import Any

from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.values import convert_value

from frame.files.dicom.exports import File, has_signature

Attributes = dict[str, tuple[Any, ...]]
"""The values of each attribute that is not empty, by its keyword."""

_KEYWORDS = """
    ImageType SOPClassUID Modality SeriesDescription StudyInstanceUID SeriesInstanceUID SeriesNumber InstanceNumber
    AcquisitionNumber TemporalPositionIdentifier TemporalPositionIndex EchoNumbers ConvolutionKernel StackID
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices
    SamplesPerPixel PhotometricInterpretation NumberOfFrames Rows Columns BitsAllocated BitsStored PixelRepresentation
    PixelPaddingValue PixelPaddingRangeLimit RescaleIntercept RescaleSlope RescaleType FrameType
    ScanOptions ImageComments TriggerTime NominalInterval HeartRate CardiacSynchronizationTechnique
    NominalPercentageOfCardiacPhase NominalCardiacTriggerDelayTime RRIntervalTimeNominal
"""
# Where GE, Philips and Canon keep the phase's percentage: the element, and the name of its block's owner.
VENDOR_PHASES = {0x00451033: "GEMS_HELIOS_01", 0x01F11041: "ELSCINT1", 0x70051004: "_MEC_CT3"}
_NAMES = {int(tag_for_keyword(keyword) or 0): keyword for keyword in _KEYWORDS.split()}
_NAMES |= {tag: f"{owner} phase" for tag, owner in VENDOR_PHASES.items()}
_NAMES |= {tag & 0xFFFF0000 | 0x10: f"{owner} owner" for tag, owner in VENDOR_PHASES.items()}
_SEQUENCES = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence", "ModalityLUTSequence")
_WANTED: list[Any] = [*_NAMES, *(int(Tag(keyword)) for keyword in _SEQUENCES)]
_PIXEL_DATA = 0x7FE00010
_FIRST_BYTES, _MOST_BYTES = 1 << 15, 1 << 30


class Header:
    """`pixels` is the offset and stated length of the pixel data, or None if the file ends before them."""

    def __init__(self, file: File, dataset: Dataset, pixels: tuple[int, int] | None) -> None:
        self.file, self.pixels = file, pixels
        self.attributes = _attributes(dataset)
        self.syntax = str(dataset.file_meta.get("TransferSyntaxUID", ""))
        self.little_endian = bool(dataset.original_encoding[1])
        self.stated_class = self.attributes.get("SOPClassUID") or (dataset.file_meta.get("MediaStorageSOPClassUID"),)
        self.has_lookup_table = 0x00283000 in dataset
        shared = [_flattened(groups) for groups in dataset[0x52009229].value] if 0x52009229 in dataset else []
        own = [_flattened(groups) for groups in dataset[0x52009230].value] if 0x52009230 in dataset else [{}]
        self.frames = [self.attributes | (shared[0] if shared else {}) | frame for frame in own]

    def first(self, keyword: str, default: Any = None) -> Any:
        return self.attributes.get(keyword, (default,))[0]


def read_header(file: File) -> Header | None:
    """None if the file is not DICOM. For a damaged file, pydicom raises errors of many kinds."""
    with file.open() as stream:
        content = stream.read(_FIRST_BYTES)
        if not has_signature(content):
            return None
        # Parsing from memory saves a system call for each element. The few long headers are read in steps.
        while len(content) < min(file.size, _MOST_BYTES):
            try:
                if (header := _parse(file, content)).pixels:
                    return header
            except Exception:
                pass
            if not (more := stream.read(7 * len(content))):
                break
            content += more
        return _parse(file, content)


def _parse(file: File, content: bytes) -> Header:
    stream, found = BytesIO(content), []

    def at_pixels(tag: int, _vr: str | None, length: int) -> bool:
        if int(tag) == _PIXEL_DATA:
            found.append((stream.tell(), length))
        return bool(found)

    dataset = read_partial(stream, at_pixels, force=True, specific_tags=_WANTED)
    return Header(file, dataset, found[-1] if found else None)


def _flattened(groups: Dataset) -> Attributes:
    """The attributes in a multi-frame file's functional groups, as if they were a single slice's."""
    items = [groups[tag].value for tag in groups.keys() if not tag.is_private and groups[tag].VR == "SQ"]  # noqa: SIM118
    return {name: values for sequence in items for item in sequence[:1] for name, values in _attributes(item).items()}


def _attributes(dataset: Dataset) -> Attributes:
    found = {}
    for element in dataset.values():
        if name := _NAMES.get(int(element.tag)):
            if isinstance(element, RawDataElement):
                values = _decoded(int(element.tag), element.VR, element.value, element.is_little_endian)
            else:
                values = _plain(element.value)
            if values:
                found[name] = values
    return found


@lru_cache(maxsize=4096)
def _decoded(tag: int, vr: str | None, content: bytes | None, little_endian: bool) -> tuple[Any, ...]:
    """Cached, because most values are the same in every slice. A value that cannot be parsed stays text."""
    if not content:
        return ()
    if vr in (None, "UN"):
        vr = "LO" if Tag(tag).is_private else dictionary_VR(tag)[:2]
    raw = RawDataElement(Tag(tag), vr, len(content), content, 0, False, little_endian)
    try:
        return _plain(convert_value(str(vr), raw))
    except (ValueError, OverflowError):
        return (content.decode("latin-1"),)


def _plain(value: Any) -> tuple[Any, ...]:
    values = [value] if value is None or isinstance(value, str | bytes | int | float) else list(value)
    kinds = (int, float, str)
    return tuple(next((kind(one) for kind in kinds if isinstance(one, kind)), "") for one in values if one is not None)
