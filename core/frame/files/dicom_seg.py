"""A DICOM SEG that refers to the series it was made from. It is the one output that holds the patient's attributes."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from frame import __version__
from frame.errors import InputError
from frame.files.formats import format_of

if TYPE_CHECKING:
    import numpy as np
    import pydicom

    from frame.files.dicom.headers import Header
    from frame.files.dicom.reading import Source
    from frame.files.dicom.slices import Slice
    from frame.image import Image

# These must be there but may be empty; anonymisers often remove them.
_MAY_BE_EMPTY = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)  # fmt: skip
_NEEDED = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID", "FrameOfReferenceUID")


def require_dicom(scan: "str | Path | Image | None") -> None:
    """Refuses a scan that a SEG could not refer to. A path is judged without reading it."""
    if isinstance(scan, str | Path):
        from frame.files.images import readable

        with readable():
            usable = format_of(Path(scan)) == "dicom"
    else:
        usable = hasattr(getattr(scan, "source", None), "slices")
    if not usable:
        raise InputError("--dicom-seg needs a DICOM scan, at its own voxel size, for the SEG to refer to.")


def write_dicom_seg(path: Path, image: "Image", labels: "Image", values: Mapping[str, int]) -> None:
    """One segment for each structure in `values`, in their order, on the source's own slices."""
    import highdicom

    require_dicom(image)
    source: Any = image.source
    # The libraries' warnings and errors quote the values of attributes.
    with warnings.catch_warnings(action="ignore"):
        slices, planes = _on_source(source, labels.array, values)
        try:
            segmentation = highdicom.seg.Segmentation(
                source_images=[_dataset(header, slices) for header in dict.fromkeys(one.header for one in slices)],
                pixel_array=planes,
                segmentation_type="BINARY",
                segment_descriptions=[_segment(number, name) for number, name in enumerate(values, start=1)],
                series_instance_uid=highdicom.UID(),
                series_number=9000,
                sop_instance_uid=highdicom.UID(),
                instance_number=1,
                manufacturer="Frame",
                manufacturer_model_name="frame-seg",
                software_versions=__version__,
                device_serial_number="0",
                series_description="Frame segmentation, for research",
            )
            if len(slices[0].header.frames) > 1:
                _renumber(segmentation, slices)
            segmentation.save_as(path)
        except (ValueError, TypeError, AttributeError, LookupError, RuntimeError, NotImplementedError) as error:
            raise InputError(
                f"The source series breaks the DICOM standard in a way that a SEG cannot take over "
                f"({type(error).__name__}). Run without --dicom-seg, and use labels.nii.gz."
            ) from error


def _on_source(source: "Source", labels: "np.ndarray", values: Mapping[str, int]) -> "tuple[list[Slice], np.ndarray]":
    """The slices around the structures, and for each a plane of segment numbers."""
    import numpy as np

    slices = source.slices
    multiframe = len(slices[0].header.frames) > 1
    if slices[0].tile or (multiframe and len({one.header for one in slices}) > 1):
        raise InputError("A SEG cannot refer to a mosaic or to several multi-frame files. Run without --dicom-seg.")
    numbers = np.zeros(max(int(labels.max()), *values.values()) + 1, np.min_scalar_type(len(values)))
    numbers[list(values.values())] = np.arange(len(values)) + 1
    # Where uneven slices were resampled, each takes the nearest plane.
    nearest = np.clip(np.rint(source.places).astype(int), 0, len(labels) - 1)
    filled = np.flatnonzero([labels[plane].any() for plane in nearest])
    used = slice(max(filled[0] - 1, 0), filled[-1] + 2) if len(filled) else slice(0, 2)
    return slices[used], numbers[labels[nearest[used]]]


def _dataset(header: "Header", slices: "list[Slice]") -> "pydicom.Dataset":
    import numpy as np
    import pydicom

    with header.file.open() as stream:
        dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    if missing := [keyword for keyword in _NEEDED if not dataset.get(keyword)]:
        raise InputError(f"The series has no {missing[0]}, which a SEG must refer to. Run without --dicom-seg.")
    for keyword in _MAY_BE_EMPTY:
        dataset.setdefault(keyword, None)
    if dataset.PatientSex not in ("M", "F", "O"):
        dataset.PatientSex = None
    if len(header.frames) > 1:
        # highdicom takes no source with two frames at one position, so it is shown only those in use.
        groups = dataset.PerFrameFunctionalGroupsSequence
        dataset.PerFrameFunctionalGroupsSequence = [groups[one.frame] for one in slices]
        dataset.NumberOfFrames = len(slices)
    else:
        # Rounding differs from slice to slice, and highdicom compares exactly.
        first, second = slices[:2]
        dataset.ImageOrientationPatient = [f"{value:.10g}" for value in first.directions.ravel()]
        dataset.PixelSpacing = [f"{value:.10g}" for value in first.attributes["PixelSpacing"]]
        if not dataset.get("SliceThickness"):
            dataset.SliceThickness = f"{np.linalg.norm(second.position - first.position):.6g}"
    return dataset


def _renumber(segmentation: "pydicom.Dataset", slices: "list[Slice]") -> None:
    """From the frames that highdicom was shown to those of the file."""
    # Segments share their references, and each may be changed only once.
    for element in {id(element): element for element in segmentation.iterall()}.values():
        if element.keyword == "ReferencedFrameNumber":
            shown = element.value if element.VM > 1 else [element.value]
            element.value = [slices[number - 1].frame + 1 for number in shown]


def _segment(number: int, name: str) -> Any:
    from highdicom import AlgorithmIdentificationSequence
    from highdicom.seg import SegmentDescription
    from pydicom.sr.coding import Code

    family = Code("123110", "DCM", "Artificial Intelligence")
    return SegmentDescription(
        segment_number=number,
        segment_label=name[:64],
        segmented_property_category=Code("91723000", "SCT", "Anatomical Structure"),
        segmented_property_type=Code("85756007", "SCT", "Tissue"),
        algorithm_type="AUTOMATIC",
        algorithm_identification=AlgorithmIdentificationSequence("Frame", family, __version__),
    )
