"""`lymphatic` on a 512³ stack of 16 bits, beside the usual threshold in SimpleITK. Run it on a quiet machine."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

import frame
from common import BUILD, Scores

STACK = BUILD / "lymphatic-512.ome.tif"
FRAME = Path(sys.executable).with_name("frame")


def draw() -> None:
    from frame.files.ome_tiff import write_ome_tiff

    options = {"radius_voxels": 160, "z_ratio": 1, "along_z": True, "max_turn": 5, "irregular": 0.5, "valve": True}
    image = frame.phantom("confocal", 7000, shape=(512, 512, 512), **options).image
    BUILD.mkdir(exist_ok=True)
    write_ome_tiff(STACK, frame.Image(image.array.astype(np.uint16), image.affine))


def in_memory() -> None:
    image = frame.read_image(STACK)
    for _ in range(3):
        start = perf_counter()
        frame.run("lymphatic", frame.Image(image.array, image.affine))
        print(perf_counter() - start)


def peer() -> None:
    """Smoothing and Otsu's threshold give only a mask of the wall: no surfaces, lumen or measurements."""
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(frame.read_image(STACK).array)
    start = perf_counter()
    sitk.OtsuThreshold(sitk.SmoothingRecursiveGaussian(image, 2.0))
    print(perf_counter() - start)


def child(*command: object) -> tuple[str, float, float]:
    """Its output, seconds and peak gigabytes."""
    start = perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0, command
    return output, perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    if not STACK.exists():
        child(sys.executable, __file__, "draw")
    scores = Scores()
    with tempfile.TemporaryDirectory() as folder:
        run = (FRAME, "run", "--pipeline", "lymphatic", "-o", folder, "--overwrite")
        child(*run, STACK, "--no-report")  # compiles, if this machine has not yet
        _, seconds, gigabytes = child(*run, STACK)
        scores.note("512³: the command, from file to report", seconds, "s")
        scores.at_most("512³: the command's peak memory", gigabytes, 1.5, "GB")
        scores.note("the command with --demo", child(*run, "--demo")[1], "s")
    output, _, gigabytes = child(sys.executable, __file__, "in_memory")
    first, *later = map(float, output.split())
    scores.at_most("512³: image in memory to measurements", min(later), 4, "s")
    scores.note("512³: the same as a process's first call, with its imports", first, "s")
    scores.at_most("512³: peak memory", gigabytes, 1.5, "GB")
    scores.note(
        "512³: SimpleITK's smoothing and threshold alone", float(child(sys.executable, __file__, "peer")[0]), "s"
    )
    scores.finish()


if __name__ == "__main__":
    {"draw": draw, "in_memory": in_memory, "peer": peer, "main": main}[(*sys.argv[1:], "main")[0]]()
