import sys

import numpy as np
import pytest
import tifffile

from frame import Image, InputError
from frame.files.microscopy import describe_microscopy, is_microscopy, read_microscopy
from frame.files.ome_tiff import write_ome_tiff
from frame.geometry import affine

TZCYX = np.random.default_rng(0).integers(0, 4000, (3, 12, 2, 9, 7), np.uint16)
ZYX = TZCYX[0, :, 0]


def imagej(path, array=ZYX, axes="ZYX", resolution=(2, 4), **tags):
    tifffile.imwrite(path, array, imagej=True, resolution=resolution, metadata={"axes": axes, **tags})
    return path


@pytest.mark.parametrize(
    ("unit", "mm"), [("um", 1e-3), ("micron", 1e-3), ("microns", 1e-3), ("\\u00B5m", 1e-3), ("nm", 1e-6), ("mm", 1)]
)
def test_imagej_units(tmp_path, unit, mm):
    image = read_microscopy(imagej(tmp_path / "a.tif", unit=unit, spacing=3))
    assert np.array_equal(image.array, ZYX)
    assert np.allclose(image.affine, affine(mm * np.array([0.5, 0.25, 3])), atol=0)


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"unit": "um"}, r"along z\..*--spacing 0.5,0.25,Z"),
        ({"unit": "pixel", "spacing": 2}, "x and y and z"),
        ({"unit": "inch", "spacing": 2}, "--spacing X,Y,Z"),
        ({}, "--spacing"),
    ],
)
def test_a_voxel_size_is_never_guessed(tmp_path, tags, message):
    path = imagej(tmp_path / "a.tif", **tags)
    with pytest.raises(InputError, match=message):
        read_microscopy(path)
    assert np.array_equal(read_microscopy(path, needs_spacing=False).array, ZYX)


@pytest.mark.parametrize("layout", ["imagej", "ome", "packed ome", "ome with channels first"])
def test_channels_and_times(tmp_path, layout):
    path = tmp_path / "a.tif"
    if layout == "imagej":
        imagej(path, TZCYX, "TZCYX", unit="um", spacing=3, finterval=0.25)
    else:
        array, axes = (TZCYX.transpose(2, 0, 1, 3, 4), "CTZYX") if "first" in layout else (TZCYX, "TZCYX")
        tags = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm", "PhysicalSizeZ": 3}
        tags |= {"TimeIncrement": 250, "TimeIncrementUnit": "ms", "Channel": {"Name": ["DAPI", "Prox1"]}}
        tifffile.imwrite(path, array, ome=True, metadata=tags, compression="zlib" if "packed" in layout else None)
    for channel in (None, 2, -1):
        with pytest.raises(InputError, match="--channel N.*0, 1" if layout == "imagej" else r"0 \(DAPI\), 1 \(Prox1\)"):
            read_microscopy(path, channel)
    image = read_microscopy(path, channel=1)
    assert np.array_equal([frame.array for frame in image.frames], TZCYX[:, :, 1])
    assert image.frame_seconds == 0.25
    assert np.allclose(1000 * image.frames[2].spacing, [0.5, 0.25, 3])


def test_pages_saved_one_by_one_are_slices(tmp_path):
    for plane in ZYX:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert np.array_equal(read_microscopy(tmp_path / "a.tif", needs_spacing=False).array, ZYX)


def test_a_folder_is_ordered_by_number_and_must_be_whole(tmp_path):
    for z, channel in np.ndindex(12, 2):
        tifffile.imwrite(tmp_path / f"Mouse 7_z{z + 1}_ch0{channel}.TIF", TZCYX[0, z, channel])
    (tmp_path / "._Mouse.tif").write_bytes(b"resource fork")
    assert is_microscopy(tmp_path)
    assert np.array_equal(read_microscopy(tmp_path, 1, needs_spacing=False).array, TZCYX[0, :, 1])
    with pytest.raises(InputError, match="--spacing"):
        read_microscopy(tmp_path, 1)
    for channel, message in enumerate(["same slices", "missing from the folder, after number 4"]):
        (tmp_path / f"Mouse 7_z5_ch0{channel}.TIF").unlink()
        with pytest.raises(InputError, match=message):
            read_microscopy(tmp_path, 1, needs_spacing=False)


def test_a_folder_of_stacks_is_not_a_stack(tmp_path):
    imagej(tmp_path / "1.tif"), imagej(tmp_path / "2.tif")
    assert not is_microscopy(tmp_path)


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "lsm", "czi", "nd2", "lif"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_damaged_files_are_refused(tmp_path, suffix, share):
    whole = imagej(tmp_path / "whole.tif", unit="um", spacing=2)
    if suffix == "ome.tif":
        write_ome_tiff(whole, Image(ZYX, np.eye(4)))
    (tmp_path / f"a.{suffix}").write_bytes(whole.read_bytes()[: int(share * whole.stat().st_size)])
    with pytest.raises(InputError):
        read_microscopy(tmp_path / f"a.{suffix}", needs_spacing=False)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    with pytest.raises(InputError, match=r"frame-seg\[microscopy\]"):
        read_microscopy(tmp_path / "a.nd2")


@pytest.mark.parametrize("times", [1, 3])
def test_what_is_written_reads_back(tmp_path, times):
    matrix = affine([4e-4, 5e-4, 2.2e-3])
    frames = [Image(volume, matrix) for volume in TZCYX[:times, :, 0]] if times > 1 else ()
    write_ome_tiff(tmp_path / "a.ome.tif", Image(ZYX, matrix, frames=frames, frame_seconds=0.4))
    image = read_microscopy(tmp_path / "a.ome.tif")
    assert np.array_equal((image.frames or [image])[-1].array, TZCYX[times - 1, :, 0])
    assert np.allclose(image.affine, matrix, atol=0)
    assert image.frame_seconds == (0.4 if times > 1 else None)


@pytest.mark.parametrize(
    ("name", "choice", "size", "voxel", "frames"),
    [
        ("xyz_8bit__mitotic_plate_calibrated.tif", {}, (263, 263, 6), (0.0852, 0.0852, 3), 0),
        ("xyzc_16bit__dna_conf_wf.tif", {"channel": 1}, (133, 130, 45), (0.5119, 0.5119, 0.4994), 0),
        ("xyz__multiple_images.czi", {"series": 1}, (251, 251, 2), (0.1956, 0.1956, 0.3), 0),
        ("example-zstack.nd2", {}, (128, 128, 11), (0.3234, 0.3234, 6), 0),
        ("cluster.nd2", {"channel": 1}, (38, 31, 10), (0.1678, 0.1678, 0.5), 3),
        ("xz-example.lif", {"channel": 0}, (128, 23, 128), (0.1403, 0.2291, 0.1403), 0),
        ("LeicaLASX_wavelength-sweep_example.lif", {"channel": 4}, (64, 64, 11), (0.1048, 0.1048, 0.5002), 2),
    ],
)
def test_real_files(data, name, choice, size, voxel, frames):
    path = data / "formats" / "microscopy" / name
    image = read_microscopy(path, **choice)
    assert (tuple(image.shape), len(image.frames)) == (size, frames)
    assert np.allclose(1000 * image.spacing, voxel, rtol=1e-3)
    assert (image.frames or [image])[-1].array.std() > 0
    assert list(size) in [series["size"] for series in describe_microscopy(path)]


@pytest.mark.parametrize(
    ("name", "choice", "message"),
    [
        ("test.lsm", {}, "512 x 512 x 1"),
        ("uncalibrated-embryo.tif", {}, "--spacing X,Y,Z"),
        ("xyz_8bit__mitotic_plate_badZcalibrated.tif", {}, "along z"),
        ("xyz_nuclear_envelope_drosophila.tif", {}, "along z"),
        ("multi-channel-z-series.ome.tif", {}, "--channel N.*0, 1, 2"),
        ("multi-channel-z-series.ome.tif", {"channel": 0}, "--spacing"),
        ("xyz__multiple_images.czi", {}, "--series"),
    ],
)
def test_real_files_that_need_more(data, name, choice, message):
    with pytest.raises(InputError, match=message):
        read_microscopy(data / "formats" / "microscopy" / name, **choice)
