"""Reading a DICOM series, beside SimpleITK's series reader with its directory scan."""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import pydicom
import SimpleITK as sitk

import frame
from common import CHEST, Scores, require_data

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from exports import CASES, changed, save

REPEATS = 5


def with_itk(folder: Path) -> None:
    sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def compare(scores: Scores, name: str, folder: Path, repeats: int, target: bool = True) -> None:
    seconds: dict[object, list[float]] = {frame.read_image: [], with_itk: []}
    for _ in range(repeats):
        for read, own in seconds.items():
            start = perf_counter()
            read(folder)
            own.append(perf_counter() - start)
    ours, theirs = map(min, seconds.values())
    scores.note(f"{name}: Frame", ours, "s")
    scores.note(f"{name}: SimpleITK", theirs, "s")
    if target:
        scores.at_least(f"{name}: times faster", theirs / ours, 2)
    else:
        scores.note(f"{name}: times faster", theirs / ours)


def main() -> None:
    require_data()
    scores, real = Scores(), CHEST / "lidc-0004"
    compare(scores, "lidc-0004, 125 slices", real, REPEATS)
    slices = sorted(map(pydicom.dcmread, real.iterdir()), key=lambda one: float(one.ImagePositionPatient[2]))
    with tempfile.TemporaryDirectory() as scratch:
        for block in range(10):
            for one in (copies := changed(slices)):
                one.ImagePositionPatient[2] += block * 1.25 * len(slices)
            save(copies, Path(scratch))
        compare(scores, "ten times as long", Path(scratch), 2)
    # Here both spend their time in the same kind of codec.
    for name in ("JPEG Lossless", "JPEG-LS Lossless", "JPEG 2000", "RLE Lossless"):
        with tempfile.TemporaryDirectory() as scratch:
            compare(scores, f"{name}, 40 slices", CASES[name].make(slices[:40], Path(scratch)), 2, target=False)
    scores.finish()


if __name__ == "__main__":
    main()
