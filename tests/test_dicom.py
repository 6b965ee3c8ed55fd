import gzip
import itertools
import json

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

import exports
import frame
from exports import CASES, another_series, changed, save, series_of
from frame import geometry as g
from frame.components.pose_search import why_not_hounsfield
from frame.files.dicom.cardiac import is_gated, phase_of
from frame.files.dicom_seg import write_dicom_seg
from shapes import positions

SHAPE = (20, 18, 14)
GRID = g.affine(g.rotation([0.2, -0.1, 0.3]) * [0.7, 0.9, 2.5], [-20, 31, -140])
# Rough within a slice, so that any shift shows; linear across slices, so that resampling is exact.
VOXELS = (np.random.default_rng(0).integers(-900, 600, SHAPE[1::-1]) + 20 * np.arange(14)[:, None, None]).astype("i2")
CLEAN = series_of(VOXELS, GRID)


@pytest.mark.parametrize("name", CASES)
def test_an_export_gives_the_clean_image_or_names_its_fault(name, tmp_path):
    case = CASES[name]
    source = case.make(CLEAN, tmp_path)
    if case.status == 2:
        with pytest.raises(frame.InputError, match=case.words):
            frame.read_image(source, **case.options)
        return
    image = frame.read_image(source, **case.options)
    if case.status == 3:
        assert case.words in why_not_hounsfield(image)
        return
    errors = np.abs(image.sample(positions(GRID, SHAPE)) - VOXELS)
    tolerance = 15 if "orthonormal" in name else 0.5
    assert (errors < tolerance).mean() >= (1 if case.exact or "uneven" in name else 0.79)
    assert image.array.max() <= VOXELS.max()
    assert (image.cardiac_phase, bool(image.gated)) == (case.options.get("phase"), "phase" in case.options)
    assert not image.flags


@given(st.sets(st.integers(1, 12), min_size=1, max_size=6), st.booleans())
def test_lost_slices_are_never_closed_up_or_silent(tmp_path_factory, lost, renumbered):
    slices = changed([one for k, one in enumerate(CLEAN) if k not in lost])
    for k, one in enumerate(slices if renumbered else ()):
        one.InstanceNumber = k + 1
    try:
        image = frame.read_image(save(slices, tmp_path_factory.mktemp("lost")))
    except frame.InputError as error:
        assert "missing" in str(error)
        return
    assert len(lost) > 1 or (renumbered and lost <= {1, 12})
    assert image.notes if renumbered else image.flags
    inside = image.contains(points := positions(GRID, SHAPE))[1:-2]
    assert image.sample(points)[1:-2][inside] == pytest.approx(VOXELS[1:-2][inside], abs=20)


def test_rounded_positions_are_an_even_stack(tmp_path):
    slices = series_of(VOXELS, g.affine([0.5, 0.5, 0.625]))
    for one in slices:
        one.ImagePositionPatient = np.round(one.ImagePositionPatient, 1).tolist()
    image = frame.read_image(save(slices, tmp_path))
    assert (image.array == VOXELS).all()
    assert image.spacing[2] == pytest.approx(0.625, rel=0.01)


@pytest.mark.parametrize(
    ("attributes", "gated", "phase"),
    [
        ({}, False, None),
        ({"SeriesDescription": "Chest 1.25 ASIR 40%"}, False, None),
        ({"SeriesDescription": "Chest 40%"}, False, None),
        ({"SeriesDescription": "CorCTA 0.6 BestDiast 73 %"}, True, 73),
        ({"SeriesDescription": "30% - 80%", "ScanOptions": "CARDIAC HELICAL"}, True, None),
        ({"SeriesDescription": "SS50% 75%", "ScanOptions": "CG"}, True, 75),
        ({"NominalPercentageOfCardiacPhase": 0.0}, True, 0),
        ({"NominalPercentageOfCardiacPhase": 0.0, "CardiacSynchronizationTechnique": "NONE"}, False, None),
        ({"TriggerTime": 300.0, "HeartRate": 60}, True, 30),
        ({"TriggerTime": 0.0, "HeartRate": 0}, False, None),
    ],
)
def test_gating_is_read_and_never_invented(attributes, gated, phase):
    attributes = {keyword: (value,) for keyword, value in attributes.items()}
    assert (is_gated(attributes), phase_of(attributes)) == (gated, phase)


def test_phases_in_series_of_their_own_and_series_of_one_number(tmp_path):
    save(another_series(CLEAN, 5, NominalPercentageOfCardiacPhase=30), tmp_path)
    save(another_series(CLEAN[:8], 5, NominalPercentageOfCardiacPhase=70), tmp_path)
    assert frame.read_image(tmp_path, phase=70).shape[2] == 8
    assert {frame.read_image(tmp_path, series=number).cardiac_phase for number in (501, 502)} == {30, 70}
    with pytest.raises(frame.InputError, match=r"no phase at 50 %.* at 30 %"):
        frame.read_image(tmp_path, phase=50)
    save(another_series(CLEAN, 6, NominalPercentageOfCardiacPhase=0), tmp_path)
    with pytest.raises(frame.InputError, match="no phase at"):
        frame.read_image(tmp_path, phase=0.3)


def test_a_whole_phase_is_read_beside_one_with_a_hole(tmp_path):
    save(changed(CLEAN, NominalPercentageOfCardiacPhase=30), tmp_path)
    save(changed(CLEAN[:5] + CLEAN[6:], NominalPercentageOfCardiacPhase=70), tmp_path)
    assert (frame.read_image(tmp_path, phase=30).array == VOXELS).all()
    with pytest.raises(frame.InputError, match="missing"):
        frame.read_image(tmp_path, phase=70)


def test_padding_that_is_also_a_real_value_is_left_alone(tmp_path):
    slices = [exports.stored(one, plane * (plane > 0), 0) for one, plane in zip(changed(CLEAN), VOXELS, strict=True)]
    for one in slices:
        one.add_new("PixelPaddingValue", "SS", 0)
    assert frame.read_image(save(slices, tmp_path)).array.min() == 0


def test_a_pixel_size_is_never_guessed(tmp_path):
    save(changed(CLEAN, PixelSpacing=None), tmp_path)
    with pytest.raises(frame.InputError, match="--spacing"):
        frame.read_image(tmp_path)
    assert frame.read_image(tmp_path, spacing=(0.7, 0.9, 2.5)).affine == pytest.approx(GRID, abs=1e-4)


@given(st.sampled_from(["JPEG Lossless", "RLE Lossless", "Implicit VR Little Endian"]), st.floats(0.15, 0.99))
def test_a_slice_cut_anywhere_is_noticed(tmp_path_factory, name, share):
    path = CASES[name].make(CLEAN[:6], tmp_path_factory.mktemp("cut")) / "3.dcm"
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(frame.InputError, match=r"cut short|missing"):
        frame.read_image(path.parent)


def test_inspect_shows_every_choice_and_no_identifier(cli, tmp_path):
    CASES["two phases in one series"].make(changed(CLEAN, SeriesDescription="CTA SECRET, Name 1950-02-01"), tmp_path)
    save([*exports.companions(CLEAN), *another_series(CLEAN[:5] + CLEAN[6:], 7)], tmp_path)
    found = json.loads(cli("inspect", tmp_path, "--json").out)
    assert [(one["series"], one["phase"]) for one in found["volumes"]] == [(1, 35), (1, 75), (7, None)]
    assert found["volumes"][0]["description"] == "CTA *, * *"
    assert found["passed_over"] == {"scouts": 2, "reports": 1, "screenshots": 5}
    assert "--series 7: Cannot be read. Slices are missing" in cli("inspect", tmp_path).out


def test_no_patient_identifier_reaches_an_output(cli, toy, tmp_path):
    scan = save(changed(CLEAN, SeriesDescription="Secret", ImageComments="Secret"), tmp_path / "Secret Name")
    outcomes = [cli("run", "--pipeline", "toy", scan, "-o", tmp_path / "out", *more) for more in (["--series", 9], [])]
    assert [outcome.status for outcome in outcomes] == [2, 0]
    written = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in (tmp_path / "out").iterdir()
    ]
    assert b"secret" not in b"".join([*written, str(outcomes).encode()]).lower()


@pytest.mark.parametrize(
    "name",
    ["a zip, with spaces and accents in its path", "gantry tilt", "uneven spacing", "feet first", "JPEG 2000",
     "enhanced multi-frame CT of two phases", "--phase, by the comment", "no preamble and no file meta information"],
)  # fmt: skip
def test_a_seg_lies_on_its_source(name, tmp_path):
    (tmp_path / "in").mkdir()
    image = frame.read_image(CASES[name].make(CLEAN, tmp_path / "in"), **CASES[name].options)
    labels = frame.Image(np.select([image.array > 500, image.array > 0], [7, 3]).astype(np.uint8), image.affine)
    labels.array[-2:] = 0
    write_dicom_seg(tmp_path / "seg.dcm", image, labels, {"bright": 7, "absent": 1, "middle": 3})
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["bright", "absent", "middle"]
    assert seg.PatientID == "SECRET123"
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == image.source.slices[0].header.first("SeriesInstanceUID")
    sources = {
        (pydicom.dcmread(one.header.file.open(), force=True).SOPInstanceUID, one.frame + 1): one.position
        for one in image.source.slices
    }
    shared = seg.SharedFunctionalGroupsSequence[0]
    axes = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)).astype(float)
    axes *= np.array(shared.PixelMeasuresSequence[0].PixelSpacing, float)[::-1, None]
    for plane, groups in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
        value = [7, 1, 3][groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber - 1]
        corner = np.array(groups.PlanePositionSequence[0].ImagePositionPatient, float)
        referred = groups.DerivationImageSequence[0].SourceImageSequence[0]
        assert sources[referred.ReferencedSOPInstanceUID, referred.get("ReferencedFrameNumber", 1)] == pytest.approx(
            corner
        )
        points = corner + np.moveaxis(np.indices(plane.shape)[::-1], 0, -1) @ axes
        assert (plane == (np.rint(labels.sample(points)) == value)).all()
    assert seg.pixel_array.sum() == np.count_nonzero(labels.array[np.rint(image.source.places).astype(int)])


def test_dicom_seg_from_the_command_line(cli, toy, tmp_path):
    image = frame.phantom("balls").image
    scan = save(series_of(image.array.astype(np.int16), image.affine), tmp_path / "scan")
    assert cli("run", "--pipeline", "toy", scan, "--dicom-seg", "--no-report", "-o", tmp_path / "out").status == 0
    sources = sorted(map(pydicom.dcmread, scan.iterdir()), key=lambda one: one.InstanceNumber)
    planes = highdicom.seg.segread(tmp_path / "out" / "segmentation.dcm").get_pixels_by_source_instance(
        [one.SOPInstanceUID for one in sources], combine_segments=True, assert_missing_frames_are_empty=True
    )
    assert planes.any()
    assert (planes == frame.read_image(tmp_path / "out" / "labels.nii.gz").array).all()
    outcome = cli("run", "--pipeline", "toy", tmp_path / "out" / "labels.nii.gz", "--dicom-seg", "-o", tmp_path / "no")
    assert (outcome.status, "needs a DICOM scan" in outcome.err, (tmp_path / "no").exists()) == (2, True, False)


def test_real_series_match_itk(data):
    formats = data / "formats" / "dicom"
    for folder in (data / "chest-ct" / "lidc-0004", *formats.glob("dicom2nifti/generic/*/001")):
        ours = frame.read_image(folder)
        theirs = frame.read_image(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder)))
        assert (ours.array == theirs.array).all()
        assert ours.affine == pytest.approx(theirs.affine, abs=1e-3)
    for file in (formats / "enhanced" / "eCT_Supplemental.dcm", *formats.glob("*/philips_enhanced/anatomical/*/*")):
        ours, theirs = frame.read_image(file), frame.read_image(sitk.ReadImage(file))
        assert ours.same_grid(theirs)
        assert np.allclose(ours.upright().array, theirs.upright().array, rtol=1e-5)


def test_nine_real_encodings_match_their_references(data):
    folder = data / "formats" / "dicom" / "transfer-syntaxes"
    for number in range(1, 10):
        ours, theirs = frame.read_image(folder / "In", series=number), frame.read_image(folder / f"Ref/{number}.nii")
        assert ours.same_grid(theirs)
        assert (ours.upright().array == theirs.upright().array).all()


def test_a_real_tilted_and_uneven_series_has_each_slice_in_its_place(data):
    folder = data / "formats" / "dicom" / "ge-tilted-uneven"
    image = frame.read_image(folder)
    for number, path in itertools.islice(enumerate(sorted(folder.glob("*.dcm"))), 0, 27, 2):
        one = pydicom.dcmread(path)
        axes = np.reshape(one.ImageOrientationPatient, (2, 3)) * float(one.PixelSpacing[0])
        points = np.array(one.ImagePositionPatient) + np.moveaxis(np.mgrid[:512:4, :512:4][::-1], 0, -1) @ axes
        found, expected = image.sample(points), one.pixel_array[::4, ::4] + float(one.RescaleIntercept)
        assert np.abs(found - expected).mean() < (0.5 if number < 14 else 25)
