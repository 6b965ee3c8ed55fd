"""One clean CT series, saved again in the ways that hospitals and converters save it.

Each case takes the clean slices, in order, and an empty folder, and returns what the user would give to Frame.
The tests use a small synthetic series, and a benchmark uses a real one.
"""

import copy
import gzip
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

import imagecodecs
import nibabel
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

from frame import geometry as g


@dataclass(frozen=True)
class Case:
    """`status` is Frame's exit status, with `words` in its message. If not `exact`, voxels were resampled or lost."""

    make: Callable
    options: dict = field(default_factory=dict)
    status: int = 0
    words: str = ""
    exact: bool = True


CASES: dict[str, Case] = {}


def case(name, **expected):
    def register(make):
        CASES[name] = Case(make, **expected)
        return make

    return register


def series_of(voxels, grid, number=1):
    """Slices with Hounsfield units `voxels` [z, y, x] on `grid`."""
    shared, spacing = [uid.generate_uid() for _ in range(3)], np.linalg.norm(grid[:3, :3], axis=0)
    slices = []
    for k, plane in enumerate(voxels):
        one = Dataset()
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        one.SOPClassUID, one.SeriesNumber, one.InstanceNumber = uid.CTImageStorage, number, k + 1
        one.StudyInstanceUID, one.SeriesInstanceUID, one.FrameOfReferenceUID = shared
        one.Modality, one.PatientName, one.PatientID = "CT", "Secret^Name", "SECRET123"
        one.ImageType, one.SliceThickness = ["ORIGINAL", "PRIMARY", "AXIAL"], round(spacing[2], 4)
        one.ImagePositionPatient = g.transform(grid, [0, 0, k]).round(5).tolist()
        one.ImageOrientationPatient = (grid[:3, :2] / spacing[:2]).T.ravel().round(7).tolist()
        one.PixelSpacing = spacing[1::-1].round(6).tolist()
        slices.append(stored(one, plane + 1024, -1024))
    return slices


def units(one):
    plane = np.frombuffer(one.PixelData, np.int16).reshape(one.Rows, one.Columns)
    return plane + int(one.RescaleIntercept)


def grid_of(slices):
    along = np.reshape(slices[0].ImageOrientationPatient, (2, 3)) * np.array(slices[0].PixelSpacing)[::-1, None]
    first, last = (np.array(one.ImagePositionPatient, float) for one in (slices[0], slices[-1]))
    return g.affine(np.column_stack([*along, (last - first) / (len(slices) - 1)]).astype(float), first)


def stored(one, values, intercept, slope=1, kind=np.int16, bits=16):
    one.RescaleSlope, one.RescaleIntercept = slope, intercept
    one.set_pixel_data(np.ascontiguousarray(values).astype(kind), "MONOCHROME2", 16)
    one.BitsStored, one.HighBit = bits, bits - 1
    return one


def changed(slices, **attributes):
    """Copies with new UIDs of their own."""
    copies = copy.deepcopy(slices)
    for one in copies:
        one.SOPInstanceUID = one.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
        one.update(attributes)
    return copies


def another_series(slices, number, **attributes):
    return changed(slices, SeriesInstanceUID=uid.generate_uid(), SeriesNumber=number, **attributes)


def blanked(slices):
    return [stored(one, np.full((one.Rows, one.Columns), 24 + k % 5), -1024) for k, one in enumerate(slices)]


def save(slices, folder):
    """Without extensions, under names that say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    for one in slices:
        one.save_as(folder / one.SOPInstanceUID[::-1].replace(".", "")[:20], enforce_file_format=True)
    return folder


def companions(slices):
    """Two scouts, a dose report and five screenshots."""
    scouts = another_series(slices[:2], 90, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    (report,) = another_series(slices[:1], 91, SOPClassUID=uid.XRayRadiationDoseSRStorage, Modality="SR")
    del report.PixelData
    screenshots = another_series(slices[:5], 92, SOPClassUID=uid.SecondaryCaptureImageStorage)
    for one in screenshots[1:]:
        one.set_pixel_data(np.zeros((8, 8, 3), np.uint8), "RGB", 8)
    blanked(screenshots[:1])[0].update({key: slices[0][key].value for key in ("SeriesInstanceUID", "SeriesNumber")})
    return [*scouts, report, *screenshots]


@case("nested folders, no extensions, shuffled names, stray files")
def _nested(slices, folder):
    save(slices[::2], folder / "DICOM" / "ST0" / "A")
    save(slices[1::2], folder / "DICOM" / "ST0" / "B")
    (folder / "README.TXT").write_text("Viewer")
    (folder / "._junk").write_bytes(bytes(range(256)))
    return folder


@case("a DICOMDIR, given as the input")
def _dicomdir(slices, folder):
    files = FileSet()
    for one in changed(slices, StudyDate="20200101", StudyTime="1200", StudyID="1"):
        files.add(one)
    files.write(folder)
    return folder / "DICOMDIR"


@case("a zip, with spaces and accents in its path")
def _zipped(slices, folder):
    save([*slices, *companions(slices)], folder / "in" / "Série 1")
    return type(folder)(shutil.make_archive(str(folder / "mon examen é"), "zip", folder / "in"))


case("scouts, a dose report and screenshots")(lambda slices, folder: save([*companions(slices), *slices], folder))


def _two_series(slices, folder):
    return save([*another_series(slices, 4), *blanked(another_series(slices[:6], 3))], folder)


case("two series", status=2, words="--series: number 3, 6 slices; number 4")(_two_series)
case("two series, with --series", options={"series": 4})(_two_series)


def _two_phases(mark):
    def make(slices, folder):
        phases = {35: changed(slices), 75: blanked(changed(slices))}
        for percent, own in phases.items():
            for k, one in enumerate(own):
                mark(one, percent, k)
        return save([*phases[35], *phases[75]], folder)

    return make


def _private(group, owner, element, vr, form):
    return lambda one, p, k: one.private_block(group, owner, create=True).add_new(element, vr, form.format(p))


PHASE_MARKS = {
    "the standard's attribute": lambda one, p, k: one.update({"NominalPercentageOfCardiacPhase": p}),
    "Siemens' scan options": lambda one, p, k: one.update({"ScanOptions": [f"TP{p}PC0965", "PULSTART_P0020PC"]}),
    "GE's private element": _private(0x0045, "GEMS_HELIOS_01", 0x33, "CS", "{}"),
    "Philips' private element": _private(0x01F1, "ELSCINT1", 0x41, "LO", "{}%"),
    "Canon's private element": _private(0x7005, "TOSHIBA_MEC_CT3", 0x04, "SH", "{}%"),
    "the comment": lambda one, p, k: one.update({"ImageComments": f"62bpm, {p} %, 66ms"}),
    "trigger times": lambda one, p, k: one.update(
        {"TriggerTime": p * (8 + k % 3), "NominalInterval": 800 + k % 3 * 100}
    ),
}
case("two phases in one series", status=2, words="--phase: 35, 75 %")(_two_phases(next(iter(PHASE_MARKS.values()))))
for _name, _mark in PHASE_MARKS.items():
    case(f"--phase, by {_name}", options={"phase": 35})(_two_phases(_mark))
case("two phases that nothing tells apart", status=2, words="one position")(_two_phases(lambda *_: None))


@case("gantry tilt")
def _tilted(slices, folder):
    """Each slice starts one row further on, and its rows move back by as many."""
    slices, row = changed(slices), grid_of(slices)[:3, 1]
    for k, one in enumerate(slices):
        plane = np.pad(units(one), ((len(slices) - k, k), (0, 0)), constant_values=-1024)
        one.ImagePositionPatient = (one.ImagePositionPatient + (k - len(slices)) * row).round(5).tolist()
        stored(one, plane, 0)
    return save(slices, folder)


@case("uneven spacing", exact=False)
def _uneven(slices, folder):
    thick = 2 * max(3, len(slices) // 8)
    slices = [*changed(slices[:thick:2], SliceThickness=2 * slices[0].SliceThickness), *changed(slices[thick:])]
    for k, one in enumerate(slices):
        one.InstanceNumber = k + 1
    return save(slices, folder)


@case("a missing slice", status=2, words="missing")
def _missing(slices, folder):
    return save(slices[: len(slices) // 2] + slices[len(slices) // 2 + 1 :], folder)


@case("duplicates, with the same and with new UIDs")
def _duplicates(slices, folder):
    save(slices[3:6], folder / "again")
    return save([*slices, *changed(slices[:4])], folder)


def enhanced(slices, **frame_attributes):
    """One file with the frames in the order given."""
    (one,) = changed(slices[:1], SOPClassUID=uid.EnhancedCTImageStorage)

    def groups(**sequences):
        item = Dataset()
        for sequence, attributes in sequences.items():
            setattr(item, sequence, [Dataset()])
            getattr(item, sequence)[0].update(attributes)
        return item

    def moved(*keywords):
        return {keyword: one.pop(pydicom.tag.Tag(keyword)).value for keyword in keywords}

    one.SharedFunctionalGroupsSequence = [
        groups(
            PlaneOrientationSequence=moved("ImageOrientationPatient"),
            PixelMeasuresSequence=moved("PixelSpacing", "SliceThickness"),
            PixelValueTransformationSequence=moved("RescaleSlope", "RescaleIntercept"),
        )
    ]
    one.PerFrameFunctionalGroupsSequence = [
        groups(
            PlanePositionSequence={"ImagePositionPatient": own.ImagePositionPatient},
            CardiacSynchronizationSequence={keyword: values[k] for keyword, values in frame_attributes.items()},
        )
        for k, own in enumerate(slices)
    ]
    del one.ImagePositionPatient
    one.NumberOfFrames, one.PixelData = len(slices), b"".join(own.PixelData for own in slices)
    return one


@case("enhanced multi-frame CT, given as a file")
def _enhanced(slices, folder):
    return next(save([enhanced(slices[1::2] + slices[::2])], folder).iterdir())


@case("enhanced multi-frame CT of two phases", options={"phase": 40})
def _enhanced_phases(slices, folder):
    percents = [0] * len(slices) + [40] * len(slices)
    return save([enhanced(blanked(changed(slices)) + slices, NominalPercentageOfCardiacPhase=percents)], folder)


def _in_syntax(syntax, encode=None):
    def make(slices, folder):
        for one in (slices := changed(slices)):
            plane = np.frombuffer(one.PixelData, np.int16).reshape(one.Rows, one.Columns)
            if syntax == uid.RLELossless:
                one.compress(syntax)
            elif encode:
                one.PixelData = encapsulate([encode(plane)])
                one["PixelData"].VR, one["PixelData"].is_undefined_length = "OB", True
            elif syntax == uid.ExplicitVRBigEndian:
                one.PixelData = plane.byteswap().tobytes()
            one.file_meta.TransferSyntaxUID = syntax
            encoding = {"implicit_vr": syntax.is_implicit_VR, "little_endian": syntax.is_little_endian}
            one.preamble = bytes(128)
            pydicom.dcmwrite(folder / f"{one.InstanceNumber}.dcm", one, force_encoding=True, **encoding)
        return folder

    return make


for _syntax, _encode in {
    uid.ImplicitVRLittleEndian: None,
    uid.ExplicitVRBigEndian: None,
    uid.DeflatedExplicitVRLittleEndian: None,
    uid.RLELossless: None,
    uid.JPEGLosslessSV1: lambda plane: imagecodecs.jpeg8_encode(plane.view(np.uint16), lossless=True, bitspersample=16),
    uid.JPEGLSLossless: lambda plane: imagecodecs.jpegls_encode(plane.view(np.uint16)),
    uid.JPEG2000Lossless: lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k", reversible=True),
    uid.HTJ2KLossless: lambda plane: imagecodecs.htj2k_encode(plane, reversible=True),
}.items():
    case(_syntax.name.split(",")[0].split(" Image Compression")[0])(_in_syntax(_syntax, _encode))


@case("no preamble and no file meta information")
def _bare(slices, folder):
    for one in changed(slices):
        one.preamble, one.file_meta = None, FileMetaDataset()
        pydicom.dcmwrite(folder / f"IM{one.InstanceNumber}", one, implicit_vr=True, little_endian=True)
    return folder


@case("a slope and an intercept that change from slice to slice")
def _rescaled(slices, folder):
    slices = changed(slices)
    for k, one in enumerate(slices):
        slope, intercept = (0.5, 0.25, 1)[k % 3], -4000 - k
        stored(one, (units(one) - intercept) / slope, intercept, slope, np.uint16)
    return save(slices, folder)


@case("13 bits stored, with an overlay in the bits above")
def _overlay(slices, folder):
    planes = [units(one).view(np.uint16) & 0x1FFF | 0x4000 for one in slices]
    return save([stored(one, plane, 0, bits=13) for one, plane in zip(changed(slices), planes, strict=True)], folder)


@case("padding with the highest value", exact=False)
def _padded(slices, folder):
    for one in (slices := changed(slices)):
        plane = np.maximum(units(one), -1024).astype(int) + 1024
        plane[:2], plane[:, :2] = 65535, 65535
        stored(one, plane, -1024, kind=np.uint16).add_new("PixelPaddingValue", "US", 65535)
    return save(slices, folder)


def _lying(position, flips):
    def make(slices, folder):
        voxels, signs = np.array([units(one) for one in slices]), np.array(flips)
        grid = grid_of(slices) @ g.affine(signs, (signs < 0) * (np.array(voxels.shape[::-1]) - 1))
        flipped = series_of(voxels[:: signs[2], :: signs[1], :: signs[0]], grid)
        return save(changed(flipped, PatientPosition=position), folder)

    return make


case("feet first")(_lying("FFS", (-1, 1, -1)))
case("prone")(_lying("HFP", (-1, -1, 1)))


def _cut(number, share):
    def make(slices, folder):
        (path,) = save([slices[number]], folder).iterdir()
        content = path.read_bytes()
        save(slices, folder)
        path.write_bytes(content[: int(share * len(content))])
        return folder

    return make


case("the last slice cut short", status=2, words="cut short")(_cut(-1, 0.95))
case("an empty file for a slice", status=2, words="missing")(_cut(5, 0))
case("an empty folder", status=2, words="no DICOM volume")(lambda slices, folder: folder)


@case("a zip cut short", status=2, words="cut short")
def _cut_zip(slices, folder):
    path = _zipped(slices[:6], folder)
    path.write_bytes(path.read_bytes()[:-200])
    return path


@case("DICOM headers that claim too many voxels", status=2, words="over the limit")
def _huge(slices, folder):
    return save(changed(slices[:8], Rows=65535, Columns=65535), folder)


def _nifti(change=None, convert=None, name="ct.nii"):
    def make(slices, folder):
        voxels = np.array([units(one) for one in slices]).T
        image = nibabel.Nifti1Image(convert(voxels) if convert else voxels, g.RAS_LPS @ grid_of(slices))
        if change:
            change(image)
        nibabel.save(image, folder / name)
        return folder / name

    return make


def _in_unit(unit, millimetres):
    def change(image):
        image.set_sform(g.affine(1 / millimetres) @ image.affine)
        image.set_qform(image.affine)
        image.header.set_xyzt_units(unit)

    return change


def _with_nans(voxels):
    voxels = voxels.astype(np.float32)
    voxels[:2], voxels[5::11, 4::11, 3::11] = np.nan, np.nan
    return voxels


def _other_qform(matrix, code):
    return lambda image: image.set_qform(matrix @ image.affine, code=code, update_affine=False)


def _skewed(image):
    image.set_sform(image.affine @ g.affine(np.eye(3) + np.triu(np.full((3, 3), 2e-4), 1)))
    image.set_qform(image.affine, code="aligned", update_affine=False)


_TURNED = g.affine(g.rotation([0.0, 0, 0.4]), [30, 0, 0])
case("NIfTI, slightly non-orthonormal")(_nifti(_skewed))
case("NIfTI, a qform in another space")(_nifti(_other_qform(_TURNED, "scanner")))
case("NIfTI, qform and sform at odds", status=2, words="qform and sform")(_nifti(_other_qform(_TURNED, "aligned")))
case("NIfTI, a mirrored qform", status=2, words="mirror")(_nifti(_other_qform(np.diag([-1, 1, 1, 1]), "scanner")))
case("NIfTI, a trailing axis")(_nifti(convert=lambda voxels: voxels[..., None]))
case("NIfTI, metres")(_nifti(_in_unit("meter", 1000)))
case("NIfTI, microns")(_nifti(_in_unit("micron", 1e-3)))
case("NIfTI, NaNs", exact=False)(_nifti(convert=_with_nans))
case("NIfTI, float64, accents in its name")(_nifti(convert=lambda voxels: voxels.astype(float), name="le scanné.nii"))
case("NIfTI, unsigned with an intercept")(
    _nifti(lambda image: image.header.set_slope_inter(1, -4000), lambda voxels: (voxels + 4000).astype(np.uint16))
)
for _name, _convert in {
    "8-bit": lambda voxels: (np.clip(voxels + 200, 0, 765) // 3).astype(np.uint8),
    "normalised": lambda voxels: ((voxels - voxels.mean()) / voxels.std()).astype(np.float32),
    "unsigned without its intercept": lambda voxels: np.maximum(voxels + 1024, 0).astype(np.uint16),
}.items():
    case(f"NIfTI, {_name}", status=3, words="Hounsfield")(_nifti(convert=_convert))


def _damaged_nifti(damage):
    def make(slices, folder):
        (folder / "ct.nii.gz").write_bytes(damage(_nifti()(slices[:6], folder).read_bytes()))
        return folder / "ct.nii.gz"

    return make


def _claiming(side):
    return _damaged_nifti(lambda raw: gzip.compress(raw[:42] + np.array([side] * 3, "<i2").tobytes() + raw[48:999]))


case("NIfTI, empty", status=2, words="empty")(_damaged_nifti(lambda raw: b""))
case("NIfTI, cut short", status=2, words="cut short")(_damaged_nifti(lambda raw: gzip.compress(raw, 1)[:-200]))
case("NIfTI, a header over the limit", status=2, words="over the limit")(_claiming(30000))
case("NIfTI, a header under the limit that claims 16 GB", status=2, words="cut short")(_claiming(2000))
