import gzip
import itertools

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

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


def test_a_stray_nan_takes_after_its_neighbours_and_a_region_is_padding():
    ramp = np.arange(VOXELS.size, dtype=float).reshape(VOXELS.shape)
    holed = ramp.copy()
    holed[4, 4, 4], holed[:, :, 7:] = np.inf, np.nan
    array = frame.read_image(holed, spacing=(1, 1, 1)).array
    assert (array[:, :, :7] == ramp[:, :, :7]).all()
    assert (array[:, :, 7:] == 0).all()


def test_an_option_that_would_be_ignored_is_refused(tmp_path):
    write_nifti(tmp_path / "a.nii.gz", frame.Image(VOXELS, GRID))
    for option in ("series", "phase", "channel"):
        with pytest.raises(frame.InputError, match=f"--{option}"):
            frame.read_image(tmp_path / "a.nii.gz", **{option: 1})


def test_inspect_describes_a_file(cli, tmp_path):
    sitk.WriteImage(sitk.DICOMOrient(itk_image(), "RSA"), tmp_path / "a.nrrd")
    (volume,) = frame.inspect(tmp_path / "a.nrrd")["volumes"]
    assert (volume["axes"], volume["size"], volume["highest"]) == ("RSA", [9, 7, 8], VOXELS.max())
    assert "0.7 x 2.5 x 0.9" in cli("inspect", tmp_path / "a.nrrd").out
