import gzip
import itertools

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from pydicom.dataset import FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, RLELossless, generate_uid

import frame
from frame import geometry as g
from frame.files.nifti import write_nifti
from shapes import positions

SHAPE = (9, 8, 7)
GRID = g.affine(g.rotation([0.2, -0.1, 0.3]) * [0.7, 0.9, 2.5], [-20, 31, -140])
VOXELS = np.random.default_rng(0).integers(-1000, 1000, SHAPE[::-1]).astype(np.int16)
ORIENTATIONS = ["".join(o) for axes in itertools.permutations(("LR", "PA", "SI")) for o in itertools.product(*axes)]


def itk_image():
    image = sitk.GetImageFromArray(VOXELS)
    spacing = np.linalg.norm(GRID[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetDirection((GRID[:3, :3] / spacing).ravel())
    image.SetOrigin(GRID[:3, 3])
    return image


def assert_same(image, grid=GRID):
    assert image.sample(positions(grid, SHAPE)) == pytest.approx(VOXELS, abs=0.5)


def write_dicom(folder, grid=GRID, slices=range(SHAPE[2]), number=1, compress=False):
    folder.mkdir(exist_ok=True)
    series, spacing = generate_uid(), np.linalg.norm(grid[:3, :3], axis=0)
    for k in slices:
        one = pydicom.Dataset()
        one.file_meta = FileMetaDataset()
        one.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        one.SOPClassUID, one.SeriesInstanceUID, one.SeriesNumber = CTImageStorage, series, number
        one.Modality, one.PatientName, one.PatientID = "CT", "Secret^Name", "SECRET123"
        one.ImagePositionPatient = g.transform(grid, [0, 0, k]).round(5).tolist()
        one.ImageOrientationPatient = (grid[:3, :2] / spacing[:2]).T.ravel().round(7).tolist()
        one.PixelSpacing = spacing[1::-1].round(6).tolist()
        one.RescaleSlope, one.RescaleIntercept = 1, -1024
        one.set_pixel_data((VOXELS[k] + 1024).astype(np.uint16), "MONOCHROME2", 16)
        if compress:
            one.compress(RLELossless)
        one.save_as(folder / one.SOPInstanceUID[::-1].replace(".", ""), enforce_file_format=True)
    return folder


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_every_orientation_of_every_format_is_the_same_image(tmp_path, suffix):
    for orientation in ORIENTATIONS:
        sitk.WriteImage(sitk.DICOMOrient(itk_image(), orientation), tmp_path / f"scan{suffix}")
        image = frame.read_image(tmp_path / f"scan{suffix}")
        assert_same(image)
        assert (image.upright().array == VOXELS).all()
        assert image.upright().affine == pytest.approx(GRID, abs=1e-3)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_names_with_capitals_spaces_and_accents_are_read(tmp_path, suffix):
    sitk.WriteImage(itk_image(), tmp_path / f"a{suffix}")
    assert_same(frame.read_image((tmp_path / f"a{suffix}").rename(tmp_path / f"mon scané{suffix.upper()}")))


def test_written_nifti_is_read_back_by_itk(tmp_path):
    write_nifti(tmp_path / "a.nii.gz", frame.Image(VOXELS, GRID))
    assert_same(frame.read_image(sitk.ReadImage(tmp_path / "a.nii.gz")))


def test_nifti_units_scaling_and_a_trailing_axis(tmp_path):
    in_metres = np.diag([-1e-3, -1e-3, 1e-3, 1]) @ GRID
    file = nibabel.Nifti1Image(VOXELS.T[..., None].astype(float), in_metres, dtype=np.uint16)
    file.header.set_xyzt_units("meter")
    nibabel.save(file, tmp_path / "a.nii")
    assert_same(frame.read_image(tmp_path / "a.nii"))


def test_a_voxel_size_is_never_guessed(tmp_path):
    (tmp_path / "a.nrrd").write_bytes(
        b"NRRD0004\ntype: short\ndimension: 3\nsizes: 9 8 7\nendian: little\nencoding: raw\n\n" + VOXELS.tobytes()
    )
    header = nibabel.Nifti1Image(VOXELS.T, None).header
    header["pixdim"][1:4], header["qform_code"] = 0, 1
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4) + VOXELS.tobytes())
    for source in (tmp_path / "a.nrrd", tmp_path / "a.nii", VOXELS):
        with pytest.raises(frame.InputError, match="voxel size"):
            frame.read_image(source)
        image = frame.read_image(source, spacing=(0.5, 0.6, 2))
        assert image.spacing == pytest.approx([0.5, 0.6, 2])
        assert (image.array == VOXELS).all()


def test_nifti_forms_that_mirror_each_other_are_refused(tmp_path):
    file = nibabel.Nifti1Image(VOXELS.T, np.eye(4))
    file.set_qform(np.diag([-1, 1, 1, 1]), code=1, update_affine=False)
    nibabel.save(file, tmp_path / "a.nii")
    with pytest.raises(frame.InputError, match="qform and sform"):
        frame.read_image(tmp_path / "a.nii")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = nibabel.Nifti1Image(VOXELS.T, np.eye(4)).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(400)))
    with pytest.raises(frame.InputError, match="over the limit"):
        frame.read_image(tmp_path / "a.nii.gz")


@given(st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]), st.floats(0, 0.97))
def test_a_file_cut_short_is_refused(tmp_path_factory, suffix, share):
    path = tmp_path_factory.mktemp("cut") / f"a{suffix}"
    sitk.WriteImage(itk_image(), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(frame.InputError):
        frame.read_image(path)


@pytest.mark.parametrize("array", [VOXELS[0], VOXELS[None].repeat(2, 0), VOXELS * 1j, VOXELS * np.nan])
def test_an_array_that_is_no_volume_is_refused(array):
    with pytest.raises(frame.InputError):
        frame.read_image(array, spacing=(1, 1, 1))


@pytest.mark.parametrize("compress", [False, True])
def test_shuffled_dicom_beside_stray_files(tmp_path, compress):
    write_dicom(tmp_path / "nested", compress=compress)
    (tmp_path / "notes.txt").write_text("not DICOM")
    assert_same(frame.read_image(tmp_path))


def test_a_tilted_gantry_keeps_its_geometry(tmp_path):
    sheared = GRID.copy()
    sheared[:3, 2] += 0.8 * GRID[:3, 1]
    assert_same(frame.read_image(write_dicom(tmp_path, sheared)), sheared)


@pytest.mark.parametrize(("slices", "message"), [([0, 1, 2, 4, 5, 6], "missing"), ([0, 1, 2, 3] * 2, "phases")])
def test_an_uneven_stack_is_never_closed_up(tmp_path, slices, message):
    with pytest.raises(frame.InputError, match=message):
        frame.read_image(write_dicom(tmp_path, slices=slices))


def test_several_series_need_a_choice(tmp_path):
    write_dicom(tmp_path, g.affine(2), number=3)
    write_dicom(tmp_path, number=4)
    with pytest.raises(frame.InputError, match=r"--series: .*number 3, 7 slices"):
        frame.read_image(tmp_path)
    assert_same(frame.read_image(tmp_path, series=4))


def test_no_patient_identifier_reaches_an_output(cli, toy, tmp_path):
    scan = write_dicom(tmp_path / "Secret Name")
    outcome = cli("run", "--pipeline", "toy", scan, "-o", tmp_path / "out")
    assert outcome.status == 0
    written = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in (tmp_path / "out").iterdir()
    ]
    assert b"secret" not in b"".join([*written, outcome.out.encode(), outcome.err.encode()]).lower()


def test_a_real_series_matches_itk(data):
    folder = data / "chest-ct" / "lidc-0004"
    ours, theirs = (
        frame.read_image(folder),
        frame.read_image(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))),
    )
    assert (ours.array == theirs.array).all()
    assert ours.affine == pytest.approx(theirs.affine, abs=1e-3)
