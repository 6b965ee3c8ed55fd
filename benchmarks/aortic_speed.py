"""Time and memory on a 512 x 512 x 600 phantom, beside a process that only imports torch and reads the file."""

import sys
from statistics import median
from time import perf_counter

from common import BUILD, Scores, process

FOLDER = BUILD / "speed"
FLOOR = "import sys, torch, SimpleITK; SimpleITK.ReadImage(sys.argv[1])"
REPEATS = 5
# The two files differ in name, because ITK reads X.nii when asked for an X.nii.gz beside it.


def make_scans() -> None:
    import numpy as np
    import SimpleITK as sitk

    from frame_aortic_root.phantom.chest import Chest
    from frame_aortic_root.phantom.scanner import Scanner

    scanner = Scanner(pixel_mm=0.7, slice_mm=0.6, blur_mm=0.45, noise_hu=25, streak_hu=10, motion_mm=0)
    image = Chest.random(2000).scan(scanner, np.random.default_rng(0), (512 * 0.7, 512 * 0.7, 600 * 0.6)).image
    volume = sitk.GetImageFromArray(image.array)
    volume.SetSpacing(image.spacing)
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in ("scan.nii", "packed.nii.gz"):
        sitk.WriteImage(volume, FOLDER / name)


def main() -> None:
    if not (FOLDER / "packed.nii.gz").exists():
        process(__file__, "make")
    scores = Scores()
    for name in ("packed.nii.gz", "scan.nii"):
        run = ("-m", "frame", "run", "--pipeline", "aortic_nn", FOLDER / name, "-o", FOLDER / "out", "--overwrite")
        pairs = [(process("-c", FLOOR, FOLDER / name), process(*run, "--no-report")) for _ in range(REPEATS)]
        floor, whole = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        scores.note(f"{name}: import torch and read the file", floor, "s")
        scores.note(f"{name}: frame run --no-report", whole, "s")
        scores.at_most(f"{name}: ratio", whole / floor, 2)
        scores.at_most(f"{name}: peak memory", max(pair[1][1] for pair in pairs), 1.5, "GB")
    scores.note("scan.nii: frame run with the report", median(process(*run)[0] for _ in range(REPEATS)), "s")

    import frame

    image, times = frame.read_image(FOLDER / "scan.nii"), []
    for _ in range(REPEATS + 1):
        start = perf_counter()
        frame.run("aortic_nn", frame.Image(image.array, image.affine))
        times.append(perf_counter() - start)
    scores.note("first frame.run of a process, with its imports", times[0], "s")
    scores.at_most("image in memory to measurements", median(times[1:]), 1, "s")
    scores.finish()


if __name__ == "__main__":
    make_scans() if sys.argv[1:] == ["make"] else main()
