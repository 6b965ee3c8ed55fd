"""The slices' pixels, decoded and in the modality's units."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames

from frame.errors import InputError
from frame.files.dicom.headers import Header
from frame.files.dicom.slices import Slice

# The functions of imagecodecs, which leave the interpreter free.
_CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
    **dict.fromkeys([f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112)], "jpegxl_decode"),
    uid.RLELossless: "dicomrle_decode",
}
_NATIVE = ("", *uid.UncompressedTransferSyntaxes)
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0\0\0\0\0"
_AIR_HU = -1024
_THREADS = min(8, os.cpu_count() or 1)
CUT_SHORT = "A file of the series is damaged or cut short. Export or copy the series again."


class _TooWide(Exception):
    """The values do not fit 16-bit integers."""


def why_unreadable(header: Header) -> str | None:
    """What the header alone shows."""
    if header.syntax not in _CODECS and header.syntax not in _NATIVE:
        return "The series has a compression that Frame cannot decode. Export it uncompressed."
    if header.first("BitsAllocated") not in (8, 16, 32) or header.has_lookup_table:
        return "The series has packed pixels or a modality lookup table. Convert it to NIfTI."
    if header.pixels and header.syntax in _NATIVE:
        offset, stated = header.pixels
        needed = len(header.frames) * header.first("Rows") * header.first("Columns") * _stored_type(header).itemsize
        deflated = header.syntax == uid.DeflatedExplicitVRLittleEndian
        if not needed <= stated <= needed + 128 or (offset + needed > header.file.size and not deflated):
            return CUT_SHORT
    return None


def read_voxels(slices: Sequence[Slice]) -> np.ndarray:
    """As 16-bit integers where they fit."""
    try:
        return _read_as(np.int16, slices)
    except _TooWide:
        return _read_as(np.float32, slices)


def _read_as(kind: type, slices: Sequence[Slice]) -> np.ndarray:
    volume: np.ndarray = np.empty((len(slices), *slices[0].shape), kind)
    places: dict[Header, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, one in enumerate(slices):
        places[one.header][one.frame].append(index)

    def fill(header: Header) -> None:
        try:
            for frame, stored in _frames(header, sorted(places[header])):
                for index in places[header][frame]:
                    _rescale(stored[slices[index].tile or ...], slices[index], volume[index])
        except (_TooWide, MemoryError):
            raise
        except Exception as error:
            raise InputError(CUT_SHORT) from error

    # For plain files, handing the interpreter from thread to thread costs more than it gains.
    slow = slices[0].header.syntax in _CODECS or slices[0].header.file.member
    with ThreadPoolExecutor(_THREADS) as pool:
        list((pool.map if slow and len(places) > 1 else map)(fill, places))
    return volume


def _stored_type(header: Header) -> np.dtype:
    return np.dtype(f"{'i' if header.first('PixelRepresentation') else 'u'}{header.first('BitsAllocated') // 8}")


def _frames(header: Header, numbers: list[int]) -> Iterator[tuple[int, np.ndarray]]:
    assert header.pixels
    shape, kind = (header.first("Rows"), header.first("Columns")), _stored_type(header)
    with header.file.open() as stream:
        if header.syntax == uid.DeflatedExplicitVRLittleEndian:
            frames = np.frombuffer(pydicom.dcmread(stream).PixelData, kind, len(header.frames) * shape[0] * shape[1])
            yield from ((number, frames.reshape(-1, *shape)[number]) for number in numbers)
        elif header.syntax in _NATIVE:
            length, ordered = (
                shape[0] * shape[1] * kind.itemsize,
                kind.newbyteorder("<" if header.little_endian else ">"),
            )
            for number in numbers:
                stream.seek(header.pixels[0] + number * length)
                yield number, np.frombuffer(stream.read(length), ordered).reshape(shape)
        else:
            stream.seek(header.pixels[0])
            content = stream.read()
            # JPEG decoders fill in what is missing.
            if content.rfind(_END_OF_FRAGMENTS) < 0:
                raise EOFError
            encoded = list(generate_frames(content, number_of_frames=len(header.frames)))
            yield from ((number, _decode(encoded[number], header.syntax, kind).reshape(shape)) for number in numbers)
        if header.file.member:
            stream.read()  # reaching the end is what makes a zip verify its checksum


def _decode(encoded: bytes, syntax: str, kind: np.dtype) -> np.ndarray:
    import imagecodecs

    if syntax == uid.RLELossless:
        return np.frombuffer(imagecodecs.dicomrle_decode(encoded, kind), kind)
    return getattr(imagecodecs, _CODECS[syntax])(encoded).astype(kind, copy=False)


def _rescale(stored: np.ndarray, one: Slice, out: np.ndarray) -> None:
    bits = 8 * stored.itemsize
    # The bits above those stored may hold anything, and most codecs know nothing of signs.
    if (spare := bits - int(one.number("BitsStored") or bits)) > 0:
        stored = (stored << spare) >> spare
    slope = float(one.attributes.get("RescaleSlope", (1,))[0]) or 1
    intercept = float(one.attributes.get("RescaleIntercept", (0,))[0])
    low, high = int(stored.min()), int(stored.max())
    padding = _bright_padding(stored, high, one) if high * slope + intercept > 0 else None
    if padding is not None:
        high = int(stored.max(where=~padding, initial=low))
    if out.dtype.kind == "f":
        out[:] = stored * slope + intercept
    elif slope % 1 or intercept % 1 or not all(-32768 <= value * slope + intercept <= 32767 for value in (low, high)):
        raise _TooWide
    else:
        # Overflow on the way does no harm, since the result fits.
        out[:] = stored
        if slope != 1:
            out *= np.array(slope, np.int64).astype(np.int16)
        out += np.array(intercept, np.int64).astype(np.int16)
    if padding is not None:
        out[padding] = _AIR_HU if one.attributes.get("Modality") == ("CT",) else 0


def _bright_padding(stored: np.ndarray, high: int, one: Slice) -> np.ndarray | None:
    """Padding above every real value would pass for metal. Padding below them already looks like air."""
    if "PixelPaddingValue" not in one.attributes:
        return None
    stated = one.attributes["PixelPaddingValue"] + one.attributes.get("PixelPaddingRangeLimit", ())
    # Files disagree with themselves on whether this attribute is signed.
    ends = np.array(stated, np.int64).astype(stored.dtype).tolist()
    return stored >= min(ends) if min(ends) <= high <= max(ends) else None
